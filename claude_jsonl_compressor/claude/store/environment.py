"""Knows the folders that we use, and what may be written inside the client's."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

from .errors import InsideConfigFolder, NotALiveSession

_APP = "claude-jsonl-compressor"


@dataclass(frozen=True, slots=True, kw_only=True)
class Environment:
    config_dir: Path
    projects_dir: Path
    state_dir: Path
    cache_dir: Path
    cwd: Path
    home: Path
    own_session: str | None = None  # Its id, where Claude Code started us.

    @classmethod
    def current(cls, root: Path | None = None) -> Self:
        """Read the environment, with `root` as the projects folder if given. Nothing is created."""
        home = Path.home()
        try:
            cwd = Path.cwd()
        except FileNotFoundError:  # The shell sits in a deleted folder, such as an old worktree.
            cwd = Path(os.environ.get("PWD") or home)
        configured = os.environ.get("CLAUDE_CONFIG_DIR")
        config_dir = anchored(configured, cwd, home) if configured else home / ".claude"
        return cls(
            config_dir=config_dir,
            projects_dir=anchored(root, cwd, home) if root else config_dir / "projects",
            state_dir=platformdirs.user_state_path(_APP, appauthor=False),
            cache_dir=platformdirs.user_cache_path(_APP, appauthor=False),
            cwd=cwd,
            home=home,
            own_session=own_session(),
        )

    def absolute(self, path: str | Path) -> Path:
        return anchored(path, self.cwd, self.home)


def own_session() -> str | None:
    return os.environ.get("CLAUDE_CODE_SESSION_ID") or None


def anchored(path: str | Path, cwd: Path, home: Path) -> Path:
    """Make a path absolute. Expand `~` too, which no shell has done for a tool call."""
    path = Path(path)
    return home.joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else cwd / path


def real(path: Path) -> Path:
    """Follow symlinks. Unlike `Path.resolve`, this never raises for a loop."""
    return Path(os.path.realpath(path))


def spellings(path: Path) -> list[Path]:
    """The path as given, with its folder's symlinks followed, and with all of them followed."""
    return list(
        dict.fromkeys([Path(os.path.normpath(path)), real(path.parent) / path.name, real(path)])
    )


def config_folders(session: Path, env: Environment) -> list[Path]:
    """The config folder that a session lies in, if any, and then the configured one."""
    around = [
        folder.parent
        for path in spellings(env.absolute(session))
        for folder in path.parents
        if folder.name == "projects"
    ]
    return list(dict.fromkeys([*around, env.config_dir]))


# What may be written inside the client's folders, and what may not.

# Beside `projects`, any one of these marks a config folder whatever its name.
_CONFIG_MARKS = (".claude.json", "file-history", "shell-snapshots", "session-env", "statsig")


def require_live_session(path: Path, env: Environment) -> None:
    """Refuse anything but an existing regular `.jsonl` file under a projects folder."""
    path = env.absolute(path)
    if not os.path.isfile(path):  # noqa: PTH113
        raise _not_live(f"{path} is not an existing regular file.")
    require_session_place(path, env)


def require_session_place(path: Path, env: Environment) -> None:
    """Refuse a path that is no place for a live session. The file need not exist."""
    if path.suffix != ".jsonl":
        raise _not_live(f"{path} is not a .jsonl file.")
    if not any(_is_under_projects(form, env) for form in spellings(path)):
        raise _not_live(f"{path} is not under a projects folder such as {env.projects_dir}.")


def require_outside_config(path: Path, env: Environment) -> None:
    """Refuse a path in a Claude config folder. No folder is listed and no file is read."""
    known = {env.config_dir, env.home / ".claude", env.config_dir / "projects"}
    known |= set(map(real, known))
    for form in spellings(env.absolute(path)):
        for folder in (form, *form.parents):
            if folder in known or _is_config(form, folder, env):
                raise InsideConfigFolder(
                    f"{path} is inside the Claude config folder {folder}, "
                    "where the client could mistake it for its own file or delete it.",
                    remedy="Choose a path outside that folder.",
                )


def _not_live(cause: str) -> NotALiveSession:
    return NotALiveSession(
        cause, remedy="Write a new file with --output, or name the projects folder with --root."
    )


def _is_under_projects(path: Path, env: Environment) -> bool:
    roots = {env.projects_dir, real(env.projects_dir)}
    return any(
        folder in roots or (folder.name == "projects" and _is_config(path, folder.parent, env))
        for folder in path.parents
    )


def _is_config(path: Path, folder: Path, env: Environment) -> bool:
    """Whether `folder`, on the way to `path`, is a config folder by its name or its shape."""
    if folder.name.lower() == ".claude":
        # A repository's .claude/worktrees holds ordinary checkouts.
        return not path.is_relative_to(folder / "worktrees")
    if not os.path.isdir(folder / "projects"):  # noqa: PTH112
        return False
    if folder in (env.home, real(env.home)):
        return False  # A home has .claude.json, and often a projects folder of its own.
    marks = [mark for mark in _CONFIG_MARKS if os.path.lexists(folder / mark)]
    if marks == [".claude.json"] and os.path.lexists(folder / ".claude"):
        return False  # Somebody else's home.
    return bool(marks) or folder.name.lower().startswith(".claude") or _has_registry(folder)


def _has_registry(folder: Path) -> bool:
    # Each name alone is common enough in other trees.
    companions = ("settings.json", "history.jsonl")
    return os.path.lexists(folder / "sessions") and any(
        os.path.lexists(folder / name) for name in companions
    )
