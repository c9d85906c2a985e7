"""Whole records inside a line that does not parse."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .errors import LimitExceeded
from .parsing import BOM, Json, as_text, parse_line
from .reader import Transcript
from .record import Record
from .record_types import Role, role_of
from .spans import value_end

# Inside a string the quotes would be escaped, so this finds no record that is merely quoted.
_OBJECT = re.compile(rb'\{\s*"\w+"\s*:')
_FILLER = rb"(?:[\0\s]|" + BOM + rb")*+"
_ONLY_FILLER = re.compile(_FILLER)
_RECORD_ENDS = re.compile(rb"\s*+(?:\Z|[{\0]|" + BOM + rb")")
_MOST_UNCLOSED = 1000


class Piece(NamedTuple):
    data: bytes
    body: Json | None  # None for a torn fragment.


def pieces_of(transcript: Transcript, line: Record) -> list[Piece]:
    """The line's whole records and torn fragments, in order, without the NULs between them."""
    raw, pieces, done = transcript.raw(line), list[Piece](), 0
    for start, end, body in _records(raw, line.line):
        pieces += [*_fragment(raw, done, start), Piece(raw[start:end], body)]
        done = end
    return [*pieces, *_fragment(raw, done, len(raw))]


def buried_records(transcript: Transcript, line: Record) -> list[Json]:
    return [body for _, _, body in _records(transcript.raw(line), line.line)]


def _fragment(raw: bytes, start: int, end: int) -> list[Piece]:
    if _ONLY_FILLER.fullmatch(raw, start, end):
        return []
    return [Piece(raw[start:end].strip(b"\0\r"), None)]


def _records(raw: bytes, line: int) -> Iterator[tuple[int, int, Json]]:
    at = done = unclosed = 0
    while found := _OBJECT.search(raw, at):
        start = found.start()
        try:
            at = value_end(raw, start)
            body = parse_line(raw[start:at], line)[0]
        except ValueError:
            body = None
        if body is None:
            at, unclosed = start + 1, unclosed + 1
            if unclosed > _MOST_UNCLOSED:
                raise LimitExceeded("The line is nested deeper than 500 levels.", line=line)
        elif as_text(body.get("type")):
            opens = raw[start - 1 : start] == b"\0" or _ONLY_FILLER.fullmatch(raw, done, start)
            # An object that was nested in a torn record shows at most one of these signs.
            if bool(opens) + bool(_RECORD_ENDS.match(raw, at)) + _stands_alone(body) >= 2:
                yield start, at, body
                done = at


def _stands_alone(body: Json) -> bool:
    role = role_of(body["type"])
    if role in (Role.NODE, Role.PROGRESS):
        return all(member in body for member in ("uuid", "parentUuid", "sessionId"))
    return role is not Role.UNKNOWN or "sessionId" in body
