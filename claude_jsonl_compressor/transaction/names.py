"""A backup's name: `<file>.backup`, `<file>.backup1` and so on. A higher number is newer."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from . import system

_BACKUP = re.compile(r"(.+)\.backup([1-9][0-9]*)?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class BackupName:
    path: Path
    session_name: str
    number: int
    status: os.stat_result  # Of the name itself, which may be a symlink.

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)


def backup_name(session_name: str, number: int) -> str:
    return f"{session_name}.backup{number or ''}"


def backed_up_name(path: Path) -> str | None:
    """The name of the session's file, if `path` is named like its backup."""
    match = _BACKUP.fullmatch(path.name)
    return match[1] if match and match[1].endswith(".jsonl") else None


def backups_in(folder: Path, session_name: str | None = None) -> list[BackupName]:
    """Those of one session or of all, each session's oldest first."""
    try:
        paths = list(folder.iterdir())
    except FileNotFoundError:
        return []
    found = []
    for path in paths:
        match = _BACKUP.fullmatch(path.name)
        wanted = match and (match[1] == session_name if session_name else backed_up_name(path))
        if match and wanted and (status := system.status_of(path)):
            found.append(BackupName(path, match[1], int(match[2] or 0), status))
    return sorted(found, key=lambda backup: (backup.session_name, backup.number))
