"""Finds the transcripts that the client keeps for subagents, in a folder beside their session."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..transcript.parsing import as_text
from ..transcript.record import Thread
from .head_and_tail import read_object

_FOLDER = "subagents"
_FILE = re.compile(r"agent-([\w-]+)\.jsonl")
# Old clients put them beside the sessions.
_OLD_FILE = re.compile(r"agent-[0-9a-f]{7,}\.jsonl")


class AgentFile(NamedTuple):
    id: str
    path: Path

    @property
    def call(self) -> str:
        """The id of the tool call that started the agent. Old clients do not note it."""
        return as_text(read_object(self.path.with_suffix(".meta.json")).get("toolUseId"))

    @property
    def workflow(self) -> str:
        """The name of the workflow's run that the agent belongs to, if any."""
        return self.path.parent.name if _FOLDER in self.path.parent.parts[-3:-1] else ""


def thread_of(path: Path) -> Thread:
    """Return whose conversation a file holds, to judge by its name and place."""
    is_in_place = _FILE.fullmatch(path.name) and _FOLDER in path.parts[-4:-1]
    return Thread.SUBAGENT if is_in_place or _OLD_FILE.fullmatch(path.name) else Thread.MAIN


def agents_folder(transcript: Path) -> Path:
    """Return the folder for the subagents of a session, or for those of one of its subagents."""
    around = (folder for folder in transcript.parents[:3] if folder.name == _FOLDER)
    return next(around, transcript.parent / transcript.name.partition(".jsonl")[0] / _FOLDER)


def place_in_folder(path: Path) -> Path:
    """Return where a subagent's file belongs in a session's folder. Old ones lie elsewhere."""
    folder = agents_folder(path)
    return Path(_FOLDER, path.relative_to(folder) if path.is_relative_to(folder) else path.name)


def agent_files(folders: Iterable[Path]) -> list[AgentFile]:
    paths = (path for folder in folders for path in sorted(folder.rglob("agent-*.jsonl")))
    return [AgentFile(name[1], path) for path in paths if (name := _FILE.fullmatch(path.name))]


def agent_files_in_project(project: Path, ids: set[str]) -> list[AgentFile]:
    """Look in every session's folder. A branch does not say which session started its agents."""
    paths = [*project.glob(f"*/{_FOLDER}/agent-*.jsonl"), *project.glob("agent-*.jsonl")]
    named = ((_FILE.fullmatch(path.name), path) for path in sorted(paths))
    return [AgentFile(name[1], path) for name, path in named if name and name[1] in ids]
