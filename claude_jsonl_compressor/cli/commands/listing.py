"""`list` and `find`."""

from datetime import UTC, datetime
from pathlib import PurePath
from typing import Annotated

import typer
from rich.cells import cell_len, set_cell_size

from ...claude.store.environment import Environment
from ...claude.store.listing import SessionEntry
from ...errors import require
from ...masking import masked_note
from ...operations.listing import find, list_sessions
from ...text import one_line
from .. import flags
from ..flags import flag
from ..suggestions import command_line, session_argument
from ..terminal import Reply, size, width

_AGES = ((86_400, "d"), (3600, "h"), (60, "m"), (1, "s"))
_Cells = tuple[str, str, str, str, str, str, str, str]


def list_command(
    project: Annotated[
        str | None,
        flag("--project", "Only sessions of this directory, or part of its name.", metavar="DIR"),
    ] = None,
    limit: Annotated[int, flag("--limit", "Show the newest N; 0 shows all.", metavar="N")] = 30,
    show_secrets: flags.ShowSecrets = False,
    root: flags.Root = None,
    as_json: flags.Json = False,
) -> Reply:
    """Show your sessions, newest first, and how full each one's context is."""
    env = Environment.current(root)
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
    start = f"{id_:8} {age:>4} {bytes_:>8} {context:>7} " + (f"{state:4} " if any_open else "")
    start += (f"{origin:8} " if any_fork else "") + f"{set_cell_size(project, 14)} "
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
        f"~{context}" if entry.context_estimated else context,
        "open" if entry.open else "",
        one_line(entry.forked_from or "", 40)[:8],
        one_line(PurePath(entry.project.replace("\\", "/")).name or entry.project, 14),
        entry.title or "",
    )


def find_command(
    words: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY",
            help="A session's id or its start, `latest` (the default), `previous`, "
            "or with --scan-titles words of its title.",
        ),
    ] = None,
    query: Annotated[str | None, flag("--query", "The same as QUERY.", metavar="QUERY")] = None,
    backup: Annotated[
        bool, flag("--backup", "Also make a backup of it, which `restore` can put back.")
    ] = False,
    root: flags.Root = None,
    scan_titles: flags.ScanTitles = False,
    as_json: flags.Json = False,
) -> Reply:
    """Print the path of one session's file."""
    env = Environment.current(root)
    require(words is None or query is None, "Give QUERY or --query, not both.")
    name = query if words is None else words
    if name is None:
        name = str(flags.session_path(env, None, None, scan_titles))
    found = find(name, scan_titles=scan_titles, backup=backup, env=env)
    text = f"{found.session.path}\nBackup: {found.backup}" if backup else str(found.session.path)
    return Reply(found, text, changed_something=backup)
