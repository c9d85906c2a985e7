"""Finding sessions, and their backups."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..options import require_at_least
from ..results import Result
from ..store import Environment, SessionEntry, describe_session, find_session
from ..store import list_sessions as stored_sessions
from ..transaction import list_backups, make_backup
from .files import explained_io

SessionName = str | Path
"""A path, a session id or its unique prefix, or `latest`."""


@dataclass(frozen=True, kw_only=True)
class SessionList(Result):
    schema = "list"
    sessions: list[SessionEntry]


@dataclass(frozen=True, kw_only=True)
class FoundSession(Result):
    schema = "find"
    session: SessionEntry
    backup: Path | None


@dataclass(frozen=True, slots=True)
class Backup:
    path: Path
    bytes: int
    modified: str


@dataclass(frozen=True, kw_only=True)
class BackupList(Result):
    schema = "backups"
    session: Path
    backups: list[Backup]
    """Oldest first."""


def locate(session: SessionName, env: Environment | None) -> tuple[Path, Environment]:
    env = env or Environment.current()
    return env.absolute(session if isinstance(session, Path) else find_session(session, env)), env


@explained_io()
def list_sessions(
    *, project: str | None = None, limit: int | None = None, env: Environment | None = None
) -> SessionList:
    """Newest first, reading only the ends of each file. A limit of 0 is none."""
    require_at_least("--limit", limit, 0)
    return SessionList(
        sessions=stored_sessions(env or Environment.current(), project, limit or None)
    )


@explained_io()
def find(
    query: str, *, scan_titles: bool = False, backup: bool = False, env: Environment | None = None
) -> FoundSession:
    """Locate exactly one session; with `backup`, also make a numbered, verified copy of it."""
    env = env or Environment.current()
    path = find_session(query, env, scan_titles=scan_titles)
    entry = describe_session(path, env)
    made = make_backup(path, lock_dir=env.state_dir / "locks") if backup else None
    return FoundSession(session=entry, backup=made)


@explained_io()
def backups(
    session: SessionName, *, backup_dir: Path | None = None, env: Environment | None = None
) -> BackupList:
    path, env = locate(session, env)
    found = []
    for backup in list_backups(path, backup_dir and env.absolute(backup_dir)):
        status = backup.stat()
        modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
        found.append(Backup(backup, status.st_size, modified))
    return BackupList(session=path, backups=found)
