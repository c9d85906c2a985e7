"""Finding the session that a caller names, and the guards on changing it or its backups."""

from contextlib import AbstractContextManager
from pathlib import Path

from ..claude.store.environment import Environment, real, require_live_session
from ..claude.store.holdings import find_session_or_deleted, home_of
from ..claude.store.listing import find_session
from ..claude.store.projects import projects_folders
from ..claude.store.registry import require_closed
from ..claude.transcript.reader import Transcript
from ..errors import CompressorError
from ..progress import listener
from ..text import counted
from ..transaction.lock import backups_locked
from ..transaction.names import backed_up_name

SessionName = str | Path
"""A path, a session id or its unique prefix, `latest` or `previous`."""


class ConfirmationMissing(CompressorError):
    """Replacing or restoring a session needs --confirm-session-closed."""

    code = "confirmation-missing"
    exit_status = 2


def locate(session: SessionName, env: Environment | None) -> tuple[Path, Environment]:
    env = env or Environment.current()
    return env.absolute(session if isinstance(session, Path) else find_session(session, env)), env


def warn_of_unreadable(transcript: Transcript) -> None:
    """Say so where an answer may lack what a damaged line holds."""
    if count := transcript.unreadable_lines():
        listener().announce(f"warning: skipped {counted(count, 'unreadable line')} of the session.")


def locate_even_if_deleted(
    session: SessionName, backup_dir: Path | None, env: Environment
) -> tuple[Path, Path | None]:
    """Return the session's path, and the backup if that is what was named."""
    if isinstance(session, str):
        session = find_session_or_deleted(session, env, backup_dir)
    path = env.absolute(session)
    return (home_of(path, env), path) if backed_up_name(path) else (path, None)


def require_replaceable(session: Path, confirmed: bool, env: Environment) -> None:
    if not confirmed:
        raise ConfirmationMissing(
            "If Claude Code has the session open while its file is replaced, history can be lost.",
            remedy="Close the session there, then add --confirm-session-closed.",
        )
    require_live_session(session, env)
    require_closed(session, env)


def keeping_backups(
    session: Path, backup_dir: Path | None, env: Environment
) -> AbstractContextManager[None]:
    """Keep `clean --delete` away while a run makes or restores a backup."""
    around = [folder for path in (session, real(session)) for folder in path.parents[:2]]
    folders = [env.projects_dir, *around, *filter(None, [backup_dir])]
    return backups_locked(folders, env.state_dir / "locks", to_delete=False)


def deleting_backups(backup_dir: Path | None, env: Environment) -> AbstractContextManager[None]:
    """Keep the runs that make or restore backups away while `clean` deletes some."""
    folders = [*projects_folders(env), *filter(None, [backup_dir])]
    return backups_locked(folders, env.state_dir / "locks", to_delete=True)
