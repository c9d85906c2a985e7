"""The last gate: read the rendered bytes as the client would, and trust no planner."""

from collections import Counter
from collections.abc import Iterator

from ..claude.topology import Conversation
from ..claude.topology.finding_kinds import BROKEN_CHAIN
from ..claude.transcript import Record, Transcript
from ..claude.transcript.boundary import LINEAGE_KEY
from ..errors import CompressorError
from ..findings import Finding
from ..plan import Fate, Plan, Step
from . import kinds
from .promise import Promise, Rewrite
from .session import findings_of

# Any edit to earlier history makes kept thinking stale; the report says so.
_EXPECTED_OF_A_REWRITE = frozenset({kinds.THINKING_STALE.code})
_BOOKKEEPING = {("parentUuid",), ("message", "usage"), (LINEAGE_KEY,)}


class OutputRejected(CompressorError):
    """The planned output failed our own check, so nothing was written."""

    code = "output-rejected"


def check_output(
    plan: Plan, source: Conversation, output: Conversation, promise: Promise
) -> list[Finding]:
    """Returns the output's findings."""
    _reject(list(_against_plan(plan, output)))
    changed = {
        line
        for line, step in enumerate(plan.steps, 1)
        if step.data is not None or any(edit.path not in _BOOKKEEPING for edit in step.edits)
    }
    return require_kept(promise, Rewrite(source, output, changed))


def require_kept(promise: Promise, rewrite: Rewrite) -> list[Finding]:
    """The part of the check that needs no plan."""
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
    copied, kept, edited = [False] * len(plan.source.records), Fate.KEPT, Fate.EDITED
    for step in plan.steps:
        if step.source:
            copied[step.source.line - 1] = True
    if copied != [fate is kept or fate is edited for fate in plan.fates]:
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
    """As far as the index knows it."""
    return record[Record._fields.index("subtype") :]


def _same(ours: Transcript, copy: Record, theirs: Transcript, original: Record) -> bool:
    """But for the line end, or a BOM."""
    whole = ours.whole_line(copy) == theirs.whole_line(original)
    return whole or ours.raw(copy) == theirs.raw(original)


def _new_findings(promise: Promise, rewrite: Rewrite, findings: list[Finding]) -> Iterator[str]:
    """By count: one old fault does not excuse a second of its kind."""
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
