"""Sessions as a person picks among them."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ...errors import FileAccessError
from ...transaction.names import backup_name
from ..transcript.boundary import Boundary
from . import head_and_tail
from .environment import Environment
from .head_and_tail import Ends, context_tokens, last_session_id, read_ends, title_of
from .projects import session_paths
from .registry import Registry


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
    """Newest first. Only the sessions that are returned are opened."""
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
    """The title that the client's resume picker shows, on one line."""
    return title_of(path, _ends(path))


def given_title(path: Path) -> str | None:
    """The same, but never one that is only a prompt."""
    return head_and_tail.given_title(path, _ends(path))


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
