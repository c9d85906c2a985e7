"""Durable writes: a path holds the whole old file or the whole new one, whatever happens."""

from .backups import list_backups, make_backup, next_backup_path
from .create import create_fork, write_file
from .interrupts import deferred_interrupts, interruptible_until_commit
from .replace import Replacement, replace_session

__all__ = [
    "Replacement",
    "create_fork",
    "deferred_interrupts",
    "interruptible_until_commit",
    "list_backups",
    "make_backup",
    "next_backup_path",
    "replace_session",
    "write_file",
]
