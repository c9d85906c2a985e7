"""What an output is held against: its source, and the promise of its operation."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..claude.topology import Conversation
from ..claude.transcript import Record
from ..findings import Finding
from ..history.rounds import read_rounds

_MEDIUM = re.compile(r"\[(?:image|document)\]")


@dataclass(frozen=True)
class Rewrite:
    source: Conversation
    output: Conversation
    # The output's lines that may differ from the source's in more than links and usage.
    changed: Container[int] | None = None  # None: any.

    def original(self, record: Record) -> Record | None:
        """The source's record for one of the output. None for a new or a salvaged one."""
        nodes = self.source.graph.nodes
        return nodes.get(record.uuid) or nodes.get(record.copy_of)

    def may_differ(self, record: Record) -> bool:
        return self.changed is None or record.line in self.changed

    @cached_property
    def new_round(self) -> int | None:
        """The number under which the output records its source, if it does."""
        before, after = (read_rounds(c.transcript) for c in (self.source, self.output))
        if (
            after
            and after[:-1] == before
            and after[-1].source == self.source.transcript.fingerprint
        ):
            return after[-1].number
        return None

    def keeps_words(self, original: Record, record: Record) -> bool:
        """A person's, whole and in order. A stub may stand for a pasted image or document."""
        said, kept = self.source.transcript.words(original), self.output.transcript.words(record)
        at = 0
        for piece in filter(None, map(str.strip, _MEDIUM.split(said))):
            if (at := kept.find(piece, at)) < 0:
                return False
            at += len(piece)
        return True


class Promise:
    """Knows the options that the user gave, and nothing that a planner says."""

    def faults(self, rewrite: Rewrite) -> Iterator[str]:
        """Each way in which the output breaks the promise. None holds transcript text."""
        raise NotImplementedError

    def excuser(self, rewrite: Rewrite) -> Callable[[Finding], bool]:
        """Tells a finding whose damage was in the source all along, out of the client's sight."""
        return lambda _: False
