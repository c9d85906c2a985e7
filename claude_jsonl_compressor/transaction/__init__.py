"""Durable writes: a path holds the whole old file or the whole new one, whatever happens."""

from .backups import list_backups, make_backup, next_backup_path, remove_backup, tidy_backups
from .create import bring_back, create_fork, write_file
from .interrupts import deferred_interrupts, has_committed, interruptible_until_commit
from .lock import backups_locked
from .replace import Replacement, replace_session
from .shell import shell_words

__all__ = [
    "Replacement",
    "backups_locked",
    "bring_back",
    "create_fork",
    "deferred_interrupts",
    "has_committed",
    "interruptible_until_commit",
    "list_backups",
    "make_backup",
    "next_backup_path",
    "remove_backup",
    "replace_session",
    "shell_words",
    "tidy_backups",
    "write_file",
]
