"""What a default trim would leave, from the index alone."""

from ...topology import Conversation
from ...transcript import Flag, Record
from ...transcript.record_types import (
    PLANNING_TOOLS,
    REPLACED_ATTACHMENTS,
    REPORTING_TOOLS,
    VERBATIM_TOOLS,
)
from .recency import first_recent

# Tokens at the older tokenizer's rates, framing included.
_CALL, _STUBBED_CALL = 130, 90
_RESULT, _STUBBED_RESULT = 100, 58
_REPORT, _STUBBED_REPORT = 700, 400
_STUBBED_FILE = 40


def estimate_trim(conversation: Conversation) -> int:
    """The tokens left after a trim with default options."""
    live, scale = conversation.records, conversation.transcript.estimator.scale
    recent = first_recent(live, None)
    total = sum(record.tokens - record.thinking_tokens for record in live[recent:])
    special = VERBATIM_TOOLS | PLANNING_TOOLS | REPORTING_TOOLS
    tools: dict[str, str] = {}
    slight = _RESULT * scale
    for record in live[:recent]:
        tokens, tool = record.tokens - record.thinking_tokens, ""
        if record.calls and not special.isdisjoint(record.tools):
            tools.update(zip(record.calls, record.tools, strict=True))
            tool = record.tools[0]
        elif tools and record.results:
            tool = tools.pop(record.results[0], "")
        if tokens > slight or record.subtype:
            bulky, stubbed = _sizes(record, tool)
            tokens = int(stubbed * scale) if bulky and tokens > bulky * scale else tokens
        total += tokens
    return total


def _sizes(record: Record, tool: str) -> tuple[int, int]:
    """Past how many tokens the record is stubbed (0: never), and what it costs then."""
    flags = record.flags
    if tool in VERBATIM_TOOLS or tool in PLANNING_TOOLS or flags & Flag.SUMMARY:
        return 0, 0
    if flags & Flag.PERSON:
        return (_RESULT, _RESULT) if flags & Flag.IMAGE else (0, 0)
    if record.calls:
        count = len(record.calls)
        return (0, 0) if flags & Flag.TEXT else (_CALL * count, _STUBBED_CALL * count)
    if record.results and not (flags & Flag.ERROR or tool in REPORTING_TOOLS):
        return _RESULT, _STUBBED_RESULT
    if record.subtype in REPLACED_ATTACHMENTS:
        return 1, 0
    if record.subtype in ("file", "edited_text_file"):
        return _RESULT, _STUBBED_FILE
    notice = record.type == "user" and not flags & Flag.META
    if notice or record.subtype == "queued_command":
        return _REPORT, _STUBBED_REPORT
    return 0, 0
