"""`restore`."""

from pathlib import Path
from typing import Annotated

from ...operations.backups import restore
from ...text import counted
from ..backups_view import BackupDir, named_session
from ..flags import EnvironmentFlags, InputFlag, ScanTitlesFlag, SessionArgument, flag
from ..suggestions import restore_command, resume_command
from ..wiring import Reply


def command(
    env: EnvironmentFlags,
    session: SessionArgument = None,
    confirmed: Annotated[
        bool, flag("--confirm-session-closed", "Confirm that Claude Code does not have it open.")
    ] = False,
    backup: Annotated[
        Path | None, flag("--backup", "Restore this backup, not the newest.", metavar="FILE")
    ] = None,
    backup_dir: BackupDir = None,
    input_: InputFlag = None,
    scan_titles: ScanTitlesFlag = False,
) -> Reply:
    """Undo a change, or bring back a deleted session, from a backup.

    The current file is backed up first, so this can be undone too.
    """
    done = restore(
        named_session(env, session, input_, scan_titles, backup_dir),
        confirm_session_closed=confirmed,
        backup=backup,
        backup_dir=backup_dir,
        env=env,
    )
    if done.was_deleted:
        lines = [
            f"Brought back {done.session}",
            f"It is as it was when this backup was made: {done.restored_from}",
            f"Next: {resume_command(done.session)}",
        ]
    elif done.backup:
        newer = counted(done.newer_turns, "turn")
        lines = [
            f"Restored {done.restored_from}",
            f"The file that it replaced is kept as {done.backup}",
            *[f"That holds {newer} which the session now lacks."] * bool(done.newer_turns),
            f"Undo: {restore_command(done.session, done.backup)}",
        ]
    else:
        return Reply(done, f"The session is already the same as {done.restored_from}")
    return Reply(done, "\n".join(lines), changed_something=True)
