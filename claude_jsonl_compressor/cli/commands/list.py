"""`list`."""

from datetime import UTC, datetime
from pathlib import PurePath
from typing import Annotated

from rich.cells import set_cell_size

from ...operations.list import list_sessions
from ...store import SessionEntry
from ...text import one_line
from ..flags import EnvironmentFlags, flag
from ..terminal import command_line, size, width
from ..wiring import Reply

_AGES = ((86_400, "d"), (3600, "h"), (60, "m"), (1, "s"))


def command(
    env: EnvironmentFlags,
    project: Annotated[str | None, flag("--project", "Only this project's sessions.")] = None,
    limit: Annotated[int, flag("--limit", "The newest N; 0 for all.", metavar="N")] = 30,
) -> Reply:
    """Show sessions, newest first."""
    found = list_sessions(project=project, limit=limit, env=env)
    if not found.sessions:
        return Reply(found, f"No sessions in {env.projects_dir}")
    lines = [
        _row("ID", "AGE", "SIZE", "CONTEXT", "", "PROJECT", "TITLE"),
        *map(_entry, found.sessions),
    ]
    lines += [f"These are the newest {limit}; --limit 0 shows all."] * (
        len(found.sessions) == limit
    )
    return Reply(found, "\n".join([*lines, f"Next: {command_line('inspect', 'ID')}"]))


def _row(
    id_: str, age: str, bytes_: str, context: str, state: str, project: str, title: str
) -> str:
    start = f"{id_:8} {age:>4} {bytes_:>8} {context:>7} {state:4} {set_cell_size(project, 14)} "
    return (start + set_cell_size(title, max(width() - 51, 10))).rstrip()


def _entry(entry: SessionEntry) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(entry.modified)).total_seconds()
    age = next((f"{seconds // unit:.0f}{name}" for unit, name in _AGES if seconds >= unit), "now")
    context = f"{entry.context_tokens / 1000:.0f}k" if entry.context_tokens else "-"
    project = one_line(PurePath(entry.project.replace("\\", "/")).name or entry.project, 14)
    title = one_line(entry.title or "", max(width() - 51, 10))
    return _row(
        entry.session_id[:8], age, size(entry.size), context, "open" * entry.open, project, title
    )
