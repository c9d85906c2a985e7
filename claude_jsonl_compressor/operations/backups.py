"""`backups`: a session's earlier states."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..results import Result
from ..store import Environment
from ..transaction import list_backups
from .files import explained_io
from .sessions import SessionName, locate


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
