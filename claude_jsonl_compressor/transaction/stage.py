"""A file that is written, synced and read back under a hidden name before it gets its own."""

import errno
import hashlib
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from ..fingerprint import Fingerprint, read_chunks
from . import system
from .errors import NoSpace, OwnerNotKept, WriteNotVerified
from .interrupts import stop_if_interrupted

_STAGE_NAME = re.compile(r"\.cjc-[0-9a-f]{12}-[0-9a-f]{12}\.stage")
_ABANDONED_AFTER_SECONDS = 24 * 3600


def interruptible(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        stop_if_interrupted()
        yield chunk


def fingerprint(file: FileIO, limit: int | None = None) -> Fingerprint:
    return Fingerprint.of(interruptible(read_chunks(file, limit)))


class Stage:
    """Locked while it is open, which tells it from a leftover and locks what it becomes."""

    def __init__(self, path: Path, file: FileIO) -> None:
        self.path, self._file = path, file
        self.identity = os.fstat(file.fileno())

    def set_mode(self, mode: int) -> None:
        if sys.platform != "win32" and stat.S_IMODE(self.identity.st_mode) != mode:
            os.fchmod(self._file.fileno(), mode)

    def take_mode_and_owner(self, model: os.stat_result) -> None:
        mine = self.identity
        if sys.platform != "win32" and (mine.st_uid, mine.st_gid) != (model.st_uid, model.st_gid):
            try:
                os.fchown(self._file.fileno(), model.st_uid, model.st_gid)
            except PermissionError as error:
                group_matters = (model.st_mode >> 3 ^ model.st_mode) & 0o7
                if mine.st_uid != model.st_uid or group_matters:
                    raise OwnerNotKept(
                        f"The session belongs to {model.st_uid}:{model.st_gid}, "
                        "and this user cannot create a file with that owner and group.",
                        remedy="Run the command as the owner, or write a copy with --output.",
                    ) from error
        self.set_mode(stat.S_IMODE(model.st_mode))

    def fill(self, chunks: Iterable[bytes], expected: Fingerprint | None) -> None:
        """Write, sync, and compare what reads back with `expected`, or else with `chunks`."""
        written = Fingerprint.of(self._written(chunks))
        system.sync_file(self._file.fileno())
        if fingerprint(self._file) != (expected or written):
            raise WriteNotVerified(
                f"A new file in {self.path.parent} did not hold the bytes that were checked.",
                remedy="Nothing was changed. Run the command again; if it recurs, check the disk.",
            )

    def _written(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        pending = bytearray()
        for chunk in interruptible(chunks):
            pending += chunk
            if len(pending) >= 1 << 18:
                self._drain(pending)
            yield chunk
        self._drain(pending)

    def _drain(self, pending: bytearray) -> None:
        while pending:
            del pending[: self._file.write(pending)]

    def publish_over(self, target: Path, before_retry: Callable[[], None] = lambda: None) -> None:
        self._close_if_required()
        system.replace(self.path, target, before_retry)

    def publish_new(self, target: Path) -> None:
        """Raises FileExistsError rather than overwrite."""
        self._close_if_required()
        if system.try_link(self.path, target):
            with suppress(OSError):
                self.path.unlink()
            return
        # Reserving the name first would let a kill leave an empty file that passes for whole.
        if system.status_of(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        system.replace(self.path, target)

    def _close_if_required(self) -> None:
        if not system.RENAMES_OPEN_FILES:
            self._file.close()


@contextmanager
def staged(target: Path, size: int = 0) -> Iterator[Stage]:
    """An empty, private stage beside `target`, with room for `size` bytes. Gone afterwards."""
    with _folder(target.parent):
        clear_leftovers(target)
        _require_space(target.parent, size)
        while True:
            path = stage_path(target)
            file = FileIO(path, "x+", opener=lambda name, flags: os.open(name, flags, 0o600))
            try:
                # Until it is locked, another run may take it for a leftover.
                if system.try_lock(file) is not False and system.status_of(path):
                    yield Stage(path, file)
                    return
            finally:
                system.close_quietly(file)
                with suppress(OSError):
                    path.unlink()


def clear_leftovers(target: Path) -> None:
    """Remove the stages that killed runs left in the folder of `target`."""
    with suppress(OSError):
        for path in list(target.parent.iterdir()):
            if _STAGE_NAME.fullmatch(path.name):
                with suppress(OSError):
                    _remove_if_abandoned(path, target)


def _remove_if_abandoned(path: Path, target: Path) -> None:
    status = path.lstat()
    if not stat.S_ISREG(status.st_mode):
        return
    with FileIO(path) as file:
        already_published = status.st_nlink > 1
        unowned = already_published or system.try_lock(file)
        if unowned:
            if not system.RENAMES_OPEN_FILES:
                file.close()
            path.unlink()
    if unowned is None:
        is_old = time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS
        if is_old or path.name.startswith(_prefix(target)):
            path.unlink()


def stage_path(target: Path) -> Path:
    return target.with_name(f"{_prefix(target)}{os.urandom(6).hex()}.stage")


def _prefix(target: Path) -> str:
    # A digest, since the target's name may already be as long as a name can be.
    return f".cjc-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}-"


def _require_space(folder: Path, size: int) -> None:
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < size:  # Some mounts report no sizes at all.
        raise NoSpace(
            f"{folder} has {usage.free:,} bytes free, and {size:,} are needed.",
            remedy="Free some space, then run the command again.",
        )


@contextmanager
def _folder(folder: Path) -> Iterator[None]:
    """Create the missing folders, and take them away again if the block fails."""
    missing = []
    for path in (folder, *folder.parents):
        if system.status_of(path):
            break
        missing.append(path)
    try:
        for path in reversed(missing):
            path.mkdir(exist_ok=True)
            system.sync_path(path.parent)
        yield
    except BaseException:
        for path in missing:
            with suppress(OSError):
                path.rmdir()
        raise


def ensure_folder(folder: Path) -> None:
    with _folder(folder):
        pass
