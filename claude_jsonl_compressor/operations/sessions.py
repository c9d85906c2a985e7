"""From what a caller names to a session's path."""

from pathlib import Path

from ..claude.store import Environment, find_session
from ..claude.store.holdings import find_session_or_deleted, home_of
from ..transaction.names import backed_up_name

SessionName = str | Path
"""A path, a session id or its unique prefix, or `latest`."""


def locate(session: SessionName, env: Environment | None) -> tuple[Path, Environment]:
    env = env or Environment.current()
    return env.absolute(session if isinstance(session, Path) else find_session(session, env)), env


def locate_even_if_deleted(
    session: SessionName, backup_dir: Path | None, env: Environment
) -> tuple[Path, Path | None]:
    """The session's path, and the backup if that is what was named."""
    if isinstance(session, str):
        session = find_session_or_deleted(session, env, backup_dir)
    path = env.absolute(session)
    return (home_of(path, env), path) if backed_up_name(path) else (path, None)
