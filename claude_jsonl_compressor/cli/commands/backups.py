"""`backups`."""

from typing import Annotated

from ...claude.store import Environment
from ...operations.backups import BackupList, backups
from ...options import require
from ...text import counted
from ..backups_view import BackupDir, by_session, named_session
from ..flags import EnvironmentFlags, InputFlag, ScanTitlesFlag, SessionArgument, flag
from ..suggestions import command_line, restore_command
from ..terminal import size
from ..wiring import Reply


def command(
    env: EnvironmentFlags,
    session: SessionArgument = None,
    everything: Annotated[
        bool, flag("--all", "Those of every session, and whether `recall` needs each.")
    ] = False,
    backup_dir: BackupDir = None,
    input_: InputFlag = None,
    scan_titles: ScanTitlesFlag = False,
) -> Reply:
    """List the backups of a session, even a deleted one, or with --all of every session."""
    path = None
    if everything:
        require(session is None and input_ is None, "Give either a session or --all.")
    else:
        path = named_session(env, session, input_, scan_titles, backup_dir)
    found = backups(path, backup_dir=backup_dir, env=env)
    if not found.backups:
        return Reply(
            found, "No backups beside this session. If you keep them elsewhere, add --backup-dir."
        )
    if found.session is None:
        return Reply(found, "\n".join(_overview(found, env)))
    lines = [f"{each.modified} {size(each.bytes):>9}  {each.path}" for each in found.backups]
    newest = found.backups[-1]
    lines += [] if newest.session else ["The session itself was deleted."]
    lines.append(f"To restore the newest: {restore_command(found.session, newest.path)}")
    return Reply(found, "\n".join(lines))


def _overview(found: BackupList, env: Environment) -> list[str]:
    lines = [*by_session(found.backups, env=env, with_reasons=True), ""]
    lines.append(f"{counted(len(found.backups), 'backup')}, {size(found.disk_bytes)} on disk.")
    if any(backup.shares_bytes for backup in found.backups):
        lines.append("Shared ones are identical, and take their space only once.")
    lines += [f"Could not read {path}, which may need some." for path in found.unreadable]
    if deleted := [backup for backup in found.backups if backup.session is None]:
        restore = command_line("restore", deleted[-1].path)
        lines.append(f"To bring a deleted session back: {restore}")
    if not found.unreadable:
        lines.append(f"Next: {command_line('clean')}")
    return lines
