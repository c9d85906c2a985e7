"""The numbered backups of a session: making, listing, removing and sharing them.

None is ever overwritten. Backups with the same bytes become names of one file, and no live session
is ever one of those names.
"""

import os
from collections import Counter, defaultdict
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
from .stage import clear_leftovers, ensure_folder, fingerprint, stage_path, staged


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
        """Remove what killed runs left. It needs the session's lock: a running one has the same."""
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
    """Delete a backup. The caller must hold `backups_locked(to_delete=True)`."""
    stop_if_interrupted()
    with explained(f"delete {backup}"):
        backup.unlink(missing_ok=True)
    mark_committed()


def tidy_backups(folders: Iterable[Path]) -> None:
    """Clear the stages of killed runs, and let identical backups share their bytes."""
    for folder in folders:
        clear_leftovers(folder / "backups")
        share_identical(folder)


def share_identical(folder: Path, *, made: Path | None = None, keep_made: bool = False) -> None:
    """Hard-link the folder's identical backups, or only those like one this run has just `made`.

    `keep_made` keeps that one's file, which a slow writer may still append to. Sharing only
    saves space, so a failure is passed over.
    """
    with suppress(OSError):
        for alike in _alike(folder):
            if made is None or made in alike:
                # The first of each content keeps its file.
                order = sorted(alike, key=lambda path: (path == made) != keep_made)
                _share({path: alike[path] for path in order}, made)


def _alike(folder: Path) -> Iterable[dict[Path, os.stat_result]]:
    """Group the backups that have one size, mode and owner, and are not yet one file."""
    found = {backup.path: backup.status for backup in backups_in(folder) if backup.is_file}
    names = Counter(status.st_ino for status in found.values())
    groups: dict[tuple[int, ...], dict[Path, os.stat_result]] = defaultdict(dict)
    for path, status in found.items():
        # A name that is not a backup's may be a session's.
        if names[status.st_ino] == status.st_nlink:
            groups[status.st_size, status.st_mode, status.st_uid, status.st_gid][path] = status
    return (group for group in groups.values() if len({s.st_ino for s in group.values()}) > 1)


def _share(alike: dict[Path, os.stat_result], made: Path | None) -> None:
    contents: dict[int, Fingerprint | None] = {}
    keepers: dict[Fingerprint, Path] = {}
    for path, status in alike.items():
        with suppress(OSError):
            if status.st_ino not in contents:
                contents[status.st_ino] = _settled_content(path, status, is_ours=path == made)
            if content := contents[status.st_ino]:
                keeper = keepers.setdefault(content, path)
                if alike[keeper].st_ino != status.st_ino:
                    _link_over(keeper, path, alike)


def _settled_content(path: Path, status: os.stat_result, *, is_ours: bool) -> Fingerprint | None:
    """Hash a backup, unless it may still grow or be put back by the run that holds its lock."""
    with FileIO(path) as file:
        if system.has_writer(file) or (not is_ours and system.try_lock(file) is False):
            return None
        return Fingerprint.of(read_chunks(file)) if system.names_file(path, status) else None


def _link_over(keeper: Path, path: Path, seen: dict[Path, os.stat_result]) -> None:
    stage = stage_path(path)
    if system.try_link(keeper, stage):
        try:
            # Another run may have given either name to another file since it was read.
            if system.names_file(stage, seen[keeper]) and system.names_file(path, seen[path]):
                stage.replace(path)
        finally:
            stage.unlink(missing_ok=True)
