"""A record as a reader wants it: who spoke, when, and every string unchanged."""

import base64
import binascii
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..text import one_line
from ..transcript import Flag, Record
from ..transcript.content import THINKING_BLOCKS, as_blocks, attachment_blocks, block_text, blocks
from ..transcript.parsing import Json, as_object, as_text

Speaker = Literal[
    "user", "assistant", "thinking", "tool-call", "tool-result", "summary", "system", "handoff"
]
_EXTENSIONS = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/pdf": "pdf",
}


@dataclass(frozen=True, slots=True)
class Medium:
    extension: str
    data: bytes


def speaker_of(record: Record) -> Speaker:
    if record.flags & Flag.SUMMARY:
        return "summary"
    if record.flags & Flag.PERSON:
        return "user"
    if record.results:
        return "tool-result"
    if record.type != "assistant":
        return "system"
    if record.flags & Flag.TEXT:
        return "assistant"
    return "tool-call" if record.calls else "thinking"


def time_of(body: Json) -> str:
    return one_line(as_text(body.get("timestamp")), 40)


def full_text(body: Json) -> str:
    return "\n".join(filter(None, map(_text_of, _parts(body))))


def media_of(body: Json) -> list[Medium]:
    found = []
    for part in _parts(body):
        source = as_object(part.get("source"))
        if _is_medium(part):
            try:
                data = base64.b64decode(source["data"])
            except (binascii.Error, ValueError):
                data = source["data"].encode(errors="replace")
            found.append(Medium(_EXTENSIONS.get(as_text(source.get("media_type")), "bin"), data))
    return found


def _parts(body: Json) -> Iterator[Json]:
    """Blocks, with those inside a result in its place."""
    match body.get("type"):
        case "attachment":
            outer = _attachment_parts(body)
        case "system":
            outer = as_blocks(body.get("content"))
        case _:
            outer = blocks(body)
    for block in outer:
        yield from (
            as_blocks(block.get("content")) if block.get("type") == "tool_result" else [block]
        )


def _attachment_parts(body: Json) -> list[Json]:
    """A file's own text rather than the client's rendering of it, which may be shorter."""
    attachment = as_object(body.get("attachment"))
    file = as_object(as_object(attachment.get("content")).get("file"))
    name = as_blocks(as_text(attachment.get("filename")))
    if text := as_text(attachment.get("snippet") or file.get("content")):
        return name + as_blocks(text)
    if data := as_text(file.get("base64")):
        kind = as_text(file.get("type")) or "application/pdf"
        return [*name, {"type": "image", "source": {"media_type": kind, "data": data}}]
    return attachment_blocks(body)


def _is_medium(part: Json) -> bool:
    source = as_object(part.get("source"))
    encoded = isinstance(source.get("data"), str) and source.get("type") != "text"
    return part.get("type") in ("image", "document") and encoded


def _text_of(part: Json) -> str:
    kind = part.get("type")
    if kind == "tool_use":
        members = as_object(part.get("input")).items()
        return "\n".join([as_text(part.get("name")), *(f"{k}: {_shown(v)}" for k, v in members)])
    if kind in ("text", "tool_reference", *THINKING_BLOCKS) or _is_medium(part):
        return block_text(part)
    return _shown(part)


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
