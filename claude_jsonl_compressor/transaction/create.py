"""Files that replace no session: outputs, reports, forks and sessions brought back."""

import os
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path

from ..fingerprint import Fingerprint, read_chunks
from . import system
from .backups import Backups, share_identical
from .errors import TargetExists, explained
from .interrupts import deferred_interrupts, is_deferring, mark_committed, stop_if_interrupted
from .stage import staged


def write_file(
    path: Path,
    chunks: Iterable[bytes],
    *,
    expected: Fingerprint | None = None,
    mode: int = 0o600,
) -> None:
    """Write a file whole or not at all, through a symlink, creating its folders.

    It counts as the run's commit only inside the caller's `deferred_interrupts` block, so that
    saving a work file does not make the rest of a run deaf to Ctrl-C.
    """
    commits = is_deferring()
    with deferred_interrupts(), explained(f"write {path}"):
        target = _writable_target(path)
        with staged(target, expected.size if expected else 0) as stage:
            stage.set_mode(mode)
            stage.fill(chunks, expected)
            stop_if_interrupted()
            stage.publish_over(target)
            if commits:
                mark_committed()
        system.sync_after_commit(target.parent)


def create_fork(
    path: Path,
    *,
    chunks: Iterable[bytes],
    candidate: Fingerprint,
    original: Path,
    source: Fingerprint,
    backup_dir: Path | None = None,
) -> Path:
    """Create a new session, and return its backup: a copy of `source`, the start of `original`."""
    with deferred_interrupts(), explained(f"create {path}"), ExitStack() as resources:
        if system.status_of(path):
            raise _taken(path)
        file = FileIO(original)
        resources.callback(system.close_quietly, file)
        stage = resources.enter_context(staged(path, candidate.size))
        stage.take_mode_and_owner(os.fstat(file.fileno()))
        stage.fill(chunks, candidate)
        backup = Backups.of(path, backup_dir).copy(file, source, original)
        try:
            stop_if_interrupted()
            stage.publish_new(path)
        except BaseException as error:
            with suppress(OSError):
                backup.unlink()
            if isinstance(error, FileExistsError):
                raise _taken(path) from None
            raise
        mark_committed()
        system.sync_after_commit(path.parent)
        share_identical(backup.parent, made=backup)
        return backup


def bring_back(session: Path, backup: Path, content: Fingerprint) -> None:
    """Create a deleted session as a copy of its backup, which must be `content`."""
    with deferred_interrupts(), explained(f"create {session}"), ExitStack() as resources:
        file = FileIO(backup)
        resources.callback(system.close_quietly, file)
        target = Path(os.path.realpath(session))  # A symlink may have outlived its file.
        stage = resources.enter_context(staged(target, content.size))
        stage.take_mode_and_owner(os.fstat(file.fileno()))
        stage.fill(read_chunks(file, content.size), content)
        stop_if_interrupted()
        try:
            stage.publish_new(target)
        except FileExistsError:
            raise TargetExists(
                f"{session} has appeared meanwhile.", remedy="Run the command again."
            ) from None
        mark_committed()
        system.sync_after_commit(target.parent)


def _writable_target(path: Path) -> Path:
    found = system.status_of(path)
    if found is None:
        return path.absolute()
    # A rename would destroy a device such as /dev/null, or a pipe.
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(path.stat().st_mode):
            raise TargetExists(f"{path} is not a regular file.", remedy="Name a file to write.")
    return Path(os.path.realpath(path)) if stat.S_ISLNK(found.st_mode) else path.absolute()


def _taken(path: Path) -> TargetExists:
    return TargetExists(f"{path} already exists.", remedy="Choose another name.")
