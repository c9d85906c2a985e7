"""Narrowing recall to a speaker, a tool, failures or a file."""

import re
from dataclasses import dataclass
from typing import get_args

from ..claude.transcript.decoded import ToolInput
from ..claude.transcript.record_types import SHELL_TOOLS
from ..claude.transcript.speech import Speaker
from ..options import require
from .corpus import Corpus
from .query import folded

SPEAKERS: tuple[str, ...] = get_args(Speaker)
_SHELL_WORD = re.compile(r"""[^\s"'`;&|<>()=,]+""")
_QUOTED = re.compile(r""""([^"\n]+)"|'([^'\n]+)'""")


@dataclass(frozen=True, slots=True)
class Filters:
    """A record must pass all that are given. A call and its result pass together."""

    speaker: str | None = None
    tool: str | None = None
    errors: bool = False
    file: str | None = None

    def __post_init__(self) -> None:
        known = self.speaker is None or self.speaker in SPEAKERS
        require(known, f"--speaker must be one of: {', '.join(SPEAKERS)}.")
        require(self.tool is None or bool(self.tool.strip()), "--tool needs a name, such as Bash.")
        require(self.file is None or bool(_names(self.file)), "--file needs a file's name or path.")

    def __bool__(self) -> bool:
        return any((self.speaker, self.tool, self.errors, self.file))

    def select(self, corpus: Corpus) -> list[int] | range:
        everything = range(len(corpus.records))
        return [at for at in everything if self._passes(corpus, at)] if self else everything

    def listing(self, corpus: Corpus) -> list[int]:
        """Each call once, since its result is shown with it; for errors, each result."""
        chosen = dict.fromkeys(self.select(corpus))

        def is_shown_with_another(at: int) -> bool:
            second = not corpus.failed(at) if self.errors else corpus.records[at].results
            return bool(second) and any(other in chosen for other in corpus.partners(at))

        return [at for at in chosen if not is_shown_with_another(at) and _has_text(corpus, at)]

    def _passes(self, corpus: Corpus, at: int) -> bool:
        if self.speaker and corpus.speaker(at) != self.speaker:
            return False
        if self.tool and not any(_is_tool(tool, self.tool) for tool in corpus.tools(at)):
            return False
        if not (self.errors or self.file):
            return True
        together = [at, *corpus.partners(at)]
        if self.errors and not any(map(corpus.failed, together)):
            return False
        return not self.file or any(_touches(corpus, other, self.file) for other in together)


def _has_text(corpus: Corpus, at: int) -> bool:
    return bool(corpus.records[at].results or corpus.text(at).strip())


def _is_tool(name: str, asked: str) -> bool:
    """An MCP tool goes by its last name too."""
    return asked.strip().lower() in (name.lower(), name.lower().rpartition("__")[2])


def _touches(corpus: Corpus, at: int, file: str) -> bool:
    record = corpus.records[at]
    if not record.calls and record.type != "attachment":
        return False
    content = corpus.content(at)
    paths = [content.attached_file]
    for call, tool in zip(record.calls, record.tools, strict=True):
        paths += _paths_in(content.tool_input(call), tool)
    wanted = _names(file)
    return any(_same_file(_names(path), wanted) for path in paths if wanted[-1] in folded(path))


def _paths_in(arguments: ToolInput, tool: str) -> list[str]:
    if tool not in SHELL_TOOLS:
        return arguments.paths
    command = arguments.command
    return [*_SHELL_WORD.findall(command), *map("".join, _QUOTED.findall(command))]


def _names(path: str) -> list[str]:
    return [n for n in re.split(r"[/\\]", folded(path.strip())) if n not in ("", ".", "..", "~")]


def _same_file(one: list[str], other: list[str]) -> bool:
    """Either may be relative, so the shorter must be the end of the longer."""
    shared = min(len(one), len(other))
    return shared > 0 and one[-shared:] == other[-shared:]
