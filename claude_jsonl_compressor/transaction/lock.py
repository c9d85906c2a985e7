"""One run of ours at a time on a session, and none while backups are being deleted."""

import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path

from ..errors import FileAccessError
from . import system
from .errors import SessionLocked
from .interrupts import stop_if_interrupted

_WRITER_PATIENCE_SECONDS, _CLEANER_PATIENCE_SECONDS = 60.0, 5.0


@contextmanager
def locked(session: Path, lock_dir: Path, tidy: Callable[[], None]) -> Iterator[FileIO]:
    """The session, open for reading, with every other run of ours kept out.

    The lock is on the file itself, so it leaves nothing behind and binds runs whose state folders
    differ. The client takes no locks and is not held up. `lock_dir` is only the fallback.
    `tidy` runs under the lock, and on Windows before our own handle can be in its way.
    """
    if not stat.S_ISREG(session.stat().st_mode):
        raise FileAccessError(f"{session} is not a regular file.", remedy="Name a session file.")
    with ExitStack() as held:
        file = _opened(session, held)
        granted = system.try_lock(file)
        if granted is None:
            file.close()
            name = hashlib.sha256(os.fsencode(os.path.normcase(session))).hexdigest()[:32]
            granted = _try_lock_file(lock_dir / f"{name}.lock", held)
        elif granted:
            # Another run may have put a new file at the path between our open and our lock.
            granted = system.names_file(session, os.fstat(file.fileno()))
        if not granted:
            raise _busy(f"working on {session}")
        tidy()
        yield _opened(session, held) if file.closed else file


@contextmanager
def backups_locked(folders: Iterable[Path], lock_dir: Path, *, to_delete: bool) -> Iterator[None]:
    """Runs that make or restore backups share this lock. One that deletes them has it alone.

    It is on the folders, because a session may need another's backup and a fork's backup exists
    before the fork does. Where folders cannot be locked, the runs take turns at one lock file.
    """
    patience = _CLEANER_PATIENCE_SECONDS if to_delete else _WRITER_PATIENCE_SECONDS
    deadline, distinct = time.monotonic() + patience, set(map(os.path.realpath, folders))
    while True:
        with ExitStack() as held:
            granted = {_try_lock_folder(folder, held, not to_delete) for folder in distinct}
            if False not in granted and (
                None not in granted or _try_lock_file(lock_dir / "backups.lock", held)
            ):
                yield
                return
        if time.monotonic() > deadline:
            raise _busy("writing a session" if to_delete else "working on the backups")
        stop_if_interrupted()
        time.sleep(0.02)


def _opened(path: Path, held: ExitStack) -> FileIO:
    file = FileIO(path)
    held.callback(system.close_quietly, file)
    return file


def _try_lock_folder(folder: str, held: ExitStack, shared: bool) -> bool | None:
    if sys.platform == "win32":
        return None
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return True  # Nothing there can be listed, and so nothing deleted.
    held.callback(_quietly, lambda: os.close(descriptor))
    return system.try_lock(descriptor, shared=shared)


def _try_lock_file(path: Path, held: ExitStack) -> bool:
    import filelock  # Slow to import, and seldom needed.

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        return False
    held.callback(_quietly, lock.release)
    return True


def _quietly(release: Callable[[], None]) -> None:
    with suppress(OSError):
        release()


def _busy(doing: str) -> SessionLocked:
    return SessionLocked(
        f"Another run of this tool is {doing}.", remedy="Wait for it to end, then try again."
    )
