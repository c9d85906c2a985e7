"""--output, --fork and --replace-original, and `restore`, from the command line."""

import json
import os
import pickle
from pathlib import Path

import pytest

from claude_jsonl_compressor import (
    CommandSummarizer,
    CompressorError,
    DeterministicSummary,
    Replace,
    SideRecords,
    Summarize,
    compress,
    list_sessions,
)
from tests.support.builder import OTHER_SESSION, SESSION, ZERO, Builder
from tests.support.cli import REPLACE, cjc, records, refused, run, tree
from tests.support.marks import WINDOWS, needs_symlinks
from tests.support.writer import write_summary

EXTRACTS = "--deterministic-summary"


@pytest.fixture
def session(home):
    b = Builder().turns(20)
    b.side("custom-title", customTitle="Billing work")
    b.pointer()
    return home.install(b.data())


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--dry-run", "--fork"),
        ("--output", "x", *REPLACE),
        ("--dry-run", "--model-summary", "x"),
        ("--dry-run", "--target-ratio", 2),
        ("--dry-run", "--no-such-flag"),
    ],
)
def test_wrong_usage(flags, session):
    assert refused("compress", session, EXTRACTS, *flags, status=2)["code"] == "usage"


def test_no_summary_source_is_never_a_fallback(session):
    assert refused("compress", session, "--dry-run", status=2)["code"] == "usage"


@needs_symlinks
@pytest.mark.parametrize("command", [("compress", EXTRACTS), ("pack",)])
def test_output_is_never_the_input_or_in_a_config_folder(command, tmp_path, home):
    source = Builder().turns(20).write(tmp_path / "s.jsonl")
    os.link(source, tmp_path / "hard.jsonl")
    (tmp_path / "soft.jsonl").symlink_to(source)
    (tmp_path / "config").symlink_to(home.config)
    before = tree(tmp_path), tree(home.path)

    def code(output):
        return refused(*command, source, "--output", output)["code"]

    assert {code(tmp_path / name) for name in ("s.jsonl", "hard.jsonl", "soft.jsonl")} == {
        "output-is-input"
    }
    assert (
        code(home.config / "x.jsonl")
        == code(tmp_path / "config" / "new" / "x.jsonl")
        != "output-is-input"
    )
    assert code("/") == code(tmp_path) == "target-exists"
    assert (tree(tmp_path), tree(home.path)) == before


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_replace_then_restore_then_undo_the_restore(mode, session, home):
    session.chmod(mode)
    original = session.read_bytes()

    report = cjc("compress", SESSION[:8], EXTRACTS, *REPLACE)
    backup = Path(report["written"]["backup"])
    assert report["operation_state"] == "committed" and backup.read_bytes() == original
    assert sorted(home.sessions.iterdir()) == [session, backup]
    assert WINDOWS or session.stat().st_mode & 0o777 == backup.stat().st_mode & 0o777 == mode
    boundary = records(session)[0]["compactMetadata"]["jsonlCompressor"]
    assert boundary["source"]["path"] == str(backup)
    assert json.loads(Path(report["written"]["validation"]).read_text()) == report

    continued = Builder.continuing(session).turns(2, "newer").write(session).read_bytes()
    assert cjc("restore", session, "--confirm-session-closed")["newer_turns"] == 2
    assert session.read_bytes() == original
    cjc("restore", session, "--confirm-session-closed")
    assert session.read_bytes() == continued
    cjc("restore", session, "--confirm-session-closed", "--backup", backup.name)
    assert session.read_bytes() == original
    assert len(cjc("backups", session)["backups"]) == 4


def test_restore_over_a_destroyed_session_but_not_from_a_stranger(session, tmp_path):
    restore = ("restore", session, "--confirm-session-closed")
    assert refused(*restore)["code"] == "no-backup"
    stranger = Builder(OTHER_SESSION, start=5000).turns(1).write(tmp_path / "other.jsonl")
    assert refused(*restore, "--backup", stranger)["code"] == "no-backup"
    original = Path(cjc("find", SESSION, "--backup")["backup"]).read_bytes()
    session.write_bytes(b"")

    cjc(*restore)

    assert session.read_bytes() == original != b""


def test_backup_dir_and_work_dir(session, tmp_path, home):
    original, moved = session.read_bytes(), ("--backup-dir", tmp_path / "backups")

    written = cjc("compress", session, EXTRACTS, *REPLACE, *moved, "--work-dir", tmp_path / "work")[
        "written"
    ]

    assert Path(written["report"]).parent == tmp_path / "work"
    assert list(home.sessions.iterdir()) == [session]
    cjc("restore", session, "--confirm-session-closed", *moved)
    assert session.read_bytes() == original
    assert refused("compress", session, EXTRACTS, *REPLACE, "--work-dir", home.config / "w")


def test_a_report_that_cannot_be_written_exits_3(session, tmp_path):
    original = session.read_bytes()
    (tmp_path / "file").touch()

    failure = refused(
        "compress", session, EXTRACTS, *REPLACE, "--work-dir", tmp_path / "file", status=3
    )

    assert "Nothing was changed" not in failure["message"]
    assert failure["operation_state"] == "committed-report-failed"
    assert Path(failure["backup"]).read_bytes() == original != session.read_bytes()
    assert failure["output_sha256"] == cjc("inspect", session)["size"]["sha256"]


def test_a_replacement_takes_the_file_name_as_its_id(home):
    session = home.install(Builder().turns(20).data(), OTHER_SESSION)

    cjc("compress", session, EXTRACTS, *REPLACE)

    assert {record["sessionId"] for record in records(session)} == {OTHER_SESSION}


@pytest.mark.parametrize("destination", [REPLACE, ("--fork",)])
def test_only_a_session_under_a_projects_folder(destination, tmp_path):
    source = Builder().turns(20).write(tmp_path / "s.jsonl")

    assert "--output" in refused("compress", source, EXTRACTS, *destination)["remedy"]
    assert list(tmp_path.iterdir()) == [source]


def test_the_confirmation_is_needed(session):
    with pytest.raises(CompressorError) as caught:
        compress(session, DeterministicSummary(), Replace(confirm_session_closed=False))

    assert pickle.loads(pickle.dumps(caught.value)).to_json() == caught.value.to_json()
    for command in (("compress", session, EXTRACTS, "--replace-original"), ("restore", session)):
        assert refused(*command, status=2)["code"] == caught.value.code == "confirmation-missing"


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: SideRecords(checkpoint_policy="nnoe"),
        lambda: list_sessions(limit=-1),
        lambda: CommandSummarizer([]),
    ],
)
def test_the_api_refuses_what_the_command_line_would(wrong):
    with pytest.raises(CompressorError) as caught:
        wrong()

    assert caught.value.code == "usage"


def test_output_is_never_a_backup_a_rounds_source_or_another_input(tmp_path):
    first, second = Builder().turns(20).write(tmp_path / "a.jsonl"), tmp_path / "b.jsonl"
    notes = tmp_path / "notes.md"
    notes.write_text("{{timeline}}")
    backup = cjc("find", first, "--backup")["backup"]
    cjc("trim", first, "--output", second)
    before = tree(tmp_path)

    for command in (
        ("trim", first, "--output", backup),
        ("compress", second, EXTRACTS, "--output", first),
        ("pack", first, "--handoff-summary", notes, "--output", notes),
        ("compress", first, EXTRACTS, "--handoff-summary", notes, "--output", notes),
        ("compress", first, EXTRACTS, "--summary-template", notes, "--output", notes),
    ):
        assert refused(*command)["code"] == "output-is-input"
    assert tree(tmp_path) == before


def test_a_line_appended_while_the_model_writes_aborts_the_replacement(session):
    late = session.read_bytes() + b'{"type":"mode","mode":"late"}\n'

    def slow_model(pack):
        session.write_bytes(late)
        return write_summary(pack)

    with pytest.raises(CompressorError) as caught:
        compress(session, Summarize(slow_model), Replace(confirm_session_closed=True))

    assert caught.value.code == "source-changed"
    assert tree(session.parent) == {session: late}


def test_a_fork_has_its_own_id_title_and_backup(session, home):
    original = session.read_bytes()

    done = run("compress", session, EXTRACTS, "--fork")

    (fork,) = set(home.sessions.glob("*.jsonl")) - {session}
    assert f"claude --resume {fork.stem}" in done.out
    assert session.read_bytes() == fork.with_suffix(".jsonl.backup").read_bytes() == original
    assert {record["sessionId"] for record in records(fork)} == {fork.stem}
    assert records(fork)[-1]["type"] == "last-prompt"
    titles = {entry["session_id"]: entry["title"] for entry in cjc("list")["sessions"]}
    assert titles == {
        SESSION: "Billing work",
        fork.stem: f"Billing work (compressed {fork.stem[:4]})",
    }
    assert (
        refused("compress", session, EXTRACTS, "--fork", "--target-session-id", SESSION)["code"]
        == "target-exists"
    )


def test_a_forks_title_is_never_a_rewound_prompt(home):
    b = Builder()
    b.turn("REWOUND")
    b.pointer(lastPrompt="REWOUND")
    b.leaf = None
    b.pointer(ZERO, explicit=True)

    fork = cjc("compress", home.install(b.turns(20).data()), EXTRACTS, "--fork")["written"]["path"]

    assert b"REWOUND" not in Path(fork).read_bytes()
    assert cjc("find", fork)["session"]["title"].startswith("Please handle step001 next (compr")


def test_an_unnamed_session_keeps_its_first_prompt_as_its_title(home):
    session = home.install(Builder().turns(20).data())

    cjc("compress", session, EXTRACTS, *REPLACE)

    assert cjc("find", session)["session"]["title"] == "Please handle step001 next"
    assert cjc("find", "next please", "--scan-titles")["session"]["session_id"] == SESSION


def test_list_fits_80_columns_and_titles_stay_text(home, monkeypatch):
    b = Builder().turns(1)
    b.side("custom-title", customTitle="\x1b[2J[bold]数据库" + "x" * 200)
    home.install(b.data())
    monkeypatch.setenv("COLUMNS", "80")

    out = run("list").out

    assert "[bold]数据库" in out and "\x1b" not in out
    assert all(len(line) <= 77 for line in out.splitlines()[:2])
    assert cjc("find", "数据库", "--scan-titles")["session"]["session_id"] == SESSION
    assert refused("find", "--query", "数据库")["code"] == "session-not-found"
