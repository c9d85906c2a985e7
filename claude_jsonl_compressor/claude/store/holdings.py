"""Every session and backup under a projects folder, and sessions of which only backups are left."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...transaction.names import BackupName, backed_up_name, backups_in
from .environment import Environment, real
from .errors import SessionNotFound
from .head_and_tail import read_ends
from .listing import by_id, exactly_one, find_session
from .projects import folder_name, session_paths


@dataclass(slots=True)
class Holdings:
    sessions: list[Path] = field(default_factory=list)
    backups: list[BackupName] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)  # Folders that could not be listed.


def holdings_under(root: Path, depth: int | None = None) -> Holdings:
    """Find sessions and backups by name. A subagent's transcript counts only with a backup."""
    held, files = Holdings(), list[Path]()
    for folder, names in _folders(root, 0, depth, held.unreadable):
        files += [folder / name for name in names if name.endswith(".jsonl")]
        if any(".jsonl.backup" in name for name in names):
            try:
                held.backups += backups_in(real(folder))
            except OSError:
                held.unreadable.append(folder)
    backed_up = {backup.session_name for backup in held.backups}
    held.sessions = [p for p in files if not p.name.startswith("agent-") or p.name in backed_up]
    for path in filter(Path.is_symlink, held.sessions):  # Its backups lie where its bytes do.
        try:
            held.backups += backups_in(real(path).parent, real(path).name)
        except OSError:
            held.unreadable.append(real(path).parent)
    return held


def _folders(
    folder: Path, level: int, depth: int | None, unreadable: list[Path]
) -> Iterator[tuple[Path, list[str]]]:
    try:
        with os.scandir(folder) as listing:
            # A project's folder may be a symlink. Deeper ones could loop.
            kinds = {e.name: e.is_dir(follow_symlinks=level == 0) for e in listing}
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError:
        if level <= 1:
            unreadable.append(folder)
        return
    yield folder, [name for name, is_folder in kinds.items() if not is_folder]
    for name in sorted(name for name, is_folder in kinds.items() if is_folder and level != depth):
        yield from _folders(folder / name, level + 1, depth, unreadable)


def find_session_or_deleted(
    query: str, env: Environment, backup_dir: Path | None, *, scan_titles: bool = False
) -> Path:
    """Like `find_session`, but for a deleted session with a backup, the path that it had."""
    try:
        return find_session(query, env, scan_titles=scan_titles)
    except SessionNotFound:
        if not query.strip() or "\0" in query:
            raise
        backups = stray_backups(env, backup_dir)
        path = env.absolute(query)
        if path.suffix == ".jsonl" and Path(query).name != query:
            beside = real(path).parent.is_dir() and backups_in(real(path).parent, real(path).name)
            if beside or any(backup.session_name == path.name for backup in backups):
                return _relocated(path, env) or path
        newest = {Path(backup.session_name): backup.path for backup in backups}
        matches = [home_of(newest[name], env) for name in by_id(query, list(newest))]
        if not matches:
            raise
        return exactly_one(query, matches)


def _relocated(path: Path, env: Environment) -> Path | None:
    """Return where the client moved the session on entering a worktree."""
    namesakes = (other for other in session_paths(env) if other.name == path.name)
    return next((p for p in namesakes if read_ends(p).last_text("relocated", "relocatedCwd")), None)


def stray_backups(
    env: Environment, backup_dir: Path | None, session_name: str | None = None
) -> list[BackupName]:
    """Find the backups with no session beside them, each session's oldest first.

    The client deleted the session, or moved it to a worktree's folder, or they are in `backup_dir`.
    """
    found, sign = list[BackupName](), f"{session_name or '.jsonl'}.backup"
    for folder, names in _folders(backup_dir or env.projects_dir, 0, 0 if backup_dir else 1, []):
        if any(sign in name for name in names):
            found += backups_in(real(folder), session_name)
    stray = [b for b in found if b.is_file and not b.path.with_name(b.session_name).exists()]
    latest = {(b.session_name, b.path.parent): b.status.st_mtime_ns for b in stray}
    return sorted(stray, key=lambda b: (latest[b.session_name, b.path.parent], b.path.parent))


def home_of(backup: Path, env: Environment) -> Path:
    """Where the session of this backup is, or else where the client would look for it."""
    name = backed_up_name(backup) or backup.name
    beside = backup.with_name(name)
    if beside.exists():
        return beside
    if moved := [path for path in session_paths(env) if path.name == name]:
        return exactly_one(name, moved)
    if (
        real(backup).is_relative_to(real(env.projects_dir))
        or backup.parent.parent.name == "projects"
    ):
        return beside
    directory = read_ends(backup).directory()
    return env.projects_dir / folder_name(directory or str(env.cwd)) / name
