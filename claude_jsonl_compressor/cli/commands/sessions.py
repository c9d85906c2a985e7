"""`list`, `find`, `backups` and `restore`."""

from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Annotated

import typer
from rich.cells import set_cell_size

from ...operations import restoring, sessions
from ...options import require
from ...store import SessionEntry
from ...text import counted, one_line
from ..flags import BackupDirFlag, ConfirmFlag, EnvironmentFlags, ScanTitlesFlag, TargetFlags, flag
from ..terminal import command_line, size, width
from ..wiring import Commands, Reply

_AGES = ((86_400, "d"), (3600, "h"), (60, "m"), (1, "s"))


def list_sessions(
    env: EnvironmentFlags,
    project: Annotated[str | None, flag("--project", "Only this project's sessions.")] = None,
    limit: Annotated[int, flag("--limit", "The newest N; 0 for all.", metavar="N")] = 30,
) -> Reply:
    """Show sessions, newest first."""
    found = sessions.list_sessions(project=project, limit=limit, env=env)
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


def find(
    env: EnvironmentFlags,
    words: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="An id, a prefix or `latest`.")
    ] = None,
    query: Annotated[str | None, flag("--query", "The same as QUERY.")] = None,
    scan_titles: ScanTitlesFlag = False,
    backup: Annotated[bool, flag("--backup", "Also make a numbered, verified backup.")] = False,
) -> Reply:
    """Locate exactly one session, and print its path."""
    require((words is None) != (query is None), "Give one QUERY, or --query.")
    found = sessions.find(words or query or "", scan_titles=scan_titles, backup=backup, env=env)
    return Reply(found, str(found.session.path) + f"\nBackup: {found.backup}" * backup, backup)


def backups(target: TargetFlags, backup_dir: BackupDirFlag = None) -> Reply:
    """List a session's backups, oldest first."""
    found = sessions.backups(target.path, backup_dir=backup_dir, env=target.env)
    if not found.backups:
        return Reply(found, "No backups.")
    lines = [
        f"{backup.modified} {size(backup.bytes):>9}  {backup.path}" for backup in found.backups
    ]
    newest = (
        "restore",
        target.path,
        "--backup",
        found.backups[-1].path,
        "--confirm-session-closed",
    )
    return Reply(found, "\n".join([*lines, f"To restore the newest: {command_line(*newest)}"]))


def restore(
    target: TargetFlags,
    backup: Annotated[Path | None, flag("--backup", "This backup, not the newest.")] = None,
    confirmed: ConfirmFlag = False,
    backup_dir: BackupDirFlag = None,
) -> Reply:
    """Put a backup back. The current file is backed up first, so this can be undone."""
    done = restoring.restore(
        target.path,
        confirm_session_closed=confirmed,
        backup=backup,
        backup_dir=backup_dir,
        env=target.env,
    )
    if done.backup is None:
        return Reply(done, f"The session already has the bytes of {done.restored_from}")
    undo = command_line("restore", target.path, "--backup", done.backup, "--confirm-session-closed")
    lines = [
        f"Restored {done.restored_from}",
        f"The file that it replaced holds {counted(done.newer_turns, 'newer turn')}: {done.backup}",
        f"Undo: {undo}",
    ]
    return Reply(done, "\n".join(lines), changed_something=True)


COMMANDS: Commands = {"list": list_sessions, "find": find, "backups": backups, "restore": restore}
