"""Every command that reads earlier rounds looks for their backups in --backup-dir."""

import pytest

from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc, run


@pytest.fixture
def moved(home, tmp_path):
    """A compressed session that has grown, and the folder to which its backup was moved."""
    session = home.install(Builder().turns(30).data())
    cjc("compress", session, "--deterministic-summary", *REPLACE)
    Builder.continuing(session).turns(30, "since").write(session)
    [backup] = home.sessions.glob("*.backup*")
    (folder := tmp_path / "moved").mkdir()
    backup.rename(folder / backup.name)
    return session, folder


def test_what_writes_no_backup_still_finds_them(moved, tmp_path):
    session, folder = moved
    for command, *flags in [
        ("compress", "--deterministic-summary", "--dry-run"),
        ("compress", "--deterministic-summary", "--output", tmp_path / "out.jsonl"),
        ("validate",),
    ]:
        assert "-missing" in run(command, session, *flags, "--json").out
        assert "-missing" not in str(cjc(command, session, *flags, "--backup-dir", folder))


def test_pack_reads_the_backup_and_hands_its_folder_on(moved, tmp_path):
    (session, folder), pack = moved, tmp_path / "pack.md"
    cjc("pack", session, "--output", pack)
    without = pack.read_text("utf-8")

    done = run("pack", session, "--output", pack, "--backup-dir", folder)

    assert pack.read_text("utf-8") != without
    assert "--backup-dir" in done.out
    (summary := tmp_path / "summary.md").write_text("Not a summary")
    flags = ("--pack", pack, "--model-summary", summary, "--backup-dir", folder)
    assert "summary-invalid" in run("check-summary", session, *flags).err
