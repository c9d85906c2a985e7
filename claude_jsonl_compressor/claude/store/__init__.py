"""The client's folders: where sessions are, what they are called, and which are open."""

from .environment import Environment, require_live_session, require_outside_config
from .listing import SessionEntry, describe_session, find_session, list_sessions, session_title
from .projects import session_paths
from .registry import require_closed

__all__ = [
    "Environment",
    "SessionEntry",
    "describe_session",
    "find_session",
    "list_sessions",
    "require_closed",
    "require_live_session",
    "require_outside_config",
    "session_paths",
    "session_title",
]
