"""Which call, tool, input and result belong together."""

from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from .content import blocks, strings
from .parsing import Json, as_object, as_text
from .record import Record

if TYPE_CHECKING:
    from .reader import Transcript

# The member of a tool's input that best says what a call was about.
_SUBJECTS = (
    "file_path",
    "notebook_path",
    "command",
    "pattern",
    "url",
    "query",
    "description",
    "plan",
)
_ID_MEMBERS = {"tool_use": "id", "tool_result": "tool_use_id"}


class Slot(NamedTuple):
    """One block of one record."""

    record: Record
    position: int
    block: Json


class Exchange(NamedTuple):
    call: str
    tool: str
    caller: Record
    result: Record


class Calls:
    """The calls among some records, by id."""

    def __init__(self, transcript: "Transcript", records: Iterable[Record]) -> None:
        self._transcript = transcript
        self.callers = {call: record for record in records for call in record.calls}

    def tool(self, call: str) -> str:
        caller = self.callers.get(call)
        return caller.tools[caller.calls.index(call)] if caller else ""

    def tool_in(self, record: Record) -> str:
        """Return the tool of the record's first call or result."""
        return self.tool(record.results[0]) if record.results else "".join(record.tools[:1])

    def input(self, call: str) -> Json:
        caller = self.callers.get(call)
        return input_in(self._transcript.body(caller), call) if caller else {}


def exchanges(records: Iterable[Record], tools: Container[str] | None = None) -> Iterator[Exchange]:
    """The answered calls, in the order of their results. An id may be used again."""
    waiting: dict[str, tuple[str, Record]] = {}
    for record in records:
        if record.calls:
            for at, tool in enumerate(record.tools):
                if tools is None or tool in tools:
                    waiting[record.calls[at]] = tool, record
        for call in record.results:
            if found := waiting.pop(call, None):
                yield Exchange(call, found[0], found[1], record)


def input_in(body: Json, call: str) -> Json:
    return as_object(_block(body, "tool_use", call).get("input"))


def subject_of(arguments: Json) -> str:
    named = (as_text(arguments.get(key)) for key in _SUBJECTS)
    return next(filter(None, named), "") or next(strings(arguments), "")


def result_in(body: Json, call: str) -> Json:
    return _block(body, "tool_result", call)


def hides_failure(body: Json) -> bool:
    """Whether a command exited with 1 and the client, seeing `grep` or `diff` last, let it pass."""
    return bool(as_object(body.get("toolUseResult")).get("returnCodeInterpretation"))


def was_interrupted(body: Json) -> bool:
    return as_object(body.get("toolUseResult")).get("interrupted") is True


def _block(body: Json, kind: str, call: str) -> Json:
    for block in blocks(body):
        if block.get("type") == kind and as_text(block.get(_ID_MEMBERS[kind])) == call:
            return block
    return {}


def tool_slots(transcript: "Transcript", record: Record) -> Iterator[tuple[str, Slot]]:
    """Each call and result of the record, with its tool id."""
    return slots_in(record, transcript.body(record))


def slots_in(record: Record, body: Json) -> Iterator[tuple[str, Slot]]:
    """Yield the same as `tool_slots`, for a record that is already parsed."""
    for position, block in enumerate(blocks(body)):
        if name := _ID_MEMBERS.get(as_text(block.get("type"))):
            yield as_text(block.get(name)), Slot(record, position, block)
