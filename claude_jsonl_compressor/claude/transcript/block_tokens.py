"""How a record's estimated tokens divide among its blocks."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from .content import THINKING_BLOCKS, as_blocks, blocks
from .parsing import as_text
from .reader import Transcript
from .record import Record

_MEDIA = ("image", "document")


class BlockTokens(NamedTuple):
    kind: Literal["text", "thinking", "media", "call", "result", "result-media"]
    tokens: int
    tool: str = ""  # The tool that a call names.
    call: str = ""  # The id of the call that a result answers.


def block_tokens(transcript: Transcript, record: Record) -> Iterator[BlockTokens]:
    """Weigh each block of a message. The media inside a result are weighed apart from its text."""
    weigh = transcript.estimator.block
    for block in blocks(transcript.body(record)):
        kind, tokens = block.get("type"), weigh(block)
        if kind == "tool_use":
            yield BlockTokens("call", tokens, tool=as_text(block.get("name")))
        elif kind == "tool_result":
            call = as_text(block.get("tool_use_id"))
            nested = as_blocks(block.get("content"))
            media = sum(weigh(part) for part in nested if part.get("type") in _MEDIA)
            yield BlockTokens("result", tokens - media, call=call)
            yield BlockTokens("result-media", media, call=call)
        elif kind in THINKING_BLOCKS:
            yield BlockTokens("thinking", tokens)
        elif kind in _MEDIA:
            yield BlockTokens("media", tokens)
        else:
            yield BlockTokens("text", tokens)
