"""`search`: find which sessions spoke of something."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ..claude.store.environment import Environment
from ..claude.store.projects import session_paths
from ..errors import require
from ..masking import Masker
from ..results import Result
from ..retrieval.excerpts import Excerpt
from ..retrieval.query import Query
from ..transaction.shell import shell_words
from .files import explained_io

if TYPE_CHECKING:
    from ..retrieval.search import Group

MOST_SESSIONS = 50
_TITLE_CHARACTERS = 100
_DAY = 86_400
_MOST_DAYS = 1_000_000


@dataclass(frozen=True, slots=True)
class SessionHits:
    session_id: str
    path: Path
    title: str | None
    project: str
    """The working directory that the session records, or else its folder's name."""
    date: str
    """The time of its best hit."""
    hits: list[Excerpt]
    """The best three at most. `recall` takes their anchors."""
    also_in: list[str]
    """The ids of forks that hold copies of these hits."""
    read_command: str
    resume_command: str
    """To be run in the project's directory."""


@dataclass(frozen=True, slots=True)
class DamagedSession:
    path: Path
    code: str
    skipped: bool
    """False where what could be read of it was searched."""


@dataclass(frozen=True, kw_only=True)
class SearchResult(Result):
    schema = "search"
    sessions: list[SessionHits]
    """Best first."""
    more: bool
    """Other sessions match too, less well."""
    searched: int
    """How many sessions were searched."""
    damaged: list[DamagedSession]
    files_read: int
    """Sessions that the index did not have as they are now."""
    secrets_masked: int = 0
    """How many different passwords and keys were replaced by `[masked]`."""


@explained_io()
def search(
    query: str,
    *,
    project: str | None = None,
    days: int = 0,
    limit: int = 10,
    show_secrets: bool = False,
    env: Environment | None = None,
) -> SearchResult:
    """Over every session and what was removed from it: in the last `days`, or all time for 0.

    Secrets are masked. Writes only to the cache folder.
    """
    env = env or Environment.current()
    return search_in(
        session_paths(env, project), query, days, limit, env, show_secrets=show_secrets
    )


@explained_io()
def search_in(
    paths: list[Path],
    query: str,
    days: int,
    limit: int,
    env: Environment,
    *,
    show_secrets: bool = False,
) -> SearchResult:
    # Here, since the index would slow the start of the other commands.
    from ..retrieval.index import Index, outdated, with_index
    from ..retrieval.search import search_index

    require(0 <= days <= _MOST_DAYS, f"--days must be from 0 (all time) to {_MOST_DAYS:,}.")
    require(1 <= limit <= MOST_SESSIONS, f"--limit must be from 1 to {MOST_SESSIONS}.")
    asked, since = Query.of(query), ""
    if days and (start := time.time() - days * _DAY) > 0:
        since = datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%dT%H:%M:%S")
        # A day's slack, for a clock that is off.
        paths = [path for path in paths if _modified(path) >= start - _DAY]

    def work(index: Index) -> SearchResult:
        if stale := outdated(index, paths):
            from ..retrieval.indexing import index_sessions  # It loads all that reads a history.

            index_sessions(index, stale, env.projects_dir)
        masker = Masker(env.cache_dir, show=show_secrets)
        groups = search_index(index, asked, paths, since, masker, limit)
        sessions = [_described(group, masker) for group in groups[:limit]]
        known = {path: found[1] for path in paths if (found := index.sessions.get(str(path)))}
        return SearchResult(
            sessions=sessions,
            more=len(groups) > limit,
            searched=sum(not facts.skipped for facts in known.values()),
            damaged=[
                DamagedSession(p, f.problem, f.skipped) for p, f in known.items() if f.problem
            ],
            files_read=len(stale),
            secrets_masked=masker.count,
        )

    return with_index(env.cache_dir, work)


def read_arguments(path: Path, hit: Excerpt) -> list[str | Path]:
    around = [] if hit.speaker == "handoff" else ["--around", "3"]
    return ["recall", path, "--anchor", hit.anchor, *around]


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _described(group: "Group", masker: Masker) -> SessionHits:
    path = group.path
    return SessionHits(
        session_id=path.stem,
        path=path,
        title=masker.line(group.facts.title, _TITLE_CHARACTERS) or None,
        project=group.facts.directory or path.parent.name,
        date=group.hits[0].timestamp or group.facts.started,
        hits=group.hits,
        also_in=[copy.stem for copy in group.copies],
        read_command=shell_words("cjc", *read_arguments(path, group.hits[0])),
        resume_command=shell_words("claude", "--resume", path.stem),
    )
