"""What a rule is given, a `Job`, and what it gives back, `Change`s."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from ..checks import findings_of
from ..checks.rejection import SUSPECT_BLOCK, Rejection, last_rejection, suspect_records
from ..checks.stuck import stuck_findings
from ..claude.topology import Conversation
from ..claude.transcript.content import blocks
from ..claude.transcript.parsing import Json, encode
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Record
from ..claude.transcript.record_types import Role
from ..claude.transcript.spans import DELETE, Edit
from ..findings import Finding
from .options import Repairs, Scope


@dataclass(frozen=True, slots=True)
class Job:
    """The session as repaired so far, and what the user asked for."""

    conversation: Conversation
    options: Repairs
    stale: set[str] = field(default_factory=set)  # Records whose thinking a rule has made stale.
    left: list[Finding] = field(default_factory=list)  # What a rule saw and would not touch.
    rejection: Rejection | None = None  # The API error that the source ends in.
    suspects: Container[str] = ()  # Records whose media that error may be about.

    @classmethod
    def of(cls, source: Conversation, options: Repairs) -> "Job":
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
        """The records in scope. Of a repeated uuid, earlier copies follow the last one's edits."""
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
    """Remove the blocks at the positions in `doomed`, or the record if none would be left.

    The values of `doomed` are the codes of the damage.
    """
    mends = list(doomed.values())
    if len(doomed) == len(blocks(transcript.body(record))):
        return Change(record, mends, lines=(), bypassed=True, stales=stales)
    edits = [Edit(("message", "content", position), DELETE) for position in doomed]
    return Change(record, mends, edits, stales=stales)


def relinked(record: Record, parent: str | None, *mends: str) -> Change:
    """Give the record another parent."""
    return Change(record, mends, [Edit(("parentUuid",), parent)])


def pointer_to(conversation: Conversation, leaf: Record, session: str, *, pinned: bool) -> Change:
    """Rewrite the last pointer, or add one. A pin holds only where no record follows it.

    `session` is the branch's id, not always the leaf's: a parallel result may be written after it.
    """
    pointer, newest = conversation.pointer, conversation.graph.newest
    members: Json = {"leafUuid": leaf.uuid}
    if pinned:
        members["explicit"] = True
    if session:
        members["sessionId"] = session
    if pointer is None or pointer.record.role is not Role.POINTER:
        return Change(None, lines=[encode({"type": "last-prompt", **members})])
    if pinned and newest and newest.line > pointer.record.line:
        return Change(None, lines=[encode({"type": "last-prompt", **members})])
    return Change(pointer.record, edits=[Edit((name,), value) for name, value in members.items()])
