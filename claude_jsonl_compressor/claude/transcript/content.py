"""Reads what a record's body holds: blocks, text, images, signatures and API errors."""

import base64
import binascii
import json
import re
import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from ...text import one_line
from .parsing import Json, as_list, as_object, as_text
from .record_types import SENT_HOOK_EVENTS, UNSENT_ATTACHMENTS
from .times import epoch_seconds

THINKING_BLOCKS = ("thinking", "redacted_thinking")
_PIN_ROW = ("jsonl-compressor", "jsonl-compressor.pin")
_BLOCKED = re.compile(r"\A\w+ operation blocked by hook|\n\nOriginal prompt: ")
_ESCAPE = re.compile(r'\\["\\nrt]')


def as_blocks(content: object) -> list[Json]:
    """Blocks at their own indexes; a plain string is one text block."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [as_object(block) for block in as_list(content)]


def blocks(body: Json) -> list[Json]:
    return as_blocks(as_object(body.get("message")).get("content"))


def blocks_of_type(body: Json, kind: str) -> list[Json]:
    return [block for block in blocks(body) if block.get("type") == kind]


def is_blank_text(block: Json) -> bool:
    text = as_text(block.get("text"))
    return block.get("type") == "text" and (not text or text.isspace())


def strings(value: object) -> Iterator[str]:
    """Every string in a JSON value, in order, without recursion."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            stack.extend(reversed(item.values()))
        elif isinstance(item, list):
            stack.extend(reversed(item))


def block_text(block: Json) -> str:
    match block.get("type"):
        case "text":
            return as_text(block.get("text"))
        case "thinking":
            return as_text(block.get("thinking"))
        case "redacted_thinking":
            return ""
        case "tool_use" | "server_tool_use":
            return "\n".join([as_text(block.get("name")), *call_arguments(block)])
        case "tool_result":
            return content_text(block.get("content"))
        case "tool_reference":
            return as_text(block.get("tool_name"))
    return f"[{block['type']}]" if is_medium(block) else _value_text(block)


def call_arguments(call: Json) -> list[str]:
    return [f"{key}: {_value_text(value)}" for key, value in as_object(call.get("input")).items()]


def _value_text(value: object) -> str:
    """Write a value as unescaped JSON, so that a nested string can be found and quoted."""
    if isinstance(value, str):
        return value
    return _ESCAPE.sub(
        lambda found: json.loads(f'"{found[0]}"'), json.dumps(value, ensure_ascii=False)
    )


def content_text(content: object) -> str:
    return "\n".join(text for block in as_blocks(content) if (text := block_text(block)))


def message_text(body: Json) -> str:
    """The text blocks alone: no thinking, calls or results."""
    return "\n".join(as_text(block.get("text")) for block in blocks_of_type(body, "text"))


def attachment_blocks(body: Json) -> list[Json]:
    """What an attachment sends: its stored rendering, or else near enough its payload."""
    attachment = as_object(body.get("attachment"))
    kind = as_text(attachment.get("type"))
    if kind == "queued_command":
        return as_blocks(attachment.get("prompt"))
    if rendered := as_list(body.get("rendered")):
        return [block for part in rendered for block in as_blocks(as_object(part).get("content"))]
    if kind in UNSENT_ATTACHMENTS:
        return []
    if kind == "hook_success" and attachment.get("hookEvent") not in SENT_HOOK_EVENTS:
        return []
    payload = attachment.get("content")
    if isinstance(payload, dict):
        if payload.get("type") == "image":
            data = as_object(payload.get("file")).get("base64")
            return [{"type": "image", "source": {"data": data}}]
        payload = payload.get("content", payload)
    elif payload is None:
        payload = {key: value for key, value in attachment.items() if key != "type"}
    return as_blocks("\n".join(strings(payload)))


def record_text(body: Json) -> str:
    """All that a reader would want of a record, with every string unchanged."""
    return "\n".join(filter(None, map(block_text, record_parts(body))))


def time_of(body: Json) -> str:
    """Return the record's time in UTC, as the client writes it. Other programs may not."""
    stated = one_line(as_text(body.get("timestamp")), 40)
    if stated.endswith("Z") or (seconds := epoch_seconds(stated)) is None:
        return stated
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def is_blocked_prompt(body: Json) -> bool:
    """Return whether this is the client's notice of a prompt that it never sent.

    The notice quotes the prompt, and the hook's reason may. Old clients mark it only by its text.
    """
    if body.get("type") != "system" or body.get("subtype", "informational") != "informational":
        return False
    return (
        as_object(body.get("promptHookNotice")).get("kind") == "blocked"
        or as_object(body.get("promptSubmitEnding")).get("promptKept") is False
        or bool(_BLOCKED.search(as_text(body.get("content"))))
    )


def is_display_only(body: Json) -> bool:
    """Return whether this is a command's output that the user saw, and that no model may see."""
    return body.get("isDisplayOnly") is True


def stored_pin(body: Json) -> str:
    """Return the `pin:` or `unpin:` line that our `/pin` or `/unpin` stored in this notice.

    The client names the plugin that stored a row, so no other can pass for ours.
    """
    row = as_object(body.get("pluginRow"))
    if (row.get("plugin"), row.get("name")) != _PIN_ROW:
        return ""
    return as_text(as_object(row.get("data")).get("text"))


def record_parts(body: Json) -> Iterator[Json]:
    """Yield a record's blocks, with those inside a result in its place."""
    match body.get("type"):
        case "attachment":
            outer = _attachment_parts(body)
        case "system" if is_blocked_prompt(body) or is_display_only(body):
            outer = []
        case "system" if pin := stored_pin(body):
            outer = as_blocks(pin)
        case "system" | "queue-operation":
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


def is_medium(part: Json) -> bool:
    source = as_object(part.get("source"))
    encoded = isinstance(source.get("data"), str) and source.get("type") != "text"
    return part.get("type") in ("image", "document") and encoded


_IMAGE_HEAD_CHARACTERS = 256 << 10  # A JPEG may put a thumbnail and a colour profile first.
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def image_size(data: str) -> tuple[int, int] | None:
    """Return an image's width and height, from the first bytes of its base64.

    Every command needs this for its token estimate, and Pillow would add a tenth to start-up.
    """
    try:
        head = base64.b64decode(data[: min(len(data), _IMAGE_HEAD_CHARACTERS) // 4 * 4])
        if head.startswith(b"\x89PNG"):
            return struct.unpack_from(">II", head, 16)
        if head.startswith(b"GIF8"):
            return struct.unpack_from("<HH", head, 6)
        if head.startswith(b"\xff\xd8"):
            return _jpeg(head)
        if head[8:12] == b"WEBP":
            return _webp(head)
    except (binascii.Error, ValueError, struct.error):
        pass
    return None


def _jpeg(head: bytes) -> tuple[int, int]:
    at = 2
    while True:
        marker, length = struct.unpack_from(">xBH", head, at)
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", head, at + 5)
            return width, height
        at += 2 + length


def _webp(head: bytes) -> tuple[int, int]:
    if head[12:16] == b"VP8X":
        return int.from_bytes(head[24:27], "little") + 1, int.from_bytes(head[27:30], "little") + 1
    if head[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", head, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", head, 26)
    return width & 0x3FFF, height & 0x3FFF


# Anthropic's signatures are base64 of a protocol buffer whose main field states its own length.
_SIGNATURE_HEADER = re.compile(
    rb"(?:\x08.)?\x12([\x80-\xff]{0,3}[\x00-\x7f])\x0a[\x80-\xff]?.\x08", re.DOTALL
)
_BASE64 = re.compile(r"(?![0-9a-fA-F]*$)[A-Za-z0-9+/]{40,}=?")
_SIGNATURE_HEAD_CHARACTERS = 16


def is_whole_signature(signature: object) -> bool:
    """Return whether a thinking signature was not cut short. An unknown format is trusted."""
    if not signature or not isinstance(signature, str):
        return False
    if len(signature) % 4 and _BASE64.fullmatch(signature):
        return False
    if signature[0] not in "CE":
        return True
    try:
        head = binascii.a2b_base64(
            signature[: min(len(signature), _SIGNATURE_HEAD_CHARACTERS) // 4 * 4]
        )
    except ValueError:
        return True
    if not (found := _SIGNATURE_HEADER.match(head)):
        return True
    stated = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
    return len(signature) * 3 // 4 > found.end(1) + stated


_STATUS = re.compile(r"API Error:? \(?(\d{3})\b")
_ENVELOPE = re.compile(r'"message": ?"((?:[^"\\]|\\.)*)"')
_LONGEST_ERROR = 4000


class ApiError(NamedTuple):
    """An error of the API, which the client stores as a reply."""

    shown: str  # What the user saw, without the JSON around it.
    text: str  # That, and the API's own words where the client put them otherwise.
    status: int | None
    category: str  # The client's, such as "billing_error".


def api_error(body: Json) -> ApiError | None:
    if not body.get("isApiErrorMessage"):
        return None
    shown = message_text(body)[:_LONGEST_ERROR]
    own_words = as_object(body.get("apiErrorParams")).get("server_message")
    text = "\n".join([shown, as_text(own_words or body.get("errorDetails"))[:_LONGEST_ERROR]])
    status, stated = body.get("apiErrorStatus"), _STATUS.search(shown)
    if type(status) is not int:
        status = int(stated[1]) if stated else None
    if inner := _ENVELOPE.search(shown):
        shown = shown.partition("{")[0] + inner[1]
    return ApiError(shown, text, status, as_text(body.get("error")))
