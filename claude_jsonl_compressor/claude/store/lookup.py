"""From what the user typed to exactly one session."""

import os
import unicodedata
from pathlib import Path

from .environment import Environment, real
from .errors import AmbiguousSession, SessionNotFound
from .listing import session_title
from .projects import directory_sessions, session_paths

_MATCHES_SHOWN = 20
_WHERE = "`cjc list` shows the sessions, and `cjc backups --all` what is left of deleted ones."


def find_session(query: str, env: Environment, *, scan_titles: bool = False) -> Path:
    """Find a session by path, id, unique prefix or `latest`; by title only with `scan_titles`."""
    if not query.strip() or "\0" in query:
        raise SessionNotFound("No session was named.", remedy="Give a path, an id or `latest`.")
    if query == "latest":
        return _latest(env)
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


def _latest(env: Environment) -> Path:
    if sessions := directory_sessions(env, env.cwd):
        return sessions[0]
    raise SessionNotFound(
        f"No session in {env.projects_dir} was started in {env.cwd}.",
        remedy="Change to the project's directory, or give an id from `cjc list`.",
    )


def by_id(query: str, sessions: list[Path]) -> list[Path]:
    wanted = query.strip().lower()
    exact = [path for path in sessions if wanted in (path.stem.lower(), path.name.lower())]
    return exact or [path for path in sessions if path.stem.lower().startswith(wanted)]


def _by_title(query: str, sessions: list[Path]) -> list[Path]:
    wanted = _folded(query)
    titles = {path: _folded(session_title(path) or "") for path in sessions}
    exact = [path for path, title in titles.items() if title == wanted]
    phrase = [path for path, title in titles.items() if wanted in title]
    words = [path for path, title in titles.items() if all(w in title for w in wanted.split())]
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
