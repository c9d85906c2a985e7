"""Replace a live session so that no byte of it can be lost."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

from ..errors import CompressorError
from ..fingerprint import Fingerprint, read_chunks
from . import system
from .backups import Backups, share_identical
from .errors import (
    LateLines,
    ReplacementUnconfirmed,
    RollbackFailed,
    SourceChanged,
    WriteNotVerified,
    explained,
    source_changed,
)
from .interrupts import deferred_interrupts, mark_committed, mark_rolled_back, stop_if_interrupted
from .lock import locked
from .shell import shell_words
from .stage import Stage, fingerprint, staged

# A writer that has looked the path up but not yet opened it shows in no lease.
_SETTLE_SECONDS = 0.02
_SETTLE_SECONDS_WITHOUT_LEASE = 0.25
_WRITER_PATIENCE_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class Replacement:
    backup: Path
    backup_is_link: bool
    folder_synced: bool
    writer_checked: bool
    """Whether the system confirmed that nobody still had the old file open for writing."""


def replace_session(
    session: Path,
    *,
    source: Fingerprint,
    chunks: Iterable[bytes],
    candidate: Fingerprint,
    lock_dir: Path,
    backup_dir: Path | None = None,
    precondition: Callable[[], None] = lambda: None,
) -> Replacement:
    """Put `chunks`, which must be `candidate`, in place of a session that must be `source`.

    After an error with exit status 1 the session holds its old bytes. One with status 4 names
    the backup and the command. `precondition` may raise to call it off at the last moment.
    """
    with deferred_interrupts(), explained(f"replace {session}"), ExitStack() as resources:
        backups = Backups.of(session, backup_dir)

        def tidy() -> None:
            system.require_not_held(backups.session)
            backups.clear_leftovers()

        old = resources.enter_context(locked(backups.session, lock_dir, tidy))
        swap = _Swap(session, backups, old, source, candidate)
        stage = resources.enter_context(staged(backups.session, candidate.size))
        swap.prepare(stage, chunks)
        swap.commit(stage, precondition)
        done = swap.confirm()
        share_identical(done.backup.parent, made=done.backup, keep_made=True)
        return done


class _Swap:
    """One replacement, under the lock. `old` stays open on the file that is being replaced."""

    def __init__(
        self, name: Path, backups: Backups, old: FileIO, source: Fingerprint, candidate: Fingerprint
    ) -> None:
        self.name, self.path, self.backups = name, backups.session, backups
        self.old, self.before = old, os.fstat(old.fileno())
        self.source, self.candidate = source, candidate
        self.backup, self.is_link = backups.path(0), False

    def prepare(self, stage: Stage, chunks: Iterable[bytes]) -> None:
        self._require_untouched()
        stage.take_mode_and_owner(self.before)
        try:
            stage.fill(chunks, self.candidate)
        except WriteNotVerified:
            self._require_source()  # The chunks are cut from it, so it is the likelier cause.
            raise
        # The client's `--continue` and our `list` go by this time, and a rewrite is no new work.
        with suppress(OSError):
            os.utime(stage.path, ns=(self.before.st_atime_ns, self.before.st_mtime_ns))
        link = self.backups.link()
        self.is_link = link is not None
        self.backup = link or self.backups.copy(self.old, self.source, self.name)

    def commit(self, stage: Stage, precondition: Callable[[], None]) -> None:
        try:
            if self.is_link:
                self._secure_link()
            self._require_source()
            precondition()
            self._require_untouched()
            stop_if_interrupted()
            if not system.RENAMES_OPEN_FILES:
                self.old.close()
        except BaseException:
            self._drop_backup()
            raise
        try:
            # What holds up the rename on Windows may be a writer.
            stage.publish_over(self.path, before_retry=self._require_untouched)
        except SourceChanged:
            self._drop_backup()
            raise
        except OSError as error:
            if not self._took_effect(stage, error):
                self._drop_backup()
                raise
        mark_committed()

    def confirm(self) -> Replacement:
        folder_synced = system.sync_after_commit(self.path.parent)
        try:
            intact = self.candidate.is_prefix_of(self.path)
        except OSError:
            intact = False
        if not intact:
            raise self._roll_back()
        try:
            has_writer = self._wait_for_writers()
            late_bytes = self._keep_late_lines()
        except (OSError, CompressorError) as error:
            cause = f"The session was replaced, but the check for late lines failed: {error}."
            raise self._attention(ReplacementUnconfirmed, cause) from error
        if late_bytes:
            cause = (
                "The session was replaced while another program wrote to it. "
                f"Those late lines ({late_bytes:,} bytes) are in the backup, not in the session."
            )
            raise self._attention(LateLines, cause, late_bytes=late_bytes)
        if has_writer:
            fate = "goes to the backup" if self.is_link else "is lost"
            cause = (
                "The session was replaced, but another program still has the old file open. "
                f"What it writes from now on {fate}."
            )
            raise self._attention(ReplacementUnconfirmed, cause)
        return Replacement(self.backup, self.is_link, folder_synced, has_writer is not None)

    def _secure_link(self) -> None:
        # Being the same file, the link is verified by the source's hash.
        if not system.names_file(self.backup, self.before):
            raise source_changed(self.name)
        system.sync_path(self.backup)  # The client does not sync what it appends.
        system.sync_path(self.backup.parent)

    def _require_source(self) -> None:
        if fingerprint(self.old) != self.source:
            raise source_changed(self.name)

    def _require_untouched(self) -> None:
        now = system.status_of(self.path)
        if not now or not os.path.samestat(now, self.before):
            raise source_changed(self.name)
        if now.st_size != self.source.size or now.st_mtime_ns != self.before.st_mtime_ns:
            raise source_changed(self.name)

    def _drop_backup(self) -> None:
        # If another program took the session away, the backup is all that is left of it.
        with suppress(OSError):
            if not system.RENAMES_OPEN_FILES:
                self.old.close()
            twin = self.backup.lstat() if self.is_link else self.before
            if system.names_file(self.path, twin):
                self.backup.unlink()

    def _took_effect(self, stage: Stage, failure: OSError) -> bool:
        """A network filesystem can report an error for a rename that it has made."""
        try:
            return system.names_file(self.path, stage.identity)
        except OSError as error:
            mark_committed()
            cause = f"The system failed while replacing the session: {failure}."
            raise self._attention(ReplacementUnconfirmed, cause) from error

    def _wait_for_writers(self) -> bool | None:
        """Whether one is still there when patience runs out; None if that cannot be known."""
        time.sleep(_SETTLE_SECONDS)
        deadline = time.monotonic() + _WRITER_PATIENCE_SECONDS
        while has_writer := None if self.old.closed else system.has_writer(self.old):
            if time.monotonic() > deadline:
                break
            time.sleep(0.005)
        if has_writer is None:
            time.sleep(_SETTLE_SECONDS_WITHOUT_LEASE)
        return has_writer

    def _keep_late_lines(self) -> int:
        now = self.backup.stat() if self.old.closed else os.fstat(self.old.fileno())
        late_bytes = max(now.st_size - self.source.size, 0)
        if late_bytes and not self.is_link:
            self._copy_old_file(self.backup)
        return late_bytes

    def _copy_old_file(self, target: Path) -> None:
        with ExitStack() as resources:
            old = resources.enter_context(FileIO(self.backup)) if self.old.closed else self.old
            size = os.fstat(old.fileno()).st_size
            stage = resources.enter_context(staged(target, size))
            stage.take_mode_and_owner(self.before)
            stage.fill(read_chunks(old, size), None)
            stage.publish_over(target)
        system.sync_after_commit(target.parent)

    def _roll_back(self) -> CompressorError:
        try:
            rejected = self._set_aside()
            if self.is_link:
                system.replace(self.backup, self.path)
                system.sync_after_commit(self.path.parent)
            else:
                self._copy_old_file(self.path)
        except (OSError, CompressorError) as error:
            cause = (
                "The replaced session did not read back as it was written, "
                f"and the original could not be put back: {error}."
            )
            return self._attention(RollbackFailed, cause)
        mark_rolled_back()
        cause = "The replaced session did not read back as it was written; the original is back."
        with suppress(OSError):
            if rejected and (late_bytes := rejected.stat().st_size - self.candidate.size) > 0:
                self.backup = rejected
                cause += " Lines that another program added meanwhile are in the backup only."
                return self._attention(LateLines, cause, late_bytes=late_bytes)
        return WriteNotVerified(
            cause + (f" What was there is kept as {rejected}." if rejected else ""),
            remedy="Check the disk, then run the command again.",
            rejected=str(rejected) if rejected else None,
        )

    def _set_aside(self) -> Path | None:
        if not system.status_of(self.path):
            return None
        if link := self.backups.link():
            return link
        with FileIO(self.path) as file:
            return self.backups.snapshot(file)

    def _attention(
        self, kind: type[CompressorError], cause: str, **details: Any
    ) -> CompressorError:
        flags = ("--backup", self.backup, "--confirm-session-closed")
        command = shell_words("cjc", "restore", self.name, *flags)
        advice = f"The backup is {self.backup}. To go back to it, close the session and run"
        return kind(
            cause,
            remedy=f"{advice}: {command}",
            session=str(self.name),
            backup=str(self.backup),
            restore_command=command,
            source_sha256=self.source.sha256,
            candidate_sha256=self.candidate.sha256,
            **details,
        )
