"""`stats`: how often sessions compact, across the projects folder."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ..analytics.stats import SessionActivity, activity_by_session, per_hour, read_digests
from ..claude.store.environment import Environment
from ..claude.store.projects import session_paths
from ..errors import require
from ..results import Result
from .files import explained_io

_DAY = 86_400
_MOST_DAYS = 1_000_000


@dataclass(frozen=True, slots=True)
class SessionRate:
    session_id: str
    path: Path
    count: int
    rate_per_hour: float | None
    active_hours: float
    directory: str | None = None
    """The folder that the session was started in."""


@dataclass(frozen=True, slots=True)
class DamagedFile:
    path: Path
    code: str
    """`unreadable-lines` where the rest was counted; else the error that kept the file out."""


@dataclass(frozen=True, kw_only=True)
class Stats(Result):
    schema = "stats"
    days: int
    project: str | None
    sessions: int
    """Those that were active in the period."""
    active_hours: float
    total_compactions: int
    sessions_with_compactions: int
    avg_per_hour: float | None
    median_messages_between: float | None
    by_kind: dict[str, int]
    by_session: list[SessionRate]
    """Sessions that compacted, the most often first."""
    damaged: list[DamagedFile]
    files_read: int
    """Files that the index did not have as they are now."""


@explained_io()
def stats(*, days: int = 7, project: str | None = None, env: Environment | None = None) -> Stats:
    """Over the last `days`, or all time for 0."""
    env = env or Environment.current()
    return stats_of(session_paths(env, project), days, project, env)


@explained_io()
def stats_of(paths: list[Path], days: int, project: str | None, env: Environment) -> Stats:
    from statistics import median

    require(0 <= days <= _MOST_DAYS, f"--days must be from 0 (all time) to {_MOST_DAYS:,}.")
    since = time.time() - days * _DAY if days else None
    files, files_read = read_digests(paths, since, env.cache_dir)
    active = activity_by_session(files, since)
    compactions = [each for session in active for each in session.compactions]
    between = [each.messages_since_previous for each in compactions if each.messages_since_previous]
    seconds = sum(session.seconds for session in active)
    rates = [_rate(session) for session in active if session.compactions]
    return Stats(
        days=days,
        project=project,
        sessions=len(active),
        active_hours=round(seconds / 3600, 2),
        total_compactions=len(compactions),
        sessions_with_compactions=len(rates),
        avg_per_hour=per_hour(len(compactions), seconds),
        median_messages_between=median(between) if between else None,
        by_kind=dict(Counter(each.kind for each in compactions).most_common()),
        by_session=sorted(rates, key=lambda r: (-r.count, -(r.rate_per_hour or 0), r.session_id)),
        damaged=[
            DamagedFile(file.path, file.digest.refusal or "unreadable-lines")
            for file in files
            if file.digest.refusal or file.digest.unreadable_lines
        ],
        files_read=files_read,
    )


def _rate(session: SessionActivity) -> SessionRate:
    count, hours = len(session.compactions), round(session.seconds / 3600, 2)
    rate = per_hour(count, session.seconds)
    return SessionRate(
        session.path.stem, session.path, count, rate, hours, session.directory or None
    )
