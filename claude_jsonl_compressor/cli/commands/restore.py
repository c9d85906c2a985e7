"""`restore`."""

from pathlib import Path
from typing import Annotated

from ...operations.restore import restore
from ...text import counted
from ..flags import BackupDirFlag, ConfirmFlag, TargetFlags, flag
from ..terminal import command_line
from ..wiring import Reply


def command(
    target: TargetFlags,
    backup: Annotated[Path | None, flag("--backup", "This backup, not the newest.")] = None,
    confirmed: ConfirmFlag = False,
    backup_dir: BackupDirFlag = None,
) -> Reply:
    """Put a backup back. The current file is backed up first, so this can be undone."""
    done = restore(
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
