"""The text inside a record's body."""

import json
import re
from collections.abc import Iterator

from ...text import one_line
from .parsing import Json, as_list, as_object, as_text
from .record_types import SENT_HOOK_EVENTS, UNSENT_ATTACHMENTS

THINKING_BLOCKS = ("thinking", "redacted_thinking")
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
    """As JSON, but with nothing escaped, so that a nested string can be found and quoted."""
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
    return one_line(as_text(body.get("timestamp")), 40)


def is_blocked_prompt(body: Json) -> bool:
    """Whether this is the client's notice of a prompt that it never sent.

    The notice quotes the prompt, and the hook's reason may. Old clients mark it only by its text.
    """
    if body.get("type") != "system" or body.get("subtype", "informational") != "informational":
        return False
    return (
        as_object(body.get("promptHookNotice")).get("kind") == "blocked"
        or as_object(body.get("promptSubmitEnding")).get("promptKept") is False
        or bool(_BLOCKED.search(as_text(body.get("content"))))
    )


def record_parts(body: Json) -> Iterator[Json]:
    """Blocks, with those inside a result in its place."""
    match body.get("type"):
        case "attachment":
            outer = _attachment_parts(body)
        case "system" if is_blocked_prompt(body):
            outer = []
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
