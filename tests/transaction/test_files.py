"""Plain writes, forks and backups."""

import errno
import os
import stat

import pytest

from claude_jsonl_compressor.transaction.backups import list_backups, make_backup, next_backup_path
from claude_jsonl_compressor.transaction.create import create_fork, write_file
from tests.support.marks import WINDOWS, needs_fork, needs_symlinks
from tests.transaction.cases import (
    LATE,
    NEW,
    OLD,
    append,
    contents,
    failing,
    print_of,
    refused,
    replace,
)


def fork(session, **options):
    defaults = {"chunks": [NEW], "candidate": print_of(NEW), "source": print_of(OLD)}
    return create_fork(session.with_name("f.jsonl"), original=session, **defaults | options)


def test_a_write_creates_its_folders_and_is_private(tmp_path):
    path = tmp_path / "a" / "b" / ("n" * 255)
    write_file(path, [OLD] * 500, expected=print_of(OLD * 500))
    assert contents(path.parent) == {path.name: OLD * 500}
    assert WINDOWS or stat.S_IMODE(path.stat().st_mode) == 0o600


@needs_symlinks
def test_a_write_goes_through_a_symlink_with_the_given_mode(session, tmp_path):
    (link := tmp_path / "link").symlink_to(session)
    write_file(link, [NEW], mode=0o644)
    assert link.is_symlink()
    assert (session.read_bytes(), stat.S_IMODE(session.stat().st_mode)) == (NEW, 0o644)


def test_a_refused_write_leaves_not_even_a_folder(tmp_path):
    with refused("write-not-verified"):
        write_file(tmp_path / "a" / "b" / "file", [NEW], expected=print_of(OLD))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("make", [os.mkdir] if WINDOWS else [os.mkdir, os.mkfifo])
def test_only_a_regular_file_is_overwritten(tmp_path, make):
    make(tmp_path / "special")
    with refused("target-exists"):
        write_file(tmp_path / "special", [NEW])
    assert not (tmp_path / "special").is_file()


@needs_fork
def test_the_next_write_clears_the_stage_of_a_killed_one(tmp_path):
    def dies():
        yield NEW
        os._exit(9)

    if not (child := os.fork()):
        try:
            write_file(tmp_path / "first", dies())
        finally:
            os._exit(1)
    os.waitpid(child, 0)
    assert len(contents(tmp_path)) == 1

    write_file(tmp_path / "second", [NEW])

    assert contents(tmp_path) == {"second": NEW}


def test_a_fork_backs_up_its_source_though_the_original_has_grown(session, backup_kind):
    session.chmod(0o640)
    append(session)

    backup = fork(session)

    assert contents(session.parent) == {
        "s.jsonl": OLD + LATE,
        "f.jsonl": NEW,
        "f.jsonl.backup": OLD,
    }
    assert backup == session.with_name("f.jsonl.backup")
    for path in session.parent.iterdir():
        assert path.stat().st_nlink == 1
        assert WINDOWS or stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("options", "code"),
    [({"source": print_of(NEW)}, "source-changed"), ({"chunks": [OLD]}, "write-not-verified")],
)
def test_a_refused_fork_leaves_nothing(session, backup_kind, options, code):
    with refused(code):
        fork(session, **options)
    assert contents(session.parent) == {"s.jsonl": OLD}


@pytest.mark.parametrize("call", ["fsync", "link"])
@pytest.mark.parametrize("successes", [0, 1])
def test_a_fork_on_a_failing_disk_leaves_nothing(session, monkeypatch, call, successes):
    calls = [getattr(os, call)] * successes
    monkeypatch.setattr(os, call, lambda *a: (calls.pop() if calls else failing(errno.EIO))(*a))
    with refused("io-error"):
        fork(session)
    assert contents(session.parent) == {"s.jsonl": OLD}


def test_a_fork_never_overwrites_a_session(session, backup_kind):
    def chunks():
        append(session.with_name("f.jsonl"))
        yield NEW

    with refused("target-exists"):
        fork(session, chunks=chunks())
    assert contents(session.parent) == {"s.jsonl": OLD, "f.jsonl": LATE}


def test_backups_are_copies_listed_in_the_order_of_their_numbers(session, tmp_path, backup_kind):
    made = [make_backup(session, lock_dir=tmp_path) for _ in range(12)]
    made.pop(0).unlink()
    made.append(make_backup(session, lock_dir=tmp_path))
    for stranger in ("s.jsonl.backup.txt", "s.jsonl.backup01", "xs.jsonl.backup"):
        session.with_name(stranger).touch()
    append(session)

    assert list_backups(session) == made
    assert made[-1].name == "s.jsonl.backup12"
    assert {path.read_bytes() for path in made} == {OLD}


def test_the_link_of_a_killed_run_is_no_backup(session):
    leftover = session.with_name("s.jsonl.backup")
    os.link(session, leftover)

    assert list_backups(session) == []
    assert next_backup_path(session) == leftover == replace(session).backup
    assert list_backups(session) == [leftover]


def test_backups_outlive_their_session(session, tmp_path):
    backup = replace(session, backup_dir=tmp_path / "kept").backup
    session.unlink()
    assert list_backups(session, tmp_path / "kept") == [backup]
    assert list_backups(session) == list_backups(session, tmp_path / "absent") == []
