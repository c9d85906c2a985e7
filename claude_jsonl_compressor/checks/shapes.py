"""The shapes of the Messages API's blocks. A test holds the table against the `anthropic` SDK."""

import json
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.content import as_blocks, is_blank_text
from ..claude.transcript.parsing import Json, as_text, parse_line
from ..claude.transcript.spans import DELETE
from ..text import one_line
from . import kinds
from .flaws import Flaw, Placed, addition_label, placed_blocks

_Types = type | tuple[type, ...]


class Shape(NamedTuple):
    required: dict[str, _Types]
    optional: str = "cache_control"

    def allows(self, member: str) -> bool:
        return member == "type" or member in self.required or member in self.optional.split()

    def lacks(self, block: Json) -> list[str]:
        return [
            name for name, kind in self.required.items() if not isinstance(block.get(name), kind)
        ]


_CALL: dict[str, _Types] = {"id": str, "name": str, "input": dict}
_SERVER_RESULT = Shape({"tool_use_id": str, "content": dict})
# A type that is not here stays untouched.
SHAPES = {
    "text": Shape({"text": str}, "cache_control citations"),
    "image": Shape({"source": dict}, "cache_control transformations"),
    "document": Shape({"source": dict}, "cache_control citations context title"),
    "search_result": Shape(
        {"content": list, "source": str, "title": str}, "cache_control citations"
    ),
    "thinking": Shape({"signature": str, "thinking": str}, ""),
    "redacted_thinking": Shape({"data": str}, ""),
    "tool_use": Shape(_CALL, "cache_control caller toolset_name"),
    "tool_result": Shape(
        {"tool_use_id": str}, "cache_control content is_error status toolset_name"
    ),
    "tool_reference": Shape({"tool_name": str}),
    "container_upload": Shape({"file_id": str}),
    "server_tool_use": Shape(_CALL, "cache_control caller"),
    "web_search_tool_result": Shape(
        {"tool_use_id": str, "content": (list, dict)}, "cache_control caller"
    ),
    "web_fetch_tool_result": _SERVER_RESULT._replace(optional="cache_control caller"),
    "advisor_tool_result": _SERVER_RESULT,
    "code_execution_tool_result": _SERVER_RESULT,
    "bash_code_execution_tool_result": _SERVER_RESULT,
    "text_editor_code_execution_tool_result": _SERVER_RESULT,
    "tool_search_tool_result": _SERVER_RESULT,
    "mcp_tool_use": Shape({**_CALL, "server_name": str}),
    "mcp_tool_result": Shape({"tool_use_id": str}, "cache_control content is_error"),
}
SERVER_CALLS = frozenset({"server_tool_use", "mcp_tool_use"})
SERVER_RESULTS = frozenset(kind for kind in SHAPES if kind.endswith("_tool_result"))
# These have findings of their own: tool ids, signatures, and the source of an image or document.
_JUDGED_ELSEWHERE = ("id", "tool_use_id", "signature", "data")
_UNNAMED_TOOL, _LONGEST_NAME = "unnamed_tool", 200


def shape_flaws(
    transcript: Transcript, records: Iterable[Record], refused: Container[str] = ()
) -> Iterator[Flaw]:
    """`refused` are optional members that this session's API has said it does not take."""
    if not refused:
        records = transcript.among(records, Flag.UNUSUAL_BLOCK, "queued_command")
    for record in records:
        for placed in placed_blocks(transcript, record):
            kind = as_text(placed.block.get("type"))
            if not kind:
                yield _untyped(placed)
            elif shape := SHAPES.get(kind):
                yield from _stray(placed, shape, refused)
                if kind not in SERVER_CALLS and kind not in SERVER_RESULTS:
                    yield from _members(placed, kind, shape)


def spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flaw(placed: Placed, is_sent: bool, value: object, *member: str, detail: str) -> Flaw:
    """What the client does not send as it is, it drops or rewrites."""
    kind = kinds.BLOCK_MALFORMED if is_sent else kinds.BLOCK_TOLERATED
    return Flaw(placed.record, kind, placed.setting(value, *member), detail)


def _untyped(placed: Placed) -> Flaw:
    only_text = placed.block.keys() - {"type"} == {"text"}
    text = spelled(placed.block["text"] if only_text else placed.value)
    block = {"type": "text", "text": text if text.strip() else addition_label("it was empty")}
    return _flaw(placed, placed.result is not None, block, detail="It has no type.")


def _stray(placed: Placed, shape: Shape, refused: Container[str]) -> Iterator[Flaw]:
    for name in placed.block:
        is_refused = name in refused and name in shape.optional.split()
        if not shape.allows(name) or (is_refused and name not in ("content", "is_error")):
            edits = placed.setting(DELETE, name)
            yield Flaw(placed.record, kinds.MEMBER_STRAY, edits, f"Member: {one_line(name, 40)}.")


def _members(placed: Placed, kind: str, shape: Shape) -> Iterator[Flaw]:
    block = placed.block
    for name in shape.lacks(block):
        value, detail = block.get(name), f"Its `{name}` is missing or of the wrong type."
        if name == "input":
            yield _flaw(placed, False, _arguments(value), name, detail=detail)
        elif name == "content":
            text = {"type": "text", "text": spelled(value)}
            yield _flaw(placed, True, [] if value is None else [text], name, detail=detail)
        elif name in (*_JUDGED_ELSEWHERE, "name") or shape.required[name] is not str:
            continue
        elif value is not None or kind != "text":  # Else it is a blank one.
            is_sent = kind != "text" or placed.result is not None
            yield _flaw(
                placed, is_sent, "" if value is None else spelled(value), name, detail=detail
            )
    if kind == "tool_use":
        name = as_text(block.get("name"))
        if not name:
            yield Flaw(
                placed.record, kinds.TOOL_NAME_INVALID, placed.setting(_UNNAMED_TOOL, "name")
            )
        elif len(name) > _LONGEST_NAME:
            yield _flaw(placed, False, name[:_LONGEST_NAME], "name", detail="Its name is too long.")
    elif kind == "tool_result":
        yield from _result(placed)


def _arguments(value: object) -> Json:
    """Other APIs give a call's arguments as JSON in a string."""
    if isinstance(value, str) and (parsed := parse_line(value.encode())[0]) is not None:
        return parsed
    return {"value": value} if value else {}


def _result(placed: Placed) -> Iterator[Flaw]:
    content, failed = placed.block.get("content", ""), placed.block.get("is_error", False)
    if not isinstance(failed, bool):
        yield _flaw(placed, True, bool(failed), "is_error", detail="Its `is_error` is no boolean.")
    parts = as_blocks(content)
    is_blank = all(
        is_blank_text(part) and isinstance(part.get("text"), str | None) for part in parts
    )
    if not isinstance(content, str | list | None):
        yield _flaw(placed, False, spelled(content), "content", detail="Its content is no text.")
    elif failed and is_blank:
        label = addition_label("the tool failed, and gave no message")
        yield Flaw(placed.record, kinds.ERROR_RESULT_EMPTY, placed.setting(label, "content"))
    elif content is None:
        yield _flaw(placed, True, DELETE, "content", detail="Its content is null.")
