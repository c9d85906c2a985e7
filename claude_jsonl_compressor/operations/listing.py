"""`list` and `find`: the sessions in the projects folder, or exactly one of them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..claude.store.environment import Environment
from ..claude.store.head_and_tail import marked_lines
from ..claude.store.listing import SessionEntry, describe_session, find_session
from ..claude.store.listing import list_sessions as stored_sessions
from ..claude.transcript.reader import open_transcript
from ..errors import CompressorError, require_at_least
from ..masking import Masker
from ..results import Result
from ..transaction.backups import make_backup
from .files import explained_io
from .sessions import keeping_backups

# A whole listing reads no more than this, so that it stays quick.
_MOST_COUNTED_BYTES = 4 << 20


@dataclass(frozen=True, kw_only=True)
class SessionList(Result):
    schema = "list"
    sessions: list[SessionEntry]
    secrets_masked: int = 0
    """How many different passwords and keys were replaced by `[masked]`."""


@explained_io()
def list_sessions(
    *,
    project: str | None = None,
    limit: int | None = None,
    show_secrets: bool = False,
    env: Environment | None = None,
) -> SessionList:
    """List sessions, newest first. Nearly all are read only at their ends. Limit 0 lists all."""
    require_at_least("--limit", limit, 0)
    env = env or Environment.current()
    masker = Masker(env.cache_dir, show=show_secrets)
    entries = stored_sessions(env, project, limit or None)
    entries = [replace(entry, title=entry.title and masker.mask(entry.title)) for entry in entries]
    return SessionList(sessions=list(with_contexts(entries)), secrets_masked=masker.count)


def with_contexts(entries: Iterable[SessionEntry]) -> Iterator[SessionEntry]:
    """A trim zeroes the replies' usage. Where the ends do not say what it left, that is counted."""
    left = _MOST_COUNTED_BYTES
    for entry in entries:
        if entry.context_tokens is None and entry.size <= left:
            left -= entry.size
            yield _counted(entry)
        else:
            yield entry


def _counted(entry: SessionEntry) -> SessionEntry:
    with suppress(CompressorError, OSError):
        if any(marked_lines(entry.path)):
            from ..claude.topology import load  # Slow to import, and seldom needed.

            with open_transcript(entry.path) as transcript:
                tokens = load(transcript).tokens
            return replace(entry, context_tokens=tokens, context_estimated=True)
    return entry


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
