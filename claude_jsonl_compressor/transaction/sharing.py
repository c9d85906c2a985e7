"""Backups with the same bytes become names of one file. No live session is ever one of them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from pathlib import Path

from ..fingerprint import Fingerprint, read_chunks
from . import system
from .names import backups_in
from .stage import stage_path


def share_identical(folder: Path, *, made: Path | None = None, keep_made: bool = False) -> None:
    """Among all the folder's backups, or those like one that this run has just `made`.

    `keep_made` keeps that one's file, which a slow writer may still append to. Sharing only
    saves space, so a failure is passed over.
    """
    with suppress(OSError):
        for alike in _alike(folder):
            if made is None or made in alike:
                # The first of each content keeps its file.
                order = sorted(alike, key=lambda path: (path == made) != keep_made)
                _share({path: alike[path] for path in order}, made)


def _alike(folder: Path) -> Iterable[dict[Path, os.stat_result]]:
    """Groups of one size, mode and owner that are not yet one file."""
    found = {backup.path: backup.status for backup in backups_in(folder) if backup.is_file}
    names = Counter(status.st_ino for status in found.values())
    groups: dict[tuple[int, ...], dict[Path, os.stat_result]] = defaultdict(dict)
    for path, status in found.items():
        # A name that is not a backup's may be a session's.
        if names[status.st_ino] == status.st_nlink:
            groups[status.st_size, status.st_mode, status.st_uid, status.st_gid][path] = status
    return (group for group in groups.values() if len({s.st_ino for s in group.values()}) > 1)


def _share(alike: dict[Path, os.stat_result], made: Path | None) -> None:
    contents: dict[int, Fingerprint | None] = {}
    keepers: dict[Fingerprint, Path] = {}
    for path, status in alike.items():
        with suppress(OSError):
            if status.st_ino not in contents:
                contents[status.st_ino] = _settled_content(path, status, is_ours=path == made)
            if content := contents[status.st_ino]:
                keeper = keepers.setdefault(content, path)
                if alike[keeper].st_ino != status.st_ino:
                    _link_over(keeper, path, alike)


def _settled_content(path: Path, status: os.stat_result, *, is_ours: bool) -> Fingerprint | None:
    """None while it may still grow, or be put back by the run that holds its lock."""
    with FileIO(path) as file:
        if system.has_writer(file) or (not is_ours and system.try_lock(file) is False):
            return None
        return Fingerprint.of(read_chunks(file)) if system.names_file(path, status) else None


def _link_over(keeper: Path, path: Path, seen: dict[Path, os.stat_result]) -> None:
    stage = stage_path(path)
    if system.try_link(keeper, stage):
        try:
            # Another run may have given either name to another file since it was read.
            if system.names_file(stage, seen[keeper]) and system.names_file(path, seen[path]):
                stage.replace(path)
        finally:
            stage.unlink(missing_ok=True)
