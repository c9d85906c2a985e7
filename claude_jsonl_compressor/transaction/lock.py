"""One run of ours at a time on a session."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from ..errors import FileAccessError
from . import system
from .errors import SessionLocked


@contextmanager
def locked(session: Path, lock_dir: Path) -> Iterator[FileIO]:
    """The session, open for reading, with every other run of ours kept out.

    The lock is on the file itself, so it leaves nothing behind and binds runs whose state folders
    differ. The client takes no locks and is not held up. `lock_dir` is only the fallback.
    """
    if not stat.S_ISREG(session.stat().st_mode):
        raise FileAccessError(f"{session} is not a regular file.", remedy="Name a session file.")
    file = FileIO(session)
    try:
        granted = system.try_lock(file)
        if granted is None:
            with _lock_file(session, lock_dir):
                yield file
        # Another run may have put a new file at the path between our open and our lock.
        elif granted and system.names_file(session, os.fstat(file.fileno())):
            yield file
        else:
            raise _busy(session)
    finally:
        system.close_quietly(file)


@contextmanager
def _lock_file(session: Path, lock_dir: Path) -> Iterator[None]:
    import filelock  # Slow to import, and seldom needed.

    lock_dir.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(os.fsencode(os.path.normcase(session))).hexdigest()[:32]
    lock = filelock.FileLock(lock_dir / f"{name}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise _busy(session) from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock.release()


def _busy(session: Path) -> SessionLocked:
    return SessionLocked(
        f"Another run is working on {session}.", remedy="Wait for it to end, then try again."
    )
