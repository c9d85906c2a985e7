"""Making and listing the numbered backups of a session. None is ever overwritten."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from ..fingerprint import Fingerprint, read_chunks
from . import system
from .errors import WriteNotVerified, explained, source_changed
from .interrupts import deferred_interrupts, mark_committed, stop_if_interrupted
from .lock import locked
from .names import backup_name, backups_in
from .sharing import share_identical
from .stage import clear_leftovers, ensure_folder, fingerprint, staged


@dataclass(frozen=True, slots=True)
class Backups:
    """The backups of one session in one folder."""

    session: Path
    folder: Path

    @classmethod
    def of(cls, session: Path, backup_dir: Path | None) -> "Backups":
        """A symlinked session is handled where its bytes are, so that the link survives."""
        try:
            real = Path(os.path.realpath(session, strict=True))
        except FileNotFoundError:
            real = Path(os.path.realpath(session))
        return cls(real, backup_dir.absolute() if backup_dir else real.parent)

    def path(self, number: int) -> Path:
        return self.folder / backup_name(self.session.name, number)

    def _numbered(self) -> dict[int, os.stat_result]:
        return {each.number: each.status for each in backups_in(self.folder, self.session.name)}

    def _live_links(self) -> list[int]:
        """A run killed before its replace leaves a "backup" that is the live file itself."""
        live = system.status_of(self.session)
        if not live or live.st_nlink < 2:
            return []
        return [n for n, status in self._numbered().items() if os.path.samestat(status, live)]

    def _settled(self) -> list[int]:
        live_links = self._live_links()
        return [number for number in self._numbered() if number not in live_links]

    def existing(self) -> list[Path]:
        return [path for path in map(self.path, self._settled()) if path.is_file()]

    def next_number(self) -> int:
        # Gaps are not refilled, so that a higher number is always a newer backup.
        return max(self._settled(), default=-1) + 1

    def clear_leftovers(self) -> None:
        """Only under the session's lock: a running replacement has such a link too."""
        for backups in {self, Backups(self.session, self.session.parent)}:
            clear_leftovers(backups.path(0))
            for number in backups._live_links():
                backups.path(number).unlink()

    def link(self) -> Path | None:
        """A second name for the session's file, or None where there can be none."""
        ensure_folder(self.folder)
        return self._claim(lambda path: path if system.try_link(self.session, path) else None)

    def copy(self, file: FileIO, content: Fingerprint, origin: Path) -> Path:
        """A verified, durable copy of the first bytes of `file`, which is open on `origin`."""
        with staged(self.path(0), content.size) as stage:
            stage.take_mode_and_owner(os.fstat(file.fileno()))
            try:
                stage.fill(read_chunks(file, content.size), content)
            except WriteNotVerified:
                if fingerprint(file, content.size) != content:
                    raise source_changed(origin) from None
                raise

            def publish(path: Path) -> Path:
                stage.publish_new(path)
                return path

            stop_if_interrupted()
            backup = self._claim(publish)
            assert backup
            try:
                system.sync_path(self.folder)
            except OSError:
                with suppress(OSError):
                    backup.unlink()
                raise
            return backup

    def snapshot(self, file: FileIO) -> Path:
        """A copy of the session as it is now, even while it grows."""
        size = os.fstat(file.fileno()).st_size
        return self.copy(file, fingerprint(file, size), self.session)

    def _claim(self, create: Callable[[Path], Path | None]) -> Path | None:
        number = self.next_number()
        while True:
            try:
                return create(self.path(number))
            except FileExistsError:
                number += 1


def list_backups(session: Path, backup_dir: Path | None = None) -> list[Path]:
    """The backups in `backup_dir`, or else beside the session, oldest first."""
    with explained(f"list the backups of {session}"):
        return Backups.of(session, backup_dir).existing()


def next_backup_path(session: Path, backup_dir: Path | None = None) -> Path:
    """The name that the next backup gets, unless another run takes it first."""
    with explained(f"list the backups of {session}"):
        backups = Backups.of(session, backup_dir)
        return backups.path(backups.next_number())


def make_backup(session: Path, *, lock_dir: Path, backup_dir: Path | None = None) -> Path:
    """Make a numbered, verified copy of a session, which may be open."""
    with deferred_interrupts(), explained(f"back up {session}"):
        backups = Backups.of(session, backup_dir)
        with locked(backups.session, lock_dir, backups.clear_leftovers) as file:
            backup = backups.snapshot(file)
            mark_committed()
            share_identical(backup.parent, made=backup)
            return backup


def remove_backup(backup: Path) -> None:
    """Only under `backups_locked(to_delete=True)`."""
    stop_if_interrupted()
    with explained(f"delete {backup}"):
        backup.unlink(missing_ok=True)
    mark_committed()


def tidy_backups(folders: Iterable[Path]) -> None:
    """Clear the stages of killed runs, and let identical backups share their bytes."""
    for folder in folders:
        clear_leftovers(folder / "backups")
        share_identical(folder)
