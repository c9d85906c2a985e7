"""What makes a planned output a session of its own: its id, its title, and an ended turn."""

import re
from dataclasses import replace
from pathlib import Path

from ..claude.topology import Conversation
from ..claude.topology.finding_kinds import CALL_OPEN
from ..claude.transcript.record_types import Role
from ..claude.transcript.side_records import (
    TITLE_TYPE,
    may_be_title,
    title_edit,
    title_line,
    with_leaf,
)
from ..claude.transcript.writing import NewRecord, end_of_turn
from ..history.titles import title_of
from ..plan import Fate, Plan, Step
from ..text import one_line

_DONE = {
    "compress": "compressed",
    "trim": "trimmed",
    "repair": "repaired",
    "uncompact": "uncompacted",
}
_RESULT = "[This session is a fork, made while this call ran. The original has its result.]"
_REPLY = "This is the smaller fork of the session. It is complete, and work can go on here."


def fork_title(source: Conversation, operation: str, session_id: str, original: Path) -> str:
    title = title_of(original, source) or source.session_id[:8]
    title = re.sub(rf" \((?:{'|'.join(_DONE.values())}) [0-9a-f]+\)$", "", title)
    return f"{one_line(title, 80)} ({_DONE[operation]} {session_id[:4]})"


def with_identity(plan: Plan, session_id: str | None, title: str | None = None) -> Plan:
    """Give the output another session id, and a title if there is one."""
    plan = replace(plan, session_id=session_id)
    if title is None:
        return plan
    steps, fates = list(plan.steps), list(plan.fates)
    for index in reversed(range(len(steps))):
        source = steps[index].source
        if source and source.type == TITLE_TYPE and not plan.keeps_line_ends:
            steps[index] = Step(source, [title_edit(title)])
            fates[source.line - 1] = Fate.EDITED
            break
    else:
        # Before the last line: a pointer stays last, and a torn line stays the torn last line.
        last = steps[-1].source
        stays_last = last is None or last.role in (Role.POINTER, Role.UNREADABLE)
        if may_be_title(steps[-1].data or b""):  # A repair's, which would win over ours.
            stays_last = False
        steps.insert(-1 if stays_last else len(steps), Step.insert(title_line(title, session_id)))
    return replace(plan, steps=steps, fates=fates)


def closing_records(fork: Conversation) -> list[NewRecord]:
    """Return a result for each open call of a fork, and a reply that ends the turn.

    An agent that forks its own session does so in a tool call, on which the fork would end. The
    client would show that as "Interrupted", and the agent would try the fork again.
    """
    if not fork.leaf or all(finding.code != CALL_OPEN.code for finding in fork.findings):
        return []
    response = next(record.response for record in reversed(fork.records) if record.calls)
    answered = {call for record in fork.records for call in record.results}
    calls = (call for r in fork.records if r.response == response for call in r.calls)
    open_calls = [call for call in calls if call not in answered]
    return end_of_turn(fork.transcript, fork.leaf, open_calls, result=_RESULT, reply=_REPLY)


def closed(plan: Plan, closing: list[NewRecord]) -> Plan:
    """Add the closing records to a trim or a compression, before the pointer that ends it."""
    *steps, pointer = plan.steps
    pointer = pointer._replace(edits=with_leaf(pointer.edits, closing[-1].uuid))
    return replace(
        plan,
        steps=[*steps, *(Step.insert(record.data) for record in closing), pointer],
        loads=plan.loads and [*plan.loads, *(record.uuid for record in closing)],
    )
