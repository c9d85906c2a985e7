"""The blocks that a record sends, and a flaw in one, with the least change that mends it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..claude.transcript import Record, Transcript
from ..claude.transcript.parsing import Json, as_list, as_object
from ..claude.transcript.spans import Edit, Key
from ..findings import Finding, FindingKind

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
    """In order, each tool result before its parts."""
    if not (record.is_message or record.subtype == "queued_command"):
        return
    home = ("message", "content") if record.is_message else ("attachment", "prompt")
    content = as_object(transcript.body(record).get(home[0])).get(home[1])
    for position, value in enumerate(as_list(content)):
        yield (outer := Placed(record, (*home, position), value))
        if outer.block.get("type") == "tool_result":
            for index, part in enumerate(as_list(value.get("content"))):
                yield Placed(record, (*outer.path, "content", index), part, value)
