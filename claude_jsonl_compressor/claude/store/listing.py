"""Lists sessions for a person to pick from, and finds the one that they name."""

import os
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ...errors import FileAccessError
from ...transaction.names import backup_name
from ..transcript.boundary import Boundary
from . import titles
from .environment import Environment, real
from .errors import AmbiguousSession, SessionNotFound
from .head_and_tail import Ends, context_tokens, last_session_id, read_ends
from .projects import directory_sessions, session_paths
from .registry import Registry
from .titles import title_of


@dataclass(frozen=True, slots=True)
class SessionEntry:
    session_id: str
    path: Path
    title: str | None
    project: str
    """The working directory that the session records, or else its folder's name."""
    modified: str
    """ISO 8601, in UTC."""
    size: int
    context_tokens: int | None
    open: bool
    forked_from: str | None = None
    """The id of the session that --fork or the client's /branch made it from."""
    context_estimated: bool = False
    """After a trim or a compression, until the next reply: our estimate for the messages alone."""


def list_sessions(
    env: Environment, project: str | None = None, limit: int | None = None
) -> list[SessionEntry]:
    """List sessions, newest first. Only those that are returned are opened."""
    registry, entries = Registry(env), []
    for path in session_paths(env, project)[:limit]:
        with suppress(OSError):  # Deleted since the folder was listed.
            entries.append(_entry(path, registry))
    return entries


def describe_session(path: Path, env: Environment) -> SessionEntry:
    try:
        return _entry(env.absolute(path), Registry(env))
    except OSError as error:
        raise FileAccessError(
            f"Could not read {path}: {error.strerror}.", remedy="Check the path."
        ) from error


def session_title(path: Path) -> str | None:
    """Return the title of the client's resume picker on one line, but never a rewound prompt."""
    return title_of(path, _ends(path))


def given_title(path: Path) -> str | None:
    """Return the session's title on one line, but never one that is only a prompt."""
    return titles.given_title(path, _ends(path))


def _ends(path: Path) -> Ends:
    with suppress(OSError):
        if path.is_file():
            return read_ends(path)
    return Ends([], [])


def _entry(path: Path, registry: Registry) -> SessionEntry:
    status, ends = path.stat(), _ends(path)
    reported = context_tokens(ends)
    estimated = None if reported else ends.tokens_after_trim()
    return SessionEntry(
        session_id=path.stem,
        path=path,
        title=title_of(path, ends),
        project=ends.directory() or path.parent.name,
        modified=datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds"),
        size=status.st_size,
        context_tokens=reported or estimated,
        open=registry.holder(path) is not None,
        context_estimated=estimated is not None or reported in _our_estimates(ends),
        forked_from=_origin(path, ends),
    )


def _origin(path: Path, ends: Ends) -> str | None:
    """A fork's first backup is a copy of the original, with the original's id in it."""
    first = backup_name(path.name, 0)
    # It may be in a --backup-dir, which the fork's own metadata names.
    hints = map(Path, ends.source_paths())
    for backup in [path.with_name(first), *(hint for hint in hints if hint.name == first)]:
        if source := last_session_id(backup):
            return source if source.lower() != path.stem.lower() else ends.branched_from()
    return ends.branched_from()


def _our_estimates(ends: Ends) -> set[int]:
    boundaries = map(Boundary.of, (record for record in ends.head if "subtype" in record))
    return {b.tokens_after for b in boundaries if b.ours and b.tokens_after}


# From what the user typed to exactly one session.

RECENT = ("latest", "previous")
_MATCHES_SHOWN = 20
_WHERE = "`cjc list` shows the sessions, and `cjc backups --all` what is left of deleted ones."


def find_session(query: str, env: Environment, *, scan_titles: bool = False) -> Path:
    """Find a session by path, id, prefix, `latest` or `previous`, or if asked by title."""
    if not query.strip() or "\0" in query:
        raise SessionNotFound("No session was named.", remedy="Give a path, an id or `latest`.")
    if query in RECENT:
        return _recent(query, env)
    path = env.absolute(query)
    exists, is_folder = os.path.exists(path), os.path.isdir(path)  # noqa: PTH110, PTH112
    if exists and not is_folder:
        return path
    sessions = session_paths(env)
    matches = by_id(query, sessions) or (_by_title(query, sessions) if scan_titles else [])
    if matches:
        return exactly_one(query, matches)
    if is_folder:
        raise SessionNotFound(f"{path} is a folder.", remedy="Name one session file, or its id.")
    if Path(query).name != query or ".jsonl" in query:
        raise SessionNotFound(f"There is no file {path}.", remedy=_WHERE)
    raise SessionNotFound(
        f"No session in {env.projects_dir} matches {query!r}.",
        remedy=_WHERE + ("" if scan_titles else " To search by title, add --scan-titles."),
    )


def _recent(name: str, env: Environment) -> Path:
    """Find `latest` or `previous`. Inside Claude Code, `previous` is the latest but its own."""
    sessions = directory_sessions(env, env.cwd)
    others = [path for path in sessions if path.stem != env.own_session]
    if name == "latest":
        found = last_worked_in(sessions, 1)
    elif others != sessions:
        found = last_worked_in(others, 1)
    else:
        found = last_worked_in(sessions, 2)[1:]
    if found:
        return found[0]
    count = "Only one session" if sessions else "No session"
    raise SessionNotFound(
        f"{count} in {env.projects_dir} was started in {env.cwd}.",
        remedy="Change to the project's directory, or give an id from `cjc list`.",
    )


def last_worked_in(sessions: list[Path], count: int) -> list[Path]:
    """Of sessions given newest first, return those with the latest work. Empty ones come last.

    A file's own time also moves when it is restored, renamed, or only opened and closed.
    """
    best: list[tuple[float, Path]] = []
    for path in sessions:
        with suppress(OSError):
            modified = path.stat().st_mtime
            if len(best) == count and modified <= best[-1][0]:
                break  # No work in a file is later than its last change.
            ends = read_ends(path)
            worked = 0 if ends.is_empty() else min(ends.last_worked() or modified, modified)
            best = sorted([*best, (worked, path)], key=lambda each: -each[0])[:count]
    return [path for _, path in best]


def by_id(query: str, sessions: list[Path]) -> list[Path]:
    wanted = query.strip().lower()
    exact = [path for path in sessions if wanted in (path.stem.lower(), path.name.lower())]
    return exact or [path for path in sessions if path.stem.lower().startswith(wanted)]


def _by_title(query: str, sessions: list[Path]) -> list[Path]:
    wanted = _folded(query)
    named = {path: _folded(session_title(path) or "") for path in sessions}
    exact = [path for path, title in named.items() if title == wanted]
    phrase = [path for path, title in named.items() if wanted in title]
    words = [path for path, title in named.items() if all(w in title for w in wanted.split())]
    return exact or phrase or words


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def exactly_one(query: str, matches: list[Path]) -> Path:
    matches = list({real(match): match for match in matches}.values())
    if len(matches) == 1:
        return matches[0]
    lines = [f"  {path}" for path in matches[:_MATCHES_SHOWN]]
    if len(matches) > _MATCHES_SHOWN:
        lines.append(f"  and {len(matches) - _MATCHES_SHOWN} more")
    raise AmbiguousSession(
        "\n".join([f"{len(matches)} sessions match {query!r}:", *lines, ""]),
        remedy="Give more of the id, or the path.",
        matches=[str(path) for path in matches],
    )
