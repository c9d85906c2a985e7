"""Undo: put a backup in a session's place, through the same transaction."""

from dataclasses import dataclass
from pathlib import Path

from ..claude.store import Environment, require_closed
from ..claude.store.environment import real
from ..claude.store.guards import require_session_place
from ..claude.transcript import Record, open_transcript
from ..claude.transcript.errors import LimitExceeded, NotASession, WrongEncoding
from ..errors import CompressorError
from ..fingerprint import Fingerprint, read_chunks
from ..results import Result
from ..transaction import bring_back, replace_session
from .backup_lock import keeping_backups
from .backups import backups_of
from .files import explained_io
from .route import require_replaceable
from .sessions import SessionName, locate_even_if_deleted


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
    """Holds the file that was replaced; null if there was none, or it had these bytes already."""
    newer_turns: int
    """Turns that the replaced file had and the restored one lacks."""
    was_deleted: bool = False


@explained_io()
def restore(
    session: SessionName,
    *,
    confirm_session_closed: bool,
    backup: Path | None = None,
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> RestoreReport:
    """Restore `backup`, by default the newest, even of a deleted session."""
    env = env or Environment.current()
    backup_dir = backup_dir and env.absolute(backup_dir)
    path, named = locate_even_if_deleted(session, backup_dir, env)
    was_deleted = not path.exists()
    if was_deleted:
        require_session_place(path, env)
        require_closed(path, env)
    else:
        require_replaceable(path, confirm_session_closed, env)
    with keeping_backups(path, backup_dir, env):
        chosen = _choose(path, backup or named, backups_of(path, backup_dir, env), env)
        if not was_deleted:
            return _replace(path, chosen, backup_dir, env)
        _require_related(path, chosen, {r.session for r in readable_records(chosen)}, {path.stem})
        wanted = Fingerprint.of_file(chosen)
        bring_back(path, chosen, wanted)
    return RestoreReport(
        session=path,
        restored_from=chosen,
        sha256=wanted.sha256,
        backup=None,
        newer_turns=0,
        was_deleted=True,
    )


def _replace(path: Path, chosen: Path, backup_dir: Path | None, env: Environment) -> RestoreReport:
    current, wanted = Fingerprint.of_file(path), Fingerprint.of_file(chosen)
    ours, known = readable_records(path), {record.uuid for record in readable_records(chosen)}
    _require_related(path, chosen, known, {record.uuid for record in ours})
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


def _require_related(session: Path, chosen: Path, its_ids: set[str], our_ids: set[str]) -> None:
    named_after = chosen.name.startswith((session.name, real(session).name))
    if not named_after and its_ids.isdisjoint(our_ids):
        raise NoBackup(
            f"{chosen} shares no record with the session.",
            remedy="`cjc backups --all` shows which session each backup belongs to.",
        )


def _choose(session: Path, named: Path | None, existing: list[Path], env: Environment) -> Path:
    if named:
        return next(
            (path for path in reversed(existing) if path.name == str(named)), env.absolute(named)
        )
    if not existing:
        raise NoBackup(
            f"{session} has no backup.", remedy="If you keep them elsewhere, add --backup-dir."
        )
    return existing[-1]


def readable_records(path: Path) -> list[Record]:
    """Either file may be damaged past reading: that is a reason to restore, not to refuse."""
    try:
        with open_transcript(path) as transcript:
            return [record for record in transcript.records if record.uuid]
    except (NotASession, WrongEncoding, LimitExceeded):
        return []
