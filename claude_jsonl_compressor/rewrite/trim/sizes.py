"""Sizes in characters of the request, where signatures and base64 weigh more than in tokens."""

import random
from collections.abc import Callable

from ...claude.topology import Conversation
from ...claude.transcript import Flag, Record
from ...claude.transcript.content import THINKING_BLOCKS, attachment_blocks, blocks
from ...claude.transcript.parsing import Json, as_object, as_text, encode
from ...claude.transcript.tokens import Model

# The client's lists of skills, agents and the like, with nothing installed. It sends them anew.
_ANNOUNCEMENTS = 11_000
_MESSAGE_FRAMING = 24
_SEPARATORS = 8  # The request has a space after each colon and comma.
# The client's own words around an attachment that has no stored rendering.
_WRAPPINGS = {"task_reminder": 480, "todo_reminder": 480, "edited_text_file": 400}
_WRAPPING = 80
_SAMPLE = 1500


def characters(value: object) -> int:
    data = encode(value)
    return len(data) if data.isascii() else len(data.decode())


def request_characters(conversation: Conversation) -> tuple[int, int]:
    """Those of thinking, and of all else. A long session is sampled, and scaled by its tokens."""
    live, body = conversation.records, conversation.transcript.body
    model = conversation.transcript.model
    thinking = _sampled(
        [record for record in live if record.flags & Flag.THINKING],
        lambda record: record.thinking_tokens,
        lambda record: _thinking_characters(body(record), model),
    )
    # Images are few and far heavier than their tokens, so each is measured.
    images = sum(sent_characters(r, body(r)) for r in live if r.flags & Flag.IMAGE)
    rest = _sampled(
        [r for r in live if r.tokens > r.thinking_tokens and not r.flags & Flag.IMAGE],
        lambda record: record.tokens - record.thinking_tokens,
        lambda record: sent_characters(record, body(record)),
    )
    return thinking, _ANNOUNCEMENTS + images + rest


def _sampled(
    records: list[Record], tokens: Callable[[Record], int], measure: Callable[[Record], int]
) -> int:
    # Not every nth: calls and results alternate. Seeded, so that a dry run says the same.
    sample = sorted(random.Random(0).sample(records, min(len(records), _SAMPLE)))
    return sum(map(measure, sample)) * sum(map(tokens, records)) // (sum(map(tokens, sample)) or 1)


def _thinking_characters(body: Json, model: Model) -> int:
    """The client sends only the thinking of the model that it resumes on."""
    if model.retired or as_object(body.get("message")).get("model") != model.name:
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
