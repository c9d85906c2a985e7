"""`backups`."""

from ...operations.backups import backups
from ..flags import BackupDirFlag, TargetFlags
from ..terminal import command_line, size
from ..wiring import Reply


def command(target: TargetFlags, backup_dir: BackupDirFlag = None) -> Reply:
    """List a session's backups, oldest first."""
    found = backups(target.path, backup_dir=backup_dir, env=target.env)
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
