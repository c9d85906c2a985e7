"""`find`: exactly one session."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..claude.store import Environment, SessionEntry, describe_session, find_session
from ..masking import Masker
from ..results import Result
from ..transaction import make_backup
from .backup_lock import keeping_backups
from .files import explained_io
from .list import with_contexts


@dataclass(frozen=True, kw_only=True)
class FoundSession(Result):
    schema = "find"
    session: SessionEntry
    backup: Path | None


@explained_io()
def find(
    query: str, *, scan_titles: bool = False, backup: bool = False, env: Environment | None = None
) -> FoundSession:
    """Locate exactly one session; with `backup`, also make a numbered, verified copy of it."""
    env = env or Environment.current()
    path = find_session(query, env, scan_titles=scan_titles)
    [entry] = with_contexts([describe_session(path, env)])
    entry = replace(entry, title=entry.title and Masker(env.cache_dir).mask(entry.title))
    made = None
    if backup:
        with keeping_backups(path, None, env):
            made = make_backup(path, lock_dir=env.state_dir / "locks")
    return FoundSession(session=entry, backup=made)
