"""The other transcripts that a history reaches: its subagents', and those of picked-up sessions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import CompressorError
from ..text import one_line
from .history import History
from .pickups import EarlierSessionGone, earlier_sessions, open_earlier
from .subagents import open_subagent, subagents_of


class Link(NamedTuple):
    name: str  # It stands before the transcript's anchors.
    about: str  # Whose transcript it is, for the reader.
    history: History


@dataclass
class Links:
    """Opens the transcripts one after another, since there may be hundreds."""

    history: History
    has_sessions: bool = True  # Otherwise only subagents are reached.
    # By name, why a transcript could not be read.
    unread: dict[str, str] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Link]:
        seen: set[str] = set()
        yield from self._subagents(self.history, seen)
        for earlier in earlier_sessions(self.history) if self.has_sessions else []:
            opening = open_earlier(earlier, self.history)
            for link in self._opened(earlier.name, "picked-up session", opening):
                yield link
                yield from self._subagents(link.history, seen)

    def _subagents(self, parent: History, seen: set[str]) -> Iterator[Link]:
        for subagent in subagents_of(parent):
            if subagent.id not in seen:
                seen.add(subagent.id)
                about = f"subagent: {subagent.description}" if subagent.description else "subagent"
                for link in self._opened(subagent.name, about, open_subagent(subagent, parent)):
                    yield link
                    yield from self._subagents(link.history, seen)

    def _opened(
        self, name: str, about: str, opening: AbstractContextManager[History]
    ) -> Iterator[Link]:
        """Yield the link, or nothing where its file cannot be read."""
        with ExitStack() as files:
            try:
                history = files.enter_context(opening)
            except EarlierSessionGone as error:
                self.unread[name] = error.cause
            except (CompressorError, OSError) as error:
                why = one_line(
                    error.cause if isinstance(error, CompressorError) else str(error), 300
                )
                self.unread[name] = f"The transcript {name} ({about}) could not be read. {why}"
            else:
                yield Link(name, about, history)
