"""What a rule is given, and what it gives back."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from ..checks import findings_of
from ..checks.rejection import Rejection, last_rejection
from ..checks.stuck import stuck_findings
from ..checks.suspects import SUSPECT_BLOCK, suspect_records
from ..claude.topology import Conversation
from ..claude.transcript import Record, Transcript
from ..claude.transcript.content import blocks
from ..claude.transcript.spans import DELETE, Edit
from ..findings import Finding

if TYPE_CHECKING:
    from .rules import Repairs


class Scope(StrEnum):
    LIVE = "live"
    ALL = "all"


@dataclass(frozen=True, slots=True)
class Job:
    conversation: Conversation
    options: "Repairs"
    stale: set[str] = field(default_factory=set)  # Records whose thinking a rule has made stale.
    left: list[Finding] = field(default_factory=list)  # What a rule saw and would not touch.
    rejection: Rejection | None = None  # The API error that the source ends in.
    suspects: Container[str] = ()  # Records whose media that error may be about.

    @classmethod
    def of(cls, source: Conversation, options: "Repairs") -> "Job":
        rejection = last_rejection(source)
        suspects: set[str] = set()
        # Only where no fault explains the error, or sound images would go with a broken one.
        if rejection and SUSPECT_BLOCK.rule in options.rules:
            guesses = stuck_findings(source, findings_of(source))[1:]
            if any(guess.rule == SUSPECT_BLOCK.rule for guess in guesses):
                suspects = {record.uuid for record in suspect_records(rejection)}
        return cls(source, options, rejection=rejection, suspects=suspects)

    @property
    def transcript(self) -> Transcript:
        return self.conversation.transcript

    @property
    def records(self) -> list[Record]:
        """Those in scope. Of a repeated uuid only the last copy; the others follow its edits."""
        if self.options.scope is Scope.LIVE:
            return self.conversation.records
        nodes = self.conversation.graph.nodes
        return [r for r in self.transcript.records if not r.uuid or nodes[r.uuid] is r]

    def flagged(self, flags: int) -> list[Record]:
        return self.transcript.among(self.records, flags)


@dataclass(frozen=True, slots=True)
class Change:
    """What becomes of one line. Without a record, `lines` are added at the end of the file."""

    record: Record | None
    mends: Sequence[str] = ()  # For each match, the code of the damage.
    edits: Sequence[Edit] = ()
    lines: Sequence[bytes] | None = None  # In place of the line; none at all drops it.
    bypassed: bool = False  # Whatever links to the record must go around it.
    stales: bool = True  # What is sent changes here, so later thinking is stale.
    joins: Sequence[Record] = ()  # Records that become live, by design.


def without_blocks(
    transcript: Transcript, record: Record, doomed: dict[int, str], *, stales: bool = True
) -> Change:
    """`doomed` gives the damage at each position. A record that would be empty goes whole."""
    mends = list(doomed.values())
    if len(doomed) == len(blocks(transcript.body(record))):
        return Change(record, mends, lines=(), bypassed=True, stales=stales)
    edits = [Edit(("message", "content", position), DELETE) for position in doomed]
    return Change(record, mends, edits, stales=stales)
