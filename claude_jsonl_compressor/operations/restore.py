"""Undo: put a backup in a session's place, through the same transaction."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import CompressorError
from ..fingerprint import Fingerprint, read_chunks
from ..results import Result
from ..store import Environment, require_closed
from ..transaction import list_backups, replace_session
from ..transcript import Record, open_transcript
from ..transcript.errors import LimitExceeded, NotASession, WrongEncoding
from .files import explained_io
from .route import require_replaceable
from .sessions import SessionName, locate


class NoBackup(CompressorError):
    """The session has no backup to restore, or the file named is another session's."""

    code = "no-backup"


@dataclass(frozen=True, kw_only=True)
class RestoreReport(Result):
    schema = "restore"
    session: Path
    restored_from: Path
    sha256: str
    backup: Path | None
    """Holds the file that was replaced; null if the session had these bytes already."""
    newer_turns: int
    """Turns that the replaced file had and the restored one lacks."""


@explained_io()
def restore(
    session: SessionName,
    *,
    confirm_session_closed: bool,
    backup: Path | None = None,
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> RestoreReport:
    """Restore `backup`, by default the newest. Running it again undoes it."""
    path, env = locate(session, env)
    require_replaceable(path, confirm_session_closed, env)
    backup_dir = backup_dir and env.absolute(backup_dir)
    chosen = _choose(path, backup, list_backups(path, backup_dir), env)
    current, wanted = Fingerprint.of_file(path), Fingerprint.of_file(chosen)
    ours, theirs = _records(path), _records(chosen)
    known = {record.uuid for record in theirs}
    if backup and not chosen.name.startswith(path.name) and known.isdisjoint(r.uuid for r in ours):
        raise NoBackup(
            f"{chosen} shares no record with the session.", remedy="`backups` lists its own."
        )
    newer = len({record.uuid for record in ours if record.is_prompt} - known)
    kept = None
    if current != wanted:
        with chosen.open("rb") as file:
            kept = replace_session(
                path,
                source=current,
                chunks=read_chunks(file, wanted.size),
                candidate=wanted,
                lock_dir=env.state_dir / "locks",
                backup_dir=backup_dir,
                precondition=lambda: require_closed(path, env),
            ).backup
    return RestoreReport(
        session=path, restored_from=chosen, sha256=wanted.sha256, backup=kept, newer_turns=newer
    )


def _choose(session: Path, named: Path | None, existing: list[Path], env: Environment) -> Path:
    if named:
        return next((path for path in existing if path.name == str(named)), env.absolute(named))
    if not existing:
        raise NoBackup(f"{session} has no backup.", remedy="If it was moved, pass --backup-dir.")
    return existing[-1]


def _records(path: Path) -> list[Record]:
    """Either file may be damaged past reading: that is a reason to restore, not to refuse."""
    try:
        with open_transcript(path) as transcript:
            return [record for record in transcript.records if record.uuid]
    except (NotASession, WrongEncoding, LimitExceeded):
        return []
