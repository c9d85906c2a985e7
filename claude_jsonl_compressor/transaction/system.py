"""The few operations on which Linux, macOS and Windows differ."""

import errno
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path

if sys.platform != "win32":
    import fcntl

# Windows refuses to rename a file that is open, or to rename onto one.
RENAMES_OPEN_FILES = sys.platform != "win32"
_REPLACE_RETRY_DELAYS = (0.02, 0.05, 0.1, 0.25, 0.5, 1.0)
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY}
_NO_LINK = _UNSUPPORTED | {errno.EXDEV, errno.EPERM, errno.EACCES, errno.EMLINK}
# NFS gives EBADF for an exclusive lock on a file that is open for reading only.
_NO_LOCK = _UNSUPPORTED | {errno.ENOLCK, errno.EBADF}


def sync_file(descriptor: int) -> None:
    if sys.platform == "darwin":
        # There, fsync stops at the drive's cache.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
    os.fsync(descriptor)


def sync_path(path: Path) -> bool:
    """Sync a folder, or a file that is not ours. False where the platform cannot."""
    try:
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    except PermissionError:
        return False
    try:
        sync_file(descriptor)
    except OSError as error:
        if error.errno in _UNSUPPORTED or error.errno == errno.EBADF:
            return False
        raise
    finally:
        os.close(descriptor)
    return True


def sync_after_commit(folder: Path) -> bool:
    """The change is made and visible, so a failure here must not read as "nothing changed"."""
    try:
        return sync_path(folder)
    except OSError:
        return False


def close_quietly(file: FileIO) -> None:
    """For a file that was only read, is already synced, or is being thrown away."""
    with suppress(OSError):
        file.close()


def replace(source: Path, target: Path, before_retry: Callable[[], None] = lambda: None) -> None:
    _patiently(lambda: source.replace(target), before_retry)


def require_not_held(path: Path) -> None:
    """Fail now where the replacement would: by then its link could not be removed either."""
    if sys.platform == "win32":
        _patiently(lambda: path.rename(path))


def _patiently(
    rename: Callable[[], object], before_retry: Callable[[], None] = lambda: None
) -> None:
    # On Windows, virus scanners and indexers hold a fresh file for a moment.
    for delay in () if RENAMES_OPEN_FILES else _REPLACE_RETRY_DELAYS:
        with suppress(PermissionError):
            rename()
            return
        time.sleep(delay)
        before_retry()
    rename()


def try_link(source: Path, target: Path) -> bool:
    """False where a hard link is impossible. Raises FileExistsError if `target` is taken."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno in _NO_LINK:
            return False
        raise
    return True


def status_of(path: Path) -> os.stat_result | None:
    """None only if nothing is there: a failing disk must not pass for a free name."""
    try:
        return path.lstat()
    except FileNotFoundError:
        return None


def names_file(path: Path, file: os.stat_result) -> bool:
    found = status_of(path)
    return found is not None and os.path.samestat(found, file)


def try_lock(file: FileIO | int, *, shared: bool = False) -> bool | None:
    """Lock a file until it is closed. None where the platform has no such lock."""
    if sys.platform == "win32":
        return None
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno in _NO_LOCK:
            return None
        raise
    return True


def has_writer(file: FileIO) -> bool | None:
    """Whether any process has the file open for writing. None where that cannot be known."""
    if sys.platform != "linux":
        return None
    try:
        # Breaking a lease sends SIGIO, which would kill us. SIGURG is ignored by default.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        # Network filesystems refuse leases in the same way, writer or not.
        return True if _grants_leases(file) else None
    except OSError:
        return None
    with suppress(OSError):
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def _grants_leases(file: FileIO) -> bool:
    if sys.platform != "linux":
        return False
    device = os.fstat(file.fileno()).st_dev
    number = f"{os.major(device)}:{os.minor(device)}".encode()
    with suppress(OSError):
        for mount in Path("/proc/self/mountinfo").read_bytes().splitlines():
            if mount.split()[2] == number:
                return not mount.partition(b" - ")[2].startswith((b"nfs", b"cifs", b"smb"))
    return True
