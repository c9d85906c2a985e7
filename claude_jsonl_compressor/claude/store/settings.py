"""The project that a session belongs to, and the client's settings there."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..transcript.parsing import Json, as_object, as_text
from ..transcript.reader import Transcript
from .environment import Environment, real
from .head_and_tail import read_ends, read_object
from .projects import folder_name

_WORKTREES = (".claude", "worktrees")


@dataclass(frozen=True, slots=True)
class Settings:
    members: Json
    variables: dict[str, str]  # The environment, under each file's `env`.

    @classmethod
    def of(cls, *layers: Json) -> Self:
        """Merge layers of settings, of which a later one wins."""
        variables = dict(os.environ)
        for layer in layers:
            variables |= {name: str(value) for name, value in as_object(layer.get("env")).items()}
        return cls({name: value for layer in layers for name, value in layer.items()}, variables)

    @property
    def model(self) -> str:
        return self.variables.get("ANTHROPIC_MODEL") or as_text(self.members.get("model"))

    @property
    def auto_compact_enabled(self) -> bool:
        return self.members.get("autoCompactEnabled") is not False

    @property
    def auto_compact_window(self) -> int:
        """The tokens that `autoCompactWindow` gives, or 0."""
        window = self.members.get("autoCompactWindow")
        return window if type(window) is int else 0

    def is_on(self, variable: str) -> bool:
        return self.variables.get(variable, "").strip().lower() in ("1", "true", "yes", "on")


def read_settings(project: Path | None, env: Environment) -> Settings:
    """Read the user's and the project's settings. An organization's managed ones are not read."""
    files = [env.config_dir / "settings.json"]
    if project:
        files += [project / ".claude" / name for name in ("settings.json", "settings.local.json")]
        files.append(_main_checkout(project) / ".claude" / "settings.local.json")
    return Settings.of(global_config(env), *map(read_object, files))


def global_config(env: Environment) -> Json:
    """Read the client's global config, which is the older home of a few settings."""
    moved = os.environ.get("CLAUDE_CONFIG_DIR") or env.config_dir != env.home / ".claude"
    stored = read_object((env.config_dir if moved else env.home) / ".claude.json")
    return {name: stored[name] for name in ("env", "autoCompactEnabled") if name in stored}


def started_in(session: Path, records: list[Json], *guesses: Path) -> Path | None:
    """A record's folder follows the shell's `cd`; the one that the file is kept under does not."""
    named = dict.fromkeys(as_text(record.get("cwd")) for record in records)
    visited = [Path(name) for name in named if name and "\0" not in name]
    around = (folder for start in [*visited, *guesses] for folder in (start, *start.parents))
    homes = {session.parent.name, real(session).parent.name}
    matching = (folder for folder in around if folder_name(str(folder)) in homes)
    return next(matching, visited[0] if visited else None)


def directory_of(session: Path, transcript: Transcript) -> Path | None:
    """Return the folder that an indexed session was started in, which may be gone."""
    linked = [record for record in transcript.records if record.uuid]
    return started_in(session, [transcript.body(record) for record in linked[:1] + linked[-1:]])


def project_of(session: Path, env: Environment) -> Path | None:
    """The folder in which the user runs the client for this session, if it is still there."""
    ends = read_ends(session)
    folder = started_in(session, ends.head + ends.tail, env.cwd)
    if folder is None or not folder.is_absolute():
        return None
    # The client writes real paths. Any other could lead wherever the file's author liked.
    if real(folder) != folder and folder_name(str(folder)) != session.parent.name:
        return None
    if not os.path.isdir(folder) and folder.parts[-3:-1] == _WORKTREES:  # noqa: PTH112
        folder = folder.parents[2]
    return folder if os.path.isdir(folder) else None  # noqa: PTH112


def _main_checkout(project: Path) -> Path:
    """A repository's subfolders and worktrees share its local settings."""
    with suppress(OSError, ValueError):
        for folder in (project, *project.parents):
            if (git := folder / ".git").is_dir():
                return folder
            if git.is_file():
                linked = folder / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
                in_worktree = linked.parts[-3:-1] == (".git", "worktrees")
                return linked.parents[2] if in_worktree else folder
    return project
