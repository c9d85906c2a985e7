"""`list`: the sessions in the projects folder."""

from dataclasses import dataclass

from ..options import require_at_least
from ..results import Result
from ..store import Environment, SessionEntry
from ..store import list_sessions as stored_sessions
from .files import explained_io


@dataclass(frozen=True, kw_only=True)
class SessionList(Result):
    schema = "list"
    sessions: list[SessionEntry]


@explained_io()
def list_sessions(
    *, project: str | None = None, limit: int | None = None, env: Environment | None = None
) -> SessionList:
    """Newest first, reading only the ends of each file. A limit of 0 is none."""
    require_at_least("--limit", limit, 0)
    return SessionList(
        sessions=stored_sessions(env or Environment.current(), project, limit or None)
    )
