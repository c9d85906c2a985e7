"""Sizes in characters of the request, where signatures and base64 weigh more than in tokens."""

from ...topology import Conversation
from ...transcript import Flag, Record
from ...transcript.content import THINKING_BLOCKS, attachment_blocks, blocks
from ...transcript.parsing import Json, as_object, as_text, encode
from ...transcript.record_types import RETIRED_MODELS

LEAST_GAIN = 40  # Below it, a stub costs a reader more than it saves.
ERROR_EXCERPT, REPORT_EXCERPT = 500, 1000
SPARED = 2  # With no target, a text stays whole up to this many times its excerpt.
# The client's lists of skills, agents and the like, with nothing installed. It sends them anew.
ANNOUNCEMENTS = 11_000
_MESSAGE_FRAMING = 24
_SEPARATORS = 8  # The request has a space after each colon and comma.
# The client's own words around an attachment that has no stored rendering.
_WRAPPINGS = {"task_reminder": 480, "todo_reminder": 480, "edited_text_file": 400}
_WRAPPING = 80


def characters(value: object) -> int:
    data = encode(value)
    return len(data) if data.isascii() else len(data.decode())


def resumed_model(conversation: Conversation) -> str:
    """The only model whose thinking the client would send; empty where there is none."""
    replies = (r for r in reversed(conversation.records) if r.response)
    newest = next((record for record in replies if not record.flags & Flag.SYNTHETIC), None)
    model = _model_of(conversation.transcript.body(newest)) if newest else ""
    return "" if RETIRED_MODELS.search(model) else model


def _model_of(body: Json) -> str:
    return as_text(as_object(body.get("message")).get("model"))


def thinking_characters(body: Json, model: str) -> int:
    if _model_of(body) != model:
        return 0
    return sum(_block(block) for block in blocks(body) if block.get("type") in THINKING_BLOCKS)


def sent_characters(record: Record, body: Json) -> int:
    """Thinking aside."""
    if record.is_message:
        rest = [block for block in blocks(body) if block.get("type") not in THINKING_BLOCKS]
        return characters(rest) + _SEPARATORS * len(rest) + _MESSAGE_FRAMING if rest else 0
    if record.type == "system":
        return len(as_text(body.get("content"))) if record.tokens else 0
    sent = attachment_blocks(body)
    wrapping = _WRAPPINGS.get(record.subtype, _WRAPPING) if sent and "rendered" not in body else 0
    return sum(map(_block, sent)) + wrapping


def _block(block: Json) -> int:
    return characters(block) + _SEPARATORS
