"""The result of loading a session."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from operator import attrgetter

from ...findings import Finding
from ...text import one_line
from ..transcript import Record, Transcript
from ..transcript.parsing import as_text
from .graph import Graph
from .pointer import Pointer

_LEAVES_SHOWN = 5


class Mode(StrEnum):
    ACTIVE_CHAIN = "active-chain"
    MANUAL_OVERRIDE = "active-chain-manual-override"
    PHYSICAL_TAIL = "physical-tail-compatibility"


@dataclass(frozen=True, slots=True)
class Leaf:
    uuid: str
    line: int
    timestamp: str

    def __str__(self) -> str:
        return one_line(f"{self.uuid} (line {self.line}, {self.timestamp})", 120)


@dataclass(frozen=True, eq=False)
class Conversation:
    graph: Graph
    records: list[Record]  # What the client loads, in its order.
    leaf: Record | None
    pointer: Pointer | None
    mode: Mode
    findings: list[Finding]

    @property
    def transcript(self) -> Transcript:
        return self.graph.transcript

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @cached_property
    def tokens(self) -> int:
        return sum(map(attrgetter("tokens"), self.records))

    @cached_property
    def session_id(self) -> str:
        return newest_session(self.records) or self.transcript.records[0].session

    def candidate_leaves(self) -> list[Leaf]:
        """The newest branch ends, and the one that the pointer names."""
        leaves = self.graph.leaves()[:_LEAVES_SHOWN]
        named = self.graph.nodes.get(self.pointer.leaf or "") if self.pointer else None
        if named and named not in leaves:
            leaves.append(named)
        body = self.transcript.body
        return [Leaf(r.uuid, r.line, as_text(body(r).get("timestamp"))) for r in leaves]


def newest_session(records: list[Record]) -> str:
    """In the order of writing, which is not always that of loading. Empty if none has an id."""
    named = filter(attrgetter("session"), records)
    newest = max(named, key=attrgetter("line"), default=None)
    return newest.session if newest else ""
