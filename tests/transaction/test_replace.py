import errno
import os
import shlex
import shutil
import signal
import stat
import sys
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from claude_jsonl_compressor.errors import UsageError
from claude_jsonl_compressor.transaction import system
from claude_jsonl_compressor.transaction.backups import list_backups, next_backup_path
from tests.support.marks import WINDOWS, needs_modes, needs_symlinks, not_on_windows
from tests.transaction.cases import LATE, NEW, OLD, append, contents, failing, refused, replace

if sys.platform != "win32":
    import fcntl

UNTOUCHED = {"s.jsonl": OLD}
REPLACED = {"s.jsonl": NEW, "s.jsonl.backup": OLD}


@pytest.fixture
def around_rename(monkeypatch):
    """Runs `before` and `after` around the first rename onto the session."""

    def install(session, before=lambda: None, after=lambda: None):
        rename = os.replace

        def wrapped(source, target):
            if Path(target) != session:
                return rename(source, target)
            monkeypatch.setattr(os, "replace", rename)
            before()
            rename(source, target)
            return after()

        monkeypatch.setattr(os, "replace", wrapped)

    return install


def test_only_the_session_and_its_backup_remain(session, tmp_path, backup_kind):
    hint = next_backup_path(session)

    done = replace(session)

    assert contents(session.parent) == REPLACED
    assert (done.backup, done.backup_is_link) == (hint, backup_kind == "link")
    assert done.folder_synced != WINDOWS
    assert done.writer_checked == (sys.platform == "linux")
    assert set(tmp_path.iterdir()) == {session.parent, *[tmp_path / "locks"] * WINDOWS}


def test_a_restore_is_exact_and_can_be_undone(session, backup_kind):
    first = replace(session).backup
    second = replace(session, NEW, first.read_bytes()).backup
    assert session.read_bytes() == OLD

    third = replace(session, OLD, second.read_bytes()).backup

    assert session.read_bytes() == NEW
    assert list_backups(session) == [first, second, third]
    assert [path.read_bytes() for path in list_backups(session)] == [OLD, NEW, OLD]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
@needs_modes
def test_mode_and_owner_are_kept(session, backup_kind, mode):
    owner = (1234, 5678) if os.geteuid() == 0 else (session.stat().st_uid, session.stat().st_gid)
    os.chown(session, *owner)
    session.chmod(mode)

    backup = replace(session).backup

    for status in (session.stat(), backup.stat()):
        assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (mode, *owner)


@pytest.mark.skipif(WINDOWS or os.geteuid() != 0, reason="only root can give a file away")
def test_an_owner_who_would_be_locked_out_stops_the_run(session, monkeypatch):
    os.chown(session, 1234, 5678)
    monkeypatch.setattr(os, "fchown", failing(errno.EPERM))
    with refused("owner-not-kept"):
        replace(session)
    assert contents(session.parent) == UNTOUCHED


@needs_symlinks
def test_a_symlinked_session_stays_a_link(session, tmp_path):
    (tmp_path / "folder-link").symlink_to(session.parent)
    link = tmp_path / "link.jsonl"
    link.symlink_to(tmp_path / "folder-link" / session.name)

    backup = replace(link, lock_dir=tmp_path).backup

    assert link.is_symlink()
    assert contents(session.parent) == REPLACED
    assert list_backups(link) == [backup]


def test_a_backup_folder_on_another_device_gets_a_copy(session):
    memory = Path("/dev/shm")
    if not os.access(memory, os.W_OK) or memory.stat().st_dev == session.stat().st_dev:
        pytest.skip("there is no second device")
    with tempfile.TemporaryDirectory(dir=memory) as scratch:
        folder = Path(scratch) / "new" / "backups"
        assert not replace(session, backup_dir=folder).backup_is_link
        assert contents(folder) == {"s.jsonl.backup": OLD}
    assert contents(session.parent) == {"s.jsonl": NEW}


@pytest.mark.parametrize("changed", [OLD + LATE, OLD[:-1], OLD.replace(b"7", b"8")], ids=len)
@pytest.mark.parametrize("when", ["before", "staging", "last moment"])
def test_a_changed_source_is_refused(session, backup_kind, changed, when):
    def change(now):
        if now == when:
            session.write_bytes(changed)
            os.utime(session, (1, 1))

    def chunks():
        change("staging")
        yield NEW

    change("before")
    with refused("source-changed"):
        replace(session, chunks=chunks(), precondition=lambda: change("last moment"))
    assert contents(session.parent) == {"s.jsonl": changed}


@not_on_windows("cannot delete an open file")
def test_the_backup_stays_if_the_session_is_deleted_meanwhile(session, backup_kind):
    with refused("source-changed"):
        replace(session, precondition=session.unlink)
    assert contents(session.parent) == {"s.jsonl.backup": OLD}


def test_bytes_other_than_the_candidate_are_refused(session):
    with refused("write-not-verified"):
        replace(session, chunks=[NEW, b"x"])
    assert contents(session.parent) == UNTOUCHED


def test_the_precondition_can_call_it_off(session, backup_kind):
    def object_to_it():
        raise UsageError("No.")

    with refused("usage", 2):
        replace(session, precondition=object_to_it)
    assert contents(session.parent) == UNTOUCHED


def test_a_full_disk_is_refused_before_writing(session, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=9, free=len(NEW) - 1))
    with refused("no-space"):
        replace(session)
    assert contents(session.parent) == UNTOUCHED


@not_on_windows("has no such pipes")
def test_a_missing_session_or_a_pipe_is_refused(session):
    session.unlink()
    with refused("io-error"):
        replace(session)
    os.mkfifo(session)
    with refused("io-error"):
        replace(session)


@not_on_windows("cannot sync a folder")
def test_everything_is_on_disk_before_the_rename(session, backup_kind, around_rename, monkeypatch):
    synced, early, sync = [], [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (synced.append(os.fstat(fd).st_ino), sync(fd)))
    around_rename(session, before=lambda: (early.extend(synced), synced.clear()))

    backup = replace(session).backup

    assert set(early) == {path.stat().st_ino for path in (session, backup, session.parent)}
    assert synced == [session.parent.stat().st_ino]


def test_late_lines_stay_in_the_backup(session, backup_kind, around_rename):
    if WINDOWS and backup_kind == "copy":
        pytest.skip("cannot hold the old file open")
    around_rename(session, before=lambda: append(session))

    with refused("late-lines", 4) as caught:
        replace(session)

    assert contents(session.parent) == {"s.jsonl": NEW, "s.jsonl.backup": OLD + LATE}
    facts = caught.value.to_json()
    assert (facts["backup"], facts["late_bytes"]) == (f"{session}.backup", len(LATE))
    assert {"restore", Path(facts["backup"]).as_posix()} <= set(
        shlex.split(facts["restore_command"])
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can wait for a writer")
class TestWriterOfTheOldFile:
    def test_is_waited_for(self, session, backup_kind):
        writer = session.open("ab")
        threading.Timer(0.4, lambda: (writer.write(LATE), writer.close())).start()
        with refused("late-lines", 4):
            replace(session)
        assert list_backups(session)[0].read_bytes() == OLD + LATE

    def test_that_never_leaves_needs_attention(self, session):
        with session.open("ab"), refused("replacement-unconfirmed", 4):
            replace(session)
        assert contents(session.parent) == REPLACED


def test_an_append_to_the_new_file_is_no_fault(session, around_rename):
    around_rename(session, after=lambda: append(session))
    replace(session)
    assert session.read_bytes() == NEW + LATE


def test_a_rename_that_reports_an_error_but_happened_counts(session, around_rename):
    around_rename(session, after=failing(errno.EIO))
    replace(session)
    assert contents(session.parent) == REPLACED


def test_a_damaged_result_is_set_aside_and_the_original_put_back(
    session, backup_kind, around_rename
):
    around_rename(session, after=lambda: session.write_bytes(b"damaged"))

    with refused("write-not-verified") as caught:
        replace(session)

    assert session.read_bytes() == OLD
    assert session.stat().st_nlink == 1
    assert Path(caught.value.details["rejected"]).read_bytes() == b"damaged"


def test_lines_added_to_a_rolled_back_result_need_attention(session, backup_kind, around_rename):
    around_rename(session, after=lambda: session.write_bytes(NEW.upper() + LATE))

    with refused("late-lines", 4) as caught:
        replace(session)

    assert session.read_bytes() == OLD
    assert Path(caught.value.details["backup"]).read_bytes().endswith(LATE)


def test_a_failed_rollback_names_the_backup(session, backup_kind, around_rename, monkeypatch):
    def disk_dies():
        session.write_bytes(b"damaged")
        monkeypatch.setattr(os, "replace", failing(errno.EIO))

    around_rename(session, after=disk_dies)

    with refused("rollback-failed", 4) as caught:
        replace(session)

    assert Path(caught.value.details["backup"]).read_bytes() == OLD


def test_a_signal_after_the_rename_does_not_undo_the_result(session, around_rename):
    around_rename(session, after=lambda: signal.raise_signal(signal.SIGINT))
    assert replace(session).backup.read_bytes() == OLD


@not_on_windows("needs fcntl")
def test_without_file_locks_the_lock_folder_serves(session, monkeypatch):
    flock, inode = fcntl.flock, session.stat().st_ino

    def not_on_the_session(file, operation):
        if os.fstat(file if isinstance(file, int) else file.fileno()).st_ino == inode:
            failing(errno.ENOLCK)()
        flock(file, operation)

    def second_run():
        with refused("session-locked"):
            replace(session)

    monkeypatch.setattr(fcntl, "flock", not_on_the_session)
    replace(session, precondition=second_run)
    assert contents(session.parent) == REPLACED


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_under_windows_rules_handles_are_closed_and_the_rename_retried(
    session, backup_kind, monkeypatch
):
    rename, scanner = os.replace, [True, True]

    def strict_rename(source, target):
        held = {os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir()}
        if {str(source), str(target)} & held or (scanner and scanner.pop()):
            failing(errno.EACCES)()
        rename(source, target)

    monkeypatch.setattr(system, "RENAMES_OPEN_FILES", False)
    monkeypatch.setattr(os, "replace", strict_rename)

    assert not replace(session).writer_checked
    assert contents(session.parent) == REPLACED


@not_on_windows("needs fcntl")
def test_under_macos_rules_the_drive_cache_is_flushed(session, monkeypatch):
    commands = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", lambda _, command: commands.append(command))
        patch.setattr(os, "fsync", failing(errno.EIO))
        done = replace(session)

    assert set(commands) == {51}
    assert (done.folder_synced, done.writer_checked) == (True, False)


@not_on_windows("cannot hold the old file open")
def test_a_failure_to_keep_late_lines_needs_attention(session, around_rename, monkeypatch):
    def disk_fills():
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=9, free=0))

    monkeypatch.setattr(os, "link", failing(errno.EPERM))
    around_rename(session, before=lambda: append(session), after=disk_fills)
    with refused("replacement-unconfirmed", 4):
        replace(session)
