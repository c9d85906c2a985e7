"""Finds a session's file under the projects folder."""

import os
import re
import stat
import unicodedata
from contextlib import suppress
from pathlib import Path

from ...errors import FileAccessError
from .environment import Environment, real

_LONGEST_FOLDER_NAME = 200
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
# Old clients put subagent transcripts beside the sessions.
_NOT_A_SESSION = re.compile(r"agent-[0-9a-z_-]+\.jsonl|.*\.backup\.jsonl|\..*")


def session_paths(env: Environment, project: str | None = None) -> list[Path]:
    """Session files, newest first.

    `project` is a working directory, a folder's name under the projects folder, or, where
    neither has sessions, part of such a name.
    """
    folders = [path for path in _entries(env.projects_dir) if os.path.isdir(path)]  # noqa: PTH112
    if project is None:
        # `--root` may also name one project's folder.
        return _sessions_in([env.projects_dir, *folders])
    if own := directory_sessions(env, env.absolute(project)):
        return own
    if named := [folder for folder in folders if folder.name == project]:
        return _sessions_in(named)
    if Path(project).root or not (part := _dashed(project).strip("-").lower()):
        return []
    return _sessions_in([folder for folder in folders if part in folder.name.lower()])


def projects_folders(env: Environment) -> list[Path]:
    """Return the projects folder in use, then any whose sessions may have their backups in it."""
    around = [env.projects_dir.parent] * (env.projects_dir.parent.name == "projects")
    return list(dict.fromkeys([env.projects_dir, *around, env.config_dir / "projects"]))


def directory_sessions(env: Environment, directory: Path) -> list[Path]:
    """The sessions that were started in this working directory, newest first.

    The client files a session under the worktree that it made for it, so those count too.
    Worktrees made by hand count only where the directory has no session of its own.
    """
    folders = _entries(env.projects_dir)
    worktrees = directory / ".claude" / "worktrees"
    prefixes = tuple(f"{name}-" for name in _folder_names(worktrees))
    own = [folder for folder in folders if folder.name.startswith(prefixes)]
    linked = _linked_worktrees(directory)
    for path in [directory, *(path for path in linked if path.parent == real(worktrees))]:
        own += _folders_of(path, folders)
    return _sessions_in(list(dict.fromkeys(own))) or _sessions_in(
        [folder for path in linked for folder in _folders_of(path, folders)]
    )


def _linked_worktrees(repository: Path) -> list[Path]:
    found = []
    with suppress(OSError, ValueError):
        for link in (repository / ".git" / "worktrees").glob("*/gitdir"):
            found.append(real(link.parent / os.fsdecode(link.read_bytes().strip())).parent)
    return found


def _folder_names(directory: Path) -> set[str]:
    forms = {str(real(directory)), os.path.normpath(directory)}
    forms |= {unicodedata.normalize("NFC", form) for form in forms}
    return {folder_name(form) for form in forms}


def _folders_of(directory: Path, folders: list[Path]) -> list[Path]:
    names = _folder_names(directory)
    found = [folder for folder in folders if folder.name in names]
    if not found:
        # Clients differ in the hash that ends a long name.
        cut = {name[: _LONGEST_FOLDER_NAME + 1] for name in names}
        alike = [f for f in folders if f.name[: _LONGEST_FOLDER_NAME + 1] in cut]
        found = alike if len(alike) == 1 else []
    return found


def folder_name(directory: str) -> str:
    name = _dashed(directory)
    if len(name) <= _LONGEST_FOLDER_NAME:
        return name
    digest = 0
    for unit in _utf16_units(directory):
        digest = (digest * 31 + unit) % 2**32
    digest, suffix = min(digest, 2**32 - digest), ""
    while digest:
        digest, digit = divmod(digest, 36)
        suffix = _DIGITS[digit] + suffix
    return f"{name[:_LONGEST_FOLDER_NAME]}-{suffix or 0}"


def _utf16_units(text: str) -> list[int]:
    data = text.encode("utf-16-le", "surrogatepass")
    return [low | high << 8 for low, high in zip(data[::2], data[1::2], strict=True)]


def _dashed(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, _utf16_units(text))))


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise FileAccessError(
            f"Could not list {folder}: {error.strerror}.",
            remedy="Name a readable projects folder with --root.",
        ) from error


def _sessions_in(folders: list[Path]) -> list[Path]:
    dated = []
    for folder in folders:
        with suppress(FileAccessError):  # One unreadable project must not hide the others.
            for path in _entries(folder):
                if path.suffix == ".jsonl" and not _NOT_A_SESSION.fullmatch(path.name):
                    with suppress(OSError):
                        if stat.S_ISREG((status := path.stat()).st_mode):
                            dated.append((-status.st_mtime_ns, path))
    return [path for _, path in sorted(dated)]
