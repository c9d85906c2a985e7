"""A reading of a session at half the cost of the full index: links, usage and times.

It weighs and hashes nothing. It also takes messages that have no uuid, in the order of the file.
"""

import os
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from ..progress import listener
from ..transcript import Flag, Record, Role, read_transcript
from ..transcript.parsing import BOM, Json, as_object, as_text, parse_line
from ..transcript.reader import MAX_FILE, MAX_LINE
from ..transcript.record_types import NODE_TYPES, SYNTHETIC_MODEL, role_of
from ..transcript.speech import person_words
from ..transcript.tokens import context_in_use
from .clock import seconds

IDLE_SECONDS = 30 * 60
# Spans end on this grid of the clock, so that a copy of part of a session has the same spans.
_SPAN_SECONDS = 10 * 60
_LINES_TO_RECOGNIZE = 1000
_PROGRESS_STEP = 32 << 20
_LINKED = NODE_TYPES | {"progress"}
_NODE = Role.NODE


class Span(NamedTuple):
    """A stretch of work, with the uuids of its first and last messages."""

    start: float
    end: float
    first: str
    last: str


@dataclass(slots=True)
class Skim:
    file: IO[bytes]
    records: list[Record] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    unreadable: int = 0  # A torn last line, which an open session may have, is not counted.
    forked: bool = False

    def body(self, record: Record) -> Json:
        self.file.seek(record.offset)
        return parse_line(self.file.read(record.length), record.line)[0] or {}


def skim(file: IO[bytes]) -> Skim:
    """For a file that is no session, or is past a limit, raises what the full reader does."""
    size = file.seek(0, os.SEEK_END)
    found = Skim(file)
    if size > MAX_FILE or not _read(found, size) or not _is_session(found.records):
        read_transcript(file)
    return found


def _is_session(records: list[Record]) -> bool:
    return any(r.role not in (Role.UNKNOWN, Role.BLANK, Role.UNREADABLE) for r in records)


def _read(found: Skim, size: int) -> bool:
    """False if it gave up early."""
    readline, records, activity = found.file.readline, found.records, _Activity(found.spans)
    offset, line, next_report = found.file.seek(0), 0, _PROGRESS_STEP
    while offset < size and (raw := readline(MAX_LINE + 1)):
        line += 1
        length = len(raw)
        if length > MAX_LINE:
            return False
        body = parse_line(raw, line)[0]
        if body is None:
            role = Role.UNREADABLE if raw.removeprefix(BOM).strip() else Role.BLANK
            found.unreadable += role is Role.UNREADABLE and raw.endswith(b"\n")
            records.append(Record(line, offset, length, role))
        elif (kind := as_text(body.get("type"))) in _LINKED:
            record = _linked(body, kind, line, offset, length)
            records.append(record)
            if kind == "user" or kind == "assistant":
                activity.note(seconds(body.get("timestamp")), record.uuid)
                found.forked |= "forkedFrom" in body
        else:
            session = as_text(body.get("sessionId"))
            records.append(Record(line, offset, length, role_of(kind), kind, 0, None, session))
        offset += length
        if line == _LINES_TO_RECOGNIZE and not _is_session(records):
            if any(record.role is not Role.BLANK for record in records):
                return False
        if offset >= next_report:
            listener().advance("Reading", offset, size)
            next_report = offset + _PROGRESS_STEP
    activity.close()
    return True


def _linked(body: Json, kind: str, line: int, offset: int, length: int) -> Record:
    get = body.get
    uuid, parent, session = get("uuid"), get("parentUuid"), get("sessionId")
    flags = Flag.SIDECHAIN if get("isSidechain") else 0
    if type(uuid) is not str:
        uuid = ""
    if type(session) is not str:
        session = ""
    if type(parent) is not str:
        parent = None
        flags |= 0 if "parentUuid" in body else Flag.NO_PARENT_MEMBER
    if kind == "assistant":
        message = as_object(get("message"))
        if message.get("model") == SYNTHETIC_MODEL or get("isApiErrorMessage"):
            flags |= Flag.SYNTHETIC
        response = as_text(message.get("id")) or uuid or str(line)
        context = context_in_use(message.get("usage") or get("usage"))
        return Record(
            line, offset, length, _NODE, kind, flags, parent, session, uuid, "", response,
            context=context,
        )  # fmt: skip
    subtype = ""
    if kind == "user":
        flags |= _speaker(body)
    elif kind == "system":
        subtype = as_text(get("subtype"))
        flags |= Flag.BOUNDARY if subtype == "compact_boundary" else 0
    role = Role.PROGRESS if kind == "progress" else _NODE
    return Record(line, offset, length, role, kind, flags, parent, session, uuid, subtype)


def _speaker(body: Json) -> int:
    """PERSON only where a turn starts, since a skimmed record does not list its results."""
    if body.get("isCompactSummary"):
        return Flag.SUMMARY
    if body.get("isMeta"):
        return Flag.META
    content = as_object(body.get("message")).get("content")
    if type(content) is list:
        for block in content:
            if type(block) is dict and block.get("type") == "tool_result":
                return 0
    return Flag.PERSON if person_words(body) else 0


class _Activity:
    """Collects spans. The time between two messages is active unless it is a long pause."""

    def __init__(self, spans: list[Span]) -> None:
        self._spans = spans
        self._start = self._end = self._limit = 0.0
        self._first = self._last = ""

    def note(self, time: float | None, uuid: str) -> None:
        if time is None:
            return
        if self._end <= time < self._limit:
            self._end, self._last = time, uuid
        elif not self._end - IDLE_SECONDS <= time < self._end:  # Else a little out of order.
            self.close()
            self._start = self._end if 0 <= time - self._end <= IDLE_SECONDS else time
            self._end, self._first, self._last = time, uuid, uuid
            self._limit = (time // _SPAN_SECONDS + 1) * _SPAN_SECONDS

    def close(self) -> None:
        if self._limit:
            self._spans.append(Span(self._start, self._end, self._first, self._last))
