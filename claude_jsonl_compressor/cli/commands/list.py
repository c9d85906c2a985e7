"""`list`."""

from datetime import UTC, datetime
from pathlib import PurePath
from typing import Annotated

from rich.cells import cell_len, set_cell_size

from ...claude.store import SessionEntry
from ...masking import masked_note
from ...operations.listing import list_sessions
from ...text import one_line
from ..flags import EnvironmentFlags, ShowSecretsFlag, flag
from ..suggestions import command_line, session_argument
from ..terminal import size, width
from ..wiring import Reply

_AGES = ((86_400, "d"), (3600, "h"), (60, "m"), (1, "s"))
_Cells = tuple[str, str, str, str, str, str, str, str]


def command(
    env: EnvironmentFlags,
    project: Annotated[
        str | None,
        flag("--project", "Only sessions of this directory, or part of its name.", metavar="DIR"),
    ] = None,
    limit: Annotated[int, flag("--limit", "Show the newest N; 0 shows all.", metavar="N")] = 30,
    show_secrets: ShowSecretsFlag = False,
) -> Reply:
    """Show your sessions, newest first, and how full each one's context is."""
    found = list_sessions(project=project, limit=limit, show_secrets=show_secrets, env=env)
    sessions = found.sessions
    if not sessions:
        whose = "" if project is None else f" of {project!r}"
        return Reply(found, f"No sessions{whose} in {env.projects_dir}")
    rows = [("ID", "AGE", "SIZE", "CONTEXT", "", "FORK OF", "PROJECT", "TITLE")]
    rows += map(_cells, sessions)
    any_open, any_fork = (any(row[column] for row in rows[1:]) for column in (4, 5))
    lines = [_line(row, any_open, any_fork) for row in rows]
    if any(entry.context_estimated for entry in sessions):
        lines.append("~ Estimated after shrinking: the messages, without system prompt and tools.")
    if len(sessions) == limit:
        lines.append(f"These are the newest {limit}; --limit 0 shows all.")
    lines += masked_note(found.secrets_masked)
    inspect = command_line("inspect", session_argument(sessions[0].path))
    return Reply(found, "\n".join([*lines, f"Next: {inspect}"]))


def _line(cells: _Cells, any_open: bool, any_fork: bool) -> str:
    id_, age, bytes_, context, state, origin, project, title = cells
    start = f"{id_:8} {age:>4} {bytes_:>8} {context:>7} " + f"{state:4} " * any_open
    start += f"{origin:8} " * any_fork + f"{set_cell_size(project, 14)} "
    room = max(width() - cell_len(start), 10)
    return (start + set_cell_size(one_line(title, room), room)).rstrip()


def _cells(entry: SessionEntry) -> _Cells:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(entry.modified)).total_seconds()
    age = next((f"{seconds // unit:.0f}{name}" for unit, name in _AGES if seconds >= unit), "now")
    context = f"{max(entry.context_tokens / 1000, 1):.0f}k" if entry.context_tokens else "-"
    return (
        entry.session_id[:8],
        age,
        size(entry.size),
        "~" * entry.context_estimated + context,
        "open" * entry.open,
        one_line(entry.forked_from or "", 40)[:8],
        one_line(PurePath(entry.project.replace("\\", "/")).name or entry.project, 14),
        entry.title or "",
    )
