"""The last gate: read the rendered bytes as the client would, and hold them against the plan."""

from collections import Counter
from collections.abc import Iterator

from ..errors import CompressorError
from ..findings import Finding
from ..plan import Fate, Plan
from ..topology import Conversation
from ..topology.finding_kinds import BROKEN_CHAIN
from . import kinds
from .session import findings_of

# Any edit to earlier history makes kept thinking stale; the report says so.
_EXPECTED_OF_A_REWRITE = frozenset({kinds.THINKING_STALE.code})


class OutputRejected(CompressorError):
    """The planned output failed our own check, so nothing was written."""

    code = "output-rejected"


def check_output(plan: Plan, source: Conversation, output: Conversation) -> None:
    faults = [*_against_plan(plan, output), *_new_findings(plan, source, output)]
    if faults:
        raise OutputRejected(
            f"The output failed its check: {'; '.join(faults[:5])}.",
            remedy="Run `validate` on the session. If it finds no error, this is a bug of ours.",
            faults=faults[:100],
        )


def _against_plan(plan: Plan, output: Conversation) -> Iterator[str]:
    written = output.transcript
    copied = {step.source.line for step in plan.steps if step.source}
    staying = {n for n, fate in enumerate(plan.fates, 1) if fate in (Fate.KEPT, Fate.EDITED)}
    if len(plan.fates) != len(plan.source.records) or copied != staying:
        yield "the fates do not match the lines written"
    if len(written.records) != len(plan.steps):
        yield f"it has {len(written.records)} lines, not {len(plan.steps)}"
        return
    for step, record in zip(plan.steps, written.records, strict=True):
        if step.source and step.data is None:
            if (record.role, record.uuid) != (step.source.role, step.source.uuid):
                yield f"source line {step.source.line} became another record"
            elif not plan.edits_of(step) and written.raw(record) != plan.source.raw(step.source):
                yield f"source line {step.source.line} was not copied exactly"
    if plan.loads is not None and plan.loads != [record.uuid for record in output.records]:
        yield "the client would not load the planned records in their order"


def _new_findings(plan: Plan, source: Conversation, output: Conversation) -> Iterator[str]:
    """By count: one old fault does not excuse a second of its kind."""
    faults = [
        finding
        for finding in findings_of(output)
        if finding.severity != "note" and finding.code not in _EXPECTED_OF_A_REWRITE
    ]
    if not faults:
        return
    known = Counter(map(_kind, findings_of(source))) | Counter(map(_kind, plan.uncovered))
    for finding in faults:
        known[_kind(finding)] -= 1
        if known[_kind(finding)] < 0:
            yield f"{finding.code} at output line {finding.line}"


def _kind(finding: Finding) -> str:
    return "broken-chain" if finding.code in BROKEN_CHAIN else finding.code
