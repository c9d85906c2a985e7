"""An agent that forks its own session does so in a tool call, on which the fork would end.

The client would show that as "Interrupted", and the agent would try the fork again.
"""

import uuid
from dataclasses import replace

from ..claude.topology import Conversation
from ..claude.topology.finding_kinds import CALL_OPEN
from ..claude.transcript.parsing import Json
from ..claude.transcript.record_types import SYNTHETIC_MODEL
from ..claude.transcript.spans import Edit
from ..plan import Plan, Step

_RESULT = "[This session is a fork, made while this call ran. The original has its result.]"
_REPLY = "This is the smaller fork of the session. It is complete, and work can go on here."
_CONTEXT = ("isSidechain", "timestamp", "userType", "entrypoint", "cwd", "sessionId", "version")
_NO_USAGE = {"input_tokens": 0, "output_tokens": 0}


def closing_records(fork: Conversation) -> list[Json]:
    """A result for each open call, and the end of the turn."""
    if not fork.leaf or all(finding.code != CALL_OPEN.code for finding in fork.findings):
        return []
    response = next(record.response for record in reversed(fork.records) if record.calls)
    answered = {call for record in fork.records for call in record.results}
    calls = (call for r in fork.records if r.response == response for call in r.calls)
    results = [
        {"type": "tool_result", "tool_use_id": call, "content": _RESULT}
        # Any other result of a question is the user's answer.
        | ({"is_error": True} if call in fork.transcript.questions else {})
        for call in calls
        if call not in answered
    ]
    leaf = fork.transcript.body(fork.leaf)
    context = {name: leaf[name] for name in _CONTEXT if name in leaf}
    first, second = (
        str(uuid.UUID(int=uuid.uuid5(uuid.NAMESPACE_OID, f"{fork.leaf.uuid}/{n}").int, version=4))
        for n in range(2)
    )
    reply = {
        "id": second,
        "type": "message",
        "role": "assistant",
        "model": SYNTHETIC_MODEL,
        "content": [{"type": "text", "text": _REPLY}],
        "stop_reason": "end_turn",
        "usage": _NO_USAGE,
    }
    answer = {"role": "user", "content": results}
    return [
        {"parentUuid": fork.leaf.uuid, "type": "user", "uuid": first, "message": answer, **context},
        {"parentUuid": first, "type": "assistant", "uuid": second, "message": reply, **context},
    ]


def closed(plan: Plan, closing: list[Json]) -> Plan:
    """The plan of a trim or a compression, which ends with its pointer, and still will."""
    *steps, pointer = plan.steps
    leaf = Edit(("leafUuid",), closing[-1]["uuid"])
    edits = [*(edit for edit in pointer.edits if edit.path != leaf.path), leaf]
    return replace(
        plan,
        steps=[*steps, *map(Step.insert, closing), pointer._replace(edits=edits)],
        loads=plan.loads and [*plan.loads, *(record["uuid"] for record in closing)],
    )
