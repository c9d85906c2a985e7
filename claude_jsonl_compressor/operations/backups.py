"""`backups`: the earlier states of one session, or of all."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from ..claude.store import Environment
from ..claude.store.holdings import stray_backups
from ..history.needs import Held, Reason, Survey
from ..results import Result
from ..transaction import list_backups
from .files import explained_io
from .sessions import SessionName, locate_even_if_deleted


@dataclass(frozen=True, slots=True)
class Backup:
    path: Path
    bytes: int
    modified: str
    session_id: str = ""
    session: Path | None = None
    """Null if the session was deleted."""
    recall_needs: bool | None = None
    """Null where it is not known, as in the list for one session."""
    kept_for: Reason | None = None
    """Why `clean` leaves it; null if it can go, and in the list for one session."""
    shares_bytes: bool = False
    """It is a hard link to the same file as another backup."""
    turns_nowhere_else: int = 0
    """Turns that neither its session nor another backup that stays has."""


@dataclass(frozen=True, kw_only=True)
class BackupList(Result):
    schema = "backups"
    session: Path | None
    """Null for the backups of all sessions."""
    backups: list[Backup]
    """Each session's oldest first."""
    disk_bytes: int = 0
    """Shared bytes count once."""
    unreadable: tuple[Path, ...] = ()
    """What these need is unknown, so no backup can go."""


@explained_io()
def backups(
    session: SessionName | None, *, backup_dir: Path | None = None, env: Environment | None = None
) -> BackupList:
    """Those of a session, even a deleted one. With None, all, and which of them must stay."""
    env = env or Environment.current()
    backup_dir = backup_dir and env.absolute(backup_dir)
    if session is None:
        return _all(backup_dir, env)
    path, _ = locate_even_if_deleted(session, backup_dir, env)
    found = {backup: backup.stat() for backup in backups_of(path, backup_dir, env)}
    live = path if path.exists() else None
    return BackupList(
        session=path,
        backups=[_entry(backup, status, path.name, live) for backup, status in found.items()],
        disk_bytes=disk_bytes(found.values()),
    )


def backups_of(session: Path, backup_dir: Path | None, env: Environment) -> list[Path]:
    """Oldest first. When the client moves a session to a worktree's folder, they stay behind."""
    found = list_backups(session, backup_dir)
    if backup_dir or not session.is_relative_to(env.projects_dir):
        return found
    stray = (b.path for b in stray_backups(env, None, session.name))
    seen = {path.resolve() for path in found}
    return [*(path for path in stray if path not in seen), *found]


def described(held: Held) -> Backup:
    backup, reason = held.backup, held.reason
    return replace(
        _entry(backup.path, backup.status, backup.session_name, held.session),
        recall_needs=None if reason == "unknown" else reason == "recall",
        kept_for=reason,
        turns_nowhere_else=held.lone_turns,
    )


def disk_bytes(statuses: Iterable[os.stat_result]) -> int:
    return sum({(status.st_dev, status.st_ino): status.st_size for status in statuses}.values())


def _all(backup_dir: Path | None, env: Environment) -> BackupList:
    survey = Survey(env, backup_dir)
    held = survey.held(keep_orphans=True)
    return BackupList(
        session=None,
        backups=list(map(described, held)),
        disk_bytes=disk_bytes(each.backup.status for each in held),
        unreadable=tuple(survey.unreadable),
    )


def _entry(path: Path, status: os.stat_result, name: str, session: Path | None) -> Backup:
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
    shares = status.st_nlink > 1
    return Backup(path, status.st_size, modified, Path(name).stem, session, shares_bytes=shares)
