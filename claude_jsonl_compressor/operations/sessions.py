"""From what a caller names to a session's path."""

from pathlib import Path

from ..store import Environment, find_session

SessionName = str | Path
"""A path, a session id or its unique prefix, or `latest`."""


def locate(session: SessionName, env: Environment | None) -> tuple[Path, Environment]:
    env = env or Environment.current()
    return env.absolute(session if isinstance(session, Path) else find_session(session, env)), env
