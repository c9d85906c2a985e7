"""The last gate: reads an output as the client would, and holds it to its operation's promise."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..claude.topology import Conversation
from ..claude.topology.finding_kinds import BROKEN_CHAIN, CALL_OPEN
from ..claude.transcript.boundary import LINEAGE_KEY
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role
from ..errors import CompressorError
from ..findings import Finding
from ..history.rounds import read_rounds
from ..plan import Fate, Plan, Step
from . import kinds
from .session import findings_of

_MEDIUM = re.compile(r"\[(?:image|document)\]")


@dataclass(frozen=True)
class Rewrite:
    source: Conversation
    output: Conversation
    # The output's lines that may differ from the source's in more than links and usage.
    changed: Container[int] | None = None  # None: any.

    def original(self, record: Record) -> Record | None:
        """Return the source's record for one of the output, or None for a new or a salvaged one."""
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
        """Return whether a person's words are whole and in order. A stub may stand for a medium."""
        said, kept = self.source.transcript.words(original), self.output.transcript.words(record)
        at = 0
        for piece in filter(None, map(str.strip, _MEDIUM.split(said))):
            if (at := kept.find(piece, at)) < 0:
                return False
            at += len(piece)
        return True


class Promise:
    """What an operation guarantees. It knows the user's options, and trusts no planner."""

    def faults(self, rewrite: Rewrite) -> Iterator[str]:
        """Yield each way in which the output breaks the promise, never with transcript text."""
        raise NotImplementedError

    def excuser(self, rewrite: Rewrite) -> Callable[[Finding], bool]:
        """Return a test for findings whose damage was in the source, unseen by the client."""
        return lambda _: False


# Any edit to earlier history makes kept thinking stale; the report says so.
_EXPECTED_OF_A_REWRITE = frozenset({kinds.THINKING_STALE.code})
_BOOKKEEPING = {("parentUuid",), ("message", "usage"), (LINEAGE_KEY,)}


class OutputRejected(CompressorError):
    """The planned output failed our own check, so nothing was written."""

    code = "output-rejected"


def check_output(
    plan: Plan, source: Conversation, output: Conversation, promise: Promise
) -> list[Finding]:
    """Return the output's findings, or raise if it breaks the plan or the promise."""
    _reject(list(_against_plan(plan, output)))
    changed = {
        line
        for line, step in enumerate(plan.steps, 1)
        if step.data is not None or any(edit.path not in _BOOKKEEPING for edit in step.edits)
    }
    return require_kept(promise, Rewrite(source, output, changed))


def require_kept(promise: Promise, rewrite: Rewrite) -> list[Finding]:
    """Run the part of the check that needs no plan, and return the output's findings."""
    findings = findings_of(rewrite.output)
    _reject([*promise.faults(rewrite), *_new_findings(promise, rewrite, findings)])
    return findings


def _reject(faults: list[str]) -> None:
    if faults:
        raise OutputRejected(
            f"The output failed its check: {'; '.join(faults[:5])}.",
            remedy="Run `validate` on the session. If it finds no error, this is a bug of ours.",
            faults=faults[:100],
        )


def _against_plan(plan: Plan, output: Conversation) -> Iterator[str]:
    written = output.transcript
    copied, written_fates = [False] * len(plan.source.records), (Fate.KEPT, Fate.EDITED)
    for step in plan.steps:
        if step.source:
            copied[step.source.line - 1] = True
    if copied != [fate in written_fates for fate in plan.fates]:
        yield "the fates do not match the lines written"
    if len(written.records) != len(plan.steps):
        yield f"it has {len(written.records)} lines, not {len(plan.steps)}"
        return
    for step, record in zip(plan.steps, written.records, strict=True):
        if step.source and step.data is None:
            if (record.role, record.uuid) != (step.source.role, step.source.uuid):
                yield f"source line {step.source.line} became another record"
            elif not plan.edits_of(step) and not _same(written, record, plan.source, step.source):
                yield f"source line {step.source.line} was not copied exactly"
            elif _only_relinks(step) and _content_of(record) != _content_of(step.source):
                yield f"source line {step.source.line} changed beyond its links"
    if plan.loads is not None and plan.loads != [record.uuid for record in output.records]:
        yield "the client would not load the planned records in their order"


def _only_relinks(step: Step) -> bool:
    return all(edit.path == ("parentUuid",) for edit in step.edits)


def _content_of(record: Record) -> tuple[object, ...]:
    """Return what the index knows of a record's content, without its place and links."""
    return record[Record._fields.index("subtype") :]


def _same(ours: Transcript, copy: Record, theirs: Transcript, original: Record) -> bool:
    """Return whether two lines are the same, but for the line end or a BOM."""
    whole = ours.whole_line(copy) == theirs.whole_line(original)
    return whole or ours.raw(copy) == theirs.raw(original)


def _new_findings(promise: Promise, rewrite: Rewrite, findings: list[Finding]) -> Iterator[str]:
    """Yield the faults that the source lacked. An old one does not excuse a second like it."""
    faults = [
        finding
        for finding in findings
        if finding.severity != "note" and finding.code not in _EXPECTED_OF_A_REWRITE
    ]
    if not faults:
        return
    known = Counter(map(_kind, findings_of(rewrite.source)))
    was_there = promise.excuser(rewrite)
    for finding in faults:
        known[_kind(finding)] -= 1
        if known[_kind(finding)] < 0 and not was_there(finding):
            yield f"{finding.code} at output line {finding.line}"


def _kind(finding: Finding) -> str:
    return "broken-chain" if finding.code in BROKEN_CHAIN else finding.code


# What the end of an agent's fork of its own session may add to an output that has passed.


class ClosingPromise(Promise):
    """What may be added to an output that has passed, which is the source here."""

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
