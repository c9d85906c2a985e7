"""Learns about a session without indexing it: from its two ends, or from our own metadata."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..transcript.boundary import LINEAGE_KEY, Boundary, plausible_count
from ..transcript.decoded import RecordContent
from ..transcript.errors import LimitExceeded
from ..transcript.parsing import Json, as_list, as_object, as_text, parse_line
from ..transcript.reader import MAX_LINE
from ..transcript.record import Thread
from ..transcript.record_types import SYNTHETIC_MODEL
from ..transcript.spans import value_end
from ..transcript.speech import person_words
from ..transcript.times import epoch_seconds
from ..transcript.tokens import context_in_use

_WINDOW = 64 * 1024
# One pasted image or logged request can push the last reply out of the first window.
_WIDE_WINDOW = 2 * 1024 * 1024
_MOST_READ_WHOLE = 16 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Ends:
    """The whole records at each end, in file order. In a short file the two overlap."""

    head: list[Json]
    tail: list[Json]

    def last_text(self, kind: str, key: str) -> str | None:
        for record in reversed(self.head + self.tail):
            if record.get("type") == kind and isinstance(text := record.get(key), str):
                return text
        return None

    def directory(self) -> str | None:
        return _first_text(record.get("cwd") for record in self.head + self.tail)

    def last_worked(self) -> float | None:
        """Return the time of the last reply or prompt. A slash command alone is no work."""
        times = (epoch_seconds(as_text(r.get("timestamp"))) for r in self.tail[::-1] if _is_work(r))
        return next(filter(None, times), None)

    def is_empty(self) -> bool:
        """Whether the whole file holds no reply and no prompt, as just after /clear."""
        return self.head is self.tail and not any(map(_is_work, self.head))

    def lineages(self) -> Iterator[Json]:
        """Our own metadata, where it stands in the head."""
        for record in self.head:
            ours = Boundary.of(record).ours if _is_boundary(record) else None
            if ours := ours or as_object(record.get(LINEAGE_KEY)):
                yield ours

    def source_paths(self) -> Iterator[str]:
        """Where our rewrites of this session say that they put their backups."""
        for ours in self.lineages():
            for round_ in map(as_object, [ours, *as_list(ours.get("earlierRounds"))]):
                yield as_text(as_object(round_.get("source")).get("path"))

    def tokens_after_trim(self) -> int | None:
        """Return the tokens that a trim noted, while the session still ends where it did then."""
        leaf = _first_text(record.get("uuid") for record in reversed(self.tail))
        ours = next((ours for ours in self.lineages() if ours.get("leafUuid") == leaf), {})
        return plausible_count(ours.get("estimatedTokens"))

    def branched_from(self) -> str | None:
        """The session that /branch copied this one from, as each copied record says."""
        return _first_text(as_object(r.get("forkedFrom")).get("sessionId") for r in self.head)


def read_ends(path: Path) -> Ends:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        # The record that the window cuts is read to its end: a boundary's list can be long.
        head = _records(file.read(_WINDOW) + file.readline(_WIDE_WINDOW))
        if file.tell() >= size:
            return Ends(head, head)
        tail = _tail(file, size, _WINDOW)
        return Ends(head, tail if any(map(_is_reply, tail)) else _tail(file, size, _WIDE_WINDOW))


def wider_tail(path: Path) -> tuple[list[Json], bool]:
    """Return more of the last records than `read_ends` does, and whether those are all."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        is_whole = size <= _MOST_READ_WHOLE
        return _tail(file, size, size if is_whole else _WIDE_WINDOW), is_whole


def _tail(file: IO[bytes], size: int, window: int) -> list[Json]:
    start = file.seek(max(size - window - 1, 0))
    data = file.read(size - start)
    return _records(data.partition(b"\n")[2] if start else data)


def last_session_id(path: Path) -> str | None:
    """Return the id that the file ends with, or None if it has none or cannot be read."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                for window in (_WINDOW, _WIDE_WINDOW):
                    file.seek(max(os.fstat(file.fileno()).st_size - window, 0))
                    records = map(_parsed, reversed(file.read(window).split(b"\n")))
                    if found := _first_text(record.get("sessionId") for record in records):
                        return found
    return None


def read_object(path: Path) -> Json:
    """Read a small JSON file of the client's. An absent or damaged one is empty."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _parsed(file.read(_WIDE_WINDOW))
    return {}


def context_tokens(ends: Ends) -> int | None:
    """The context in use at the last reply, or after a compaction that made that figure stale."""
    reply: Json | None = None
    for record in reversed(ends.tail):
        if _is_boundary(record):
            return (
                _usage(reply)
                if reply and not _preserves(record, reply)
                else Boundary.of(record).tokens_after
            )
        if reply is None and _is_reply(record):
            reply = record
    if reply is None:
        return None
    # Our own boundary stands at the top of the file, before the records that it preserves.
    for record in ends.head:
        if _is_boundary(record) and _preserves(record, reply):
            return Boundary.of(record).tokens_after
    return _usage(reply)


def _first_text(values: Iterable[object]) -> str | None:
    return next((value for value in values if value and isinstance(value, str)), None)


def typed(records: Iterable[Json]) -> Iterator[str]:
    """Yield the words of each prompt. They are empty where no person wrote it."""
    mine = (r for r in records if r.get("type") == "user" and Thread.MAIN.holds(r))
    return (person_words(record) for record in mine if "toolUseResult" not in record)


def is_command(words: str) -> bool:
    return words.startswith(("/", "!"))


def _is_work(record: Json) -> bool:
    return _is_reply(record) or any(words and not is_command(words) for words in typed([record]))


def _records(data: bytes) -> list[Json]:
    return [record for record in map(_parsed, data.split(b"\n")) if record]


def _parsed(data: bytes) -> Json:
    try:
        return parse_line(data)[0] or {}
    except LimitExceeded:
        return {}


def _is_reply(record: Json) -> bool:
    return (
        record.get("type") == "assistant"
        and Thread.MAIN.holds(record)
        and not record.get("isApiErrorMessage")
        and as_object(record.get("message")).get("model") != SYNTHETIC_MODEL
    )


def _is_boundary(record: Json) -> bool:
    return record.get("subtype") == "compact_boundary" and Thread.MAIN.holds(record)


def _preserves(boundary: Json, reply: Json) -> bool:
    return reply.get("uuid") in (Boundary.of(boundary).listed or ())


def _usage(reply: Json) -> int | None:
    usage = as_object(reply.get("message")).get("usage") or reply.get("usage")
    return plausible_count(context_in_use(usage))


# Finding our own metadata in a file without indexing it.

_MARK = f'"{LINEAGE_KEY}"'.encode()  # Where text only quotes it, a backslash precedes the last.
_LABELS = (b"<!-- cjc v", b"<!-- claude-jsonl-compressor v")  # Our plugin can store only text.
_BLOCK = 1 << 20


def marked_records(path: Path) -> Iterator[RecordContent]:
    """Yield each record that may hold metadata or a label of ours."""
    for line in marked_lines(path):
        yield RecordContent(parse_line(line)[0] or _metadata_in_torn(line))


def marked_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline(MAX_LINE):
            if _is_marked(block):
                yield from filter(_is_marked, block.split(b"\n"))


def _is_marked(data: bytes) -> bool:
    return _MARK in data or any(label in data for label in _LABELS)


def _metadata_in_torn(line: bytes) -> Json:
    """Return our metadata from a line that does not parse, and that a repair may yet salvage."""
    with suppress(ValueError):
        start = line.index(_MARK)
        member = line[start : value_end(line, line.index(b"{", start))]
        return parse_line(b"{" + member + b"}")[0] or {}
    return {}
