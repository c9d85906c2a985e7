"""Every folder that we use, and the session that we run in, read from the environment once."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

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
        """`root` stands in for the projects folder. Nothing is created."""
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
            own_session=os.environ.get("CLAUDE_CODE_SESSION_ID") or None,
        )

    def absolute(self, path: str | Path) -> Path:
        return anchored(path, self.cwd, self.home)


def anchored(path: str | Path, cwd: Path, home: Path) -> Path:
    """Also expands `~`, which no shell has done for a tool call or a quoted argument."""
    path = Path(path)
    return home.joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else cwd / path


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, never raises for a symlink loop."""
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
