"""A throwaway home folder, laid out as Claude Code would have it."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def create(cls, path: Path) -> "Home":
        home = cls(path.resolve())
        for folder in (home.config, home.project, home.path / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        return home

    @property
    def config(self) -> Path:
        return self.path / ".claude"

    @property
    def project(self) -> Path:
        """The working directory that installed sessions belong to."""
        return self.path / "project"

    @property
    def sessions(self) -> Path:
        """The folder in which the client keeps the sessions of `project`."""
        return self.config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(self.project))

    @property
    def env(self) -> dict[str, str]:
        """The variables that send every per-user folder here."""
        folders = {
            "HOME": self.path,
            "USERPROFILE": self.path,
            "CLAUDE_CONFIG_DIR": self.config,
            "XDG_CACHE_HOME": self.path / ".cache",
            "XDG_CONFIG_HOME": self.path / ".config",
            "XDG_DATA_HOME": self.path / ".local" / "share",
            "XDG_STATE_HOME": self.path / ".local" / "state",
            "XDG_RUNTIME_DIR": self.path / "tmp",
            "LOCALAPPDATA": self.path / "AppData",
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": self.path / "AppData",
        }
        return {name: str(folder) for name, folder in folders.items()}

    def install(self, source: Path | bytes, session_id: str | None = None) -> Path:
        """Copy a session in as `<id>.jsonl`; the id defaults to the last that it mentions."""
        content = source if isinstance(source, bytes) else source.read_bytes()
        self.sessions.mkdir(parents=True, exist_ok=True)
        path = self.sessions / f"{session_id or last_session_id(content)}.jsonl"
        path.touch(mode=0o600)
        path.write_bytes(content)
        return path


def last_session_id(content: bytes) -> str:
    found = re.findall(rb'"sessionId": ?"([0-9a-f-]{36})"', content)
    return found[-1].decode() if found else str(uuid.uuid4())
