"""The record by which `recall` finds a repair's source, where earlier anchors need it."""

from dataclasses import replace

from ..checks.rejection import MENDED_ERROR
from ..claude.topology import Conversation
from ..claude.transcript import Role
from ..claude.transcript.boundary import LINEAGE_KEY
from ..history.rounds import Round, lineage_json, next_round_number, read_rounds
from ..plan import Plan, Step

# A line of its own, so that no record changes for it.
ROUND_RECORD = "jsonl-compressor-round"


def with_round(
    plan: Plan, source: Conversation, source_path: str, session_id: str, mended_error: str
) -> Plan:
    """With `mended_error`, `validate` can tell that the API error at the end is from before."""
    transcript, leaf = source.transcript, source.leaf.uuid if source.leaf else ""
    earlier = read_rounds(transcript)
    number = next_round_number(earlier, transcript, source.records)
    current = Round(number, "repair", source_path, transcript.fingerprint, leaf, source.mode)
    session = {"sessionId": session_id} if session_id else {}
    body = {"type": ROUND_RECORD, **session, LINEAGE_KEY: lineage_json(current, earlier)}
    if mended_error:
        body[MENDED_ERROR] = mended_error
    steps, last = list(plan.steps), plan.steps[-1]
    # A pointer stays last, and a torn line stays the torn last line.
    stays_last = last.source is None or last.source.role is Role.POINTER
    is_torn = last.source is not None and last.source.role is Role.UNREADABLE and last.data is None
    steps.insert(len(steps) - (stays_last or is_torn), Step.insert(body))
    return replace(plan, steps=steps)
