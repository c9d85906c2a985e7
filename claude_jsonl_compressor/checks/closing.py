"""What the end of an agent's fork of its own session may add to an output that has passed."""

from collections.abc import Iterator

from ..claude.topology.finding_kinds import CALL_OPEN
from ..claude.transcript import Flag, Role
from .promise import Promise, Rewrite


class ClosingPromise(Promise):
    """The source is that output."""

    def faults(self, rewrite: Rewrite) -> Iterator[str]:
        before, output = rewrite.source.records, rewrite.output
        kept, added = output.records[: len(before)], output.records[len(before) :]
        if [record.uuid for record in kept] != [record.uuid for record in before]:
            yield "ending the turn changed the conversation"
        if any(record.flags & Flag.PERSON for record in added):
            yield "our closing note counts as the user's words"
        if any(finding.code == CALL_OPEN.code for finding in output.findings):
            yield "a tool call is still open"
        last = output.transcript.records[-1]
        named = last.role is Role.POINTER and output.transcript.body(last).get("leafUuid")
        if not added or named != added[-1].uuid:
            yield "it does not end with a pointer to the closing reply"
