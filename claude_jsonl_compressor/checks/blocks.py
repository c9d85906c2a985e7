"""Checks the blocks that records send against what the Messages API accepts.

A new type of block is one entry of `SHAPES`. A test holds that table against the `anthropic` SDK.
"""

import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..claude.topology.finding_kinds import CALL_UNANSWERED, RESULT_ORPHANED
from ..claude.transcript.content import as_blocks, blocks, is_blank_text
from ..claude.transcript.parsing import Json, as_list, as_object, as_text, parse_line
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.spans import DELETE, Edit, Key
from ..findings import Finding, FindingKind
from ..text import one_line
from . import kinds

# The blocks that a record sends, and a flaw in one, with the least change that mends it.

Path = tuple[Key, ...]


class Placed(NamedTuple):
    """An item of a list of blocks, which need not be a block."""

    record: Record
    path: Path
    value: Any
    result: Json | None = None  # The tool result that holds it.

    @property
    def block(self) -> Json:
        return as_object(self.value)

    def setting(self, value: object, *member: Key) -> list[Edit]:
        return [Edit((*self.path, *member), value)]

    def stub(self, what: str) -> list[Edit]:
        return self.setting({"type": "text", "text": removal_label(what)})


class Flaw(NamedTuple):
    record: Record
    kind: FindingKind
    edits: Sequence[Edit]
    detail: str = ""

    @property
    def finding(self) -> Finding:
        return self.kind.at(self.record.line, self.detail)


def removal_label(what: str) -> str:
    return f"[Removed by repair: {what}. The session's backup holds it.]"


def addition_label(why: str) -> str:
    """With `removal_label`, the only text that a repair may put into a result."""
    return f"[Added by repair: {why}.]"


def placed_blocks(transcript: Transcript, record: Record) -> Iterator[Placed]:
    """Yield the record's blocks in order, each tool result before its parts."""
    if not (record.is_message or record.subtype == "queued_command"):
        return
    home = ("message", "content") if record.is_message else ("attachment", "prompt")
    content = as_object(transcript.body(record).get(home[0])).get(home[1])
    for position, value in enumerate(as_list(content)):
        yield (outer := Placed(record, (*home, position), value))
        if outer.block.get("type") == "tool_result":
            for index, part in enumerate(as_list(value.get("content"))):
                yield Placed(record, (*outer.path, "content", index), part, value)


# The shapes of the Messages API's blocks. A test holds the table against the `anthropic` SDK.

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
    """Yield malformed blocks. `refused` are optional members that this session's API rejected."""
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


# Tools that the API runs itself. A call and its result are both blocks of the assistant's.

_ID = re.compile(r"srvtoolu_[A-Za-z0-9_]+")
_ORPHANED = replace(RESULT_ORPHANED, description="A server tool's result has no call before it.")
_UNANSWERED = replace(
    CALL_UNANSWERED,
    severity="warning",
    description="A server tool's call has no result; a current client leaves it out.",
)


@dataclass(slots=True)
class ServerExchange:
    call: Placed | None = None
    result: Placed | None = None
    between: list[Record] = field(default_factory=list)  # They split the reply in two.
    is_open: bool = False  # No other reply follows, so its result may yet come.

    @property
    def halves(self) -> list[Placed]:
        return [half for half in (self.call, self.result) if half]

    @property
    def is_advice(self) -> bool:
        """The client takes these out by itself once the API has refused one."""
        names = (half.block.get("name", half.block["type"]) for half in self.halves)
        return any(name in ("advisor", "advisor_tool_result") for name in names)

    @property
    def damage(self) -> FindingKind | None:
        """The kind of damage to this exchange that the rule `tool-pairing` mends, if any."""
        if self.call is None:
            return _ORPHANED
        if self.result is None:
            return None if self.is_open else _UNANSWERED
        if any(SHAPES[half.block["type"]].lacks(half.block) for half in self.halves):
            return kinds.SERVER_BLOCK_MALFORMED
        return kinds.SERVER_RESULT_APART if self.between else None

    @property
    def has_foreign_id(self) -> bool:
        call = self.call.block if self.call and self.result else {}
        return call.get("type") == "server_tool_use" and not _ID.fullmatch(as_text(call.get("id")))


def server_exchanges(transcript: Transcript, live: list[Record]) -> list[ServerExchange]:
    exchanges, waiting = list[ServerExchange](), dict[str, tuple[ServerExchange, int]]()
    for index, record in enumerate(live if transcript.has(Flag.UNUSUAL_BLOCK) else ()):
        if record.flags & Flag.UNUSUAL_BLOCK and record.type == "assistant":
            for placed in placed_blocks(transcript, record):
                kind = as_text(placed.block.get("type")) if placed.result is None else ""
                if kind in SERVER_CALLS:
                    exchanges.append(ServerExchange(placed))
                    waiting[as_text(placed.block.get("id"))] = exchanges[-1], index
                elif kind in SERVER_RESULTS:
                    if found := waiting.pop(as_text(placed.block.get("tool_use_id")), None):
                        found[0].result, found[0].between = (
                            placed,
                            _splitting(live, found[1], index),
                        )
                    else:
                        exchanges.append(ServerExchange(result=placed))
    if waiting:
        replies = (r for r in reversed(live) if r.response and not r.flags & Flag.SYNTHETIC)
        newest = next((record.response for record in replies), "")
        for exchange, index in waiting.values():
            exchange.is_open = live[index].response == newest
    return exchanges


def _splitting(live: list[Record], call: int, result: int) -> list[Record]:
    """The client sends these as a user's message. Results and attachments it puts elsewhere."""
    inside = (record for record in live[call + 1 : result] if not record.results)
    return [
        record for record in inside if record.type == "user" or record.subtype == "local_command"
    ]


def server_findings(transcript: Transcript, live: list[Record]) -> Iterator[Finding]:
    for exchange in server_exchanges(transcript, live):
        if kind := exchange.damage:
            kind = replace(kind, severity="warning") if exchange.is_advice else kind
            yield kind.at(exchange.halves[-1].record.line)
        if exchange.has_foreign_id:
            yield kinds.SERVER_ID_INVALID.at(exchange.halves[0].record.line)


# The `pages` member of Read calls, which some providers reject and some models fill with junk.

_RANGE = re.compile(r"\s*0*[1-9][0-9]*\s*(?:-\s*(?:0*[1-9][0-9]*\s*)?)?")


class Pages(NamedTuple):
    position: int  # Of the block.
    call: str
    arguments: Json

    @property
    def is_range(self) -> bool:
        value = self.arguments["pages"]
        text = str(value) if type(value) is int else as_text(value)
        return all(map(_RANGE.fullmatch, text.split(",")))

    @property
    def kind(self) -> FindingKind:
        return kinds.READ_PAGES_RANGE if self.is_range else kinds.READ_PAGES_EMPTY


def pages_in(transcript: Transcript, record: Record) -> list[Pages]:
    if not record.flags & Flag.PAGES or record.type != "assistant":
        return []
    return [
        Pages(position, as_text(block.get("id")), block["input"])
        for position, block in enumerate(blocks(transcript.body(record)))
        if block.get("type") == "tool_use" and block.get("name") == "Read"
        if "pages" in as_object(block.get("input"))
    ]
