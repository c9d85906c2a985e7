"""What `stats` counts: a digest of each file, the index that keeps them, and their totals.

A digest holds no transcript text. History that a fork has copied counts once.
"""

import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from ..claude.store.settings import started_in
from ..claude.transcript import Record, Transcript, open_outline
from ..claude.transcript.errors import LimitExceeded
from ..claude.transcript.parsing import Json, as_object, as_text, encode, parse_line
from ..claude.transcript.times import epoch_seconds
from ..errors import CompressorError, FileAccessError
from ..fingerprint import file_signature
from ..progress import Listener, listener, listening
from .compactions import find_compactions
from .events import describe

if TYPE_CHECKING:
    from sqlite3 import Connection

IDLE_SECONDS = 30 * 60
# Spans end on this grid of the clock, so that a copy of part of a session has the same spans.
_SPAN_SECONDS = 10 * 60
_UP_TO_TENS_OF_MINUTES = len("2026-01-31T23:5")

_LEAST_SECONDS = 6 * 60  # A tenth of an hour.

_TABLES = "CREATE TABLE files (path BLOB PRIMARY KEY, signature TEXT, digest BLOB, crc INTEGER);"
_INDEX_VERSION = 3  # Raise it whenever the same file would give a different digest.
_SAVE_EVERY = 200  # Files. An interrupted first run keeps most of its work.
_CLOCK_SLACK = 86_400  # Seconds by which a file's time may be behind its records' times.


class Span(NamedTuple):
    """A stretch of work, with the uuids of its first and last messages."""

    start: float
    end: float
    first: str
    last: str


class Activity:
    """Collects spans. The time between two messages is active unless it is a long pause."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self._start = self._end = self._limit = 0.0
        self._first = self._last = self._stamp = ""
        self._same_span: tuple[str, ...] = ()  # How a time within the present span begins.

    def note(self, stamp: object, uuid: str) -> None:
        if type(stamp) is not str:
            return
        if stamp.startswith(self._same_span) and stamp >= self._stamp:  # Most need no parsing.
            self._stamp, self._last = stamp, uuid
            return
        self._end = epoch_seconds(self._stamp) or self._end
        time = epoch_seconds(stamp)
        if time is None or self._end - IDLE_SECONDS <= time < self._end:  # A little out of order.
            return
        if not self._end <= time < self._limit:
            self.close()
            self._start = self._end if 0 <= time - self._end <= IDLE_SECONDS else time
            self._first, self._limit = uuid, (time // _SPAN_SECONDS + 1) * _SPAN_SECONDS
        self._end, self._stamp, self._last = time, stamp, uuid
        self._same_span = (stamp[:_UP_TO_TENS_OF_MINUTES],) if stamp.endswith("Z") else ()

    def close(self) -> None:
        if self._limit:
            end = epoch_seconds(self._stamp) or self._end
            self.spans.append(Span(self._start, end, self._first, self._last))


class Mark(NamedTuple):
    """A counted compaction."""

    identity: str
    kind: str
    time: float | None
    messages_since_previous: int


@dataclass(frozen=True, slots=True)
class Digest:
    marks: list[Mark]
    spans: list[Span]
    forked: bool = False  # It says that it holds another session's history.
    unreadable_lines: int = 0
    refusal: str = ""  # The error's code, where nothing could be read.
    directory: str = ""

    @classmethod
    def of_file(cls, path: Path) -> Self:
        if not path.stat().st_size:  # The client leaves empty files behind.
            return cls([], [])
        activity, says_forked = Activity(), False

        def visit(record: Record, body: Json) -> None:
            nonlocal says_forked
            # A plugin's copy has the time of its original.
            if (record.type == "assistant" or record.type == "user") and not record.copy_of:
                activity.note(body.get("timestamp"), record.uuid)
                says_forked = says_forked or "forkedFrom" in body

        try:
            with open_outline(path, visit, replies=False) as found:
                marks, unreadable = _marks(found, says_forked), found.unreadable_lines()
                directory = _directory(path, found) if marks else ""  # Only these are listed.
        except CompressorError as error:
            return cls([], [], refusal=error.code)
        activity.close()
        first = next((record.session for record in found.records if record.uuid), "")
        forked = says_forked or first not in ("", path.stem)
        return cls(marks, activity.spans, forked, unreadable, "", directory)

    def encode(self) -> bytes:
        marks, spans = [*map(tuple, self.marks)], [*map(tuple, self.spans)]
        members = [marks, spans, self.forked, self.unreadable_lines, self.refusal, self.directory]
        return encode({"digest": members})

    @classmethod
    def decode(cls, data: bytes) -> Self:
        marks, spans, *rest = as_object(parse_line(data)[0])["digest"]
        return cls([*map(Mark._make, marks)], [*map(Span._make, spans)], *rest)


def _directory(path: Path, found: Transcript) -> str:
    ends = (next((r for r in rs if r.uuid), None) for rs in (found.records, found.records[::-1]))
    return str(started_in(path, [found.body(record) for record in ends if record]) or "")


def _marks(found: Transcript, forked: bool) -> list[Mark]:
    compactions = find_compactions(found).counted
    marks = []
    for entry, event in zip(compactions, describe(found, compactions), strict=True):
        # The same for each copy of the event. A fork that renames records says what they were.
        body = found.body(entry.sign.record) if forked else {}
        uuid = as_text(as_object(body.get("forkedFrom")).get("messageUuid"))
        text = (event.leaf_uuid or event.session_id, event.compaction_summary or entry.line)
        identity = hashlib.sha256(ascii(uuid or entry.sign.record.uuid or text).encode())
        since, time = entry.messages_since_previous, epoch_seconds(event.timestamp)
        marks.append(Mark(identity.hexdigest()[:24], entry.kind, time, since))
    return marks


@dataclass(frozen=True, slots=True)
class SessionFile:
    path: Path
    modified: float
    digest: Digest


@dataclass(frozen=True, slots=True)
class SessionActivity:
    """What happened in the period in this file, and in none that it was copied from."""

    path: Path
    marks: list[Mark]
    seconds: float
    directory: str


def activity_by_session(files: list[SessionFile], since: float | None) -> list[SessionActivity]:
    """One for each file with anything in the period. An undated event is in no period."""
    counted: set[str] = set()
    claimed: dict[str, Span] = {}
    found = []
    for file in sorted(files, key=_originals_first):
        marks = [
            mark
            for mark in file.digest.marks
            if mark.identity not in counted
            if since is None or (mark.time is not None and mark.time >= since)
        ]
        counted.update(mark.identity for mark in marks)
        spans = [span for span in file.digest.spans if span.end >= (since or 0)]
        seconds = sum(_claim(span, claimed, since or 0) for span in spans)
        if marks or spans:
            found.append(SessionActivity(file.path, marks, seconds, file.digest.directory))
    return found


def per_hour(count: int, seconds: float) -> float | None:
    """None for compactions in too little time for a rate to mean anything."""
    if not count:
        return 0.0
    return round(count * 3600 / seconds, 3) if seconds >= _LEAST_SECONDS else None


def _originals_first(file: SessionFile) -> tuple[bool, float, float, str]:
    """A fork that does not say so starts no earlier than its original, and is usually newer."""
    spans = file.digest.spans
    return file.digest.forked, spans[0].start if spans else 0, file.modified, file.path.name


def _claim(span: Span, claimed: dict[str, Span], since: float) -> float:
    """The span's seconds, less those of a span that begins or ends with the same message."""
    start = max(span.start, since)
    twin = claimed.get(span.first) or claimed.get(span.last)
    shared = max(0, min(span.end, twin.end) - max(start, twin.start)) if twin else 0
    if span.first and (twin is None or span.end > twin.end):
        claimed[span.first] = claimed[span.last] = span
    return span.end - start - shared


def read_digests(
    paths: list[Path], since: float | None, folder: Path
) -> tuple[list[SessionFile], int]:
    """Return the digests of the files changed `since`, and how many files had to be read."""
    from ..cache import Cache  # SQLite and the lock would slow the start of other commands.

    cache = Cache("stats", _INDEX_VERSION, _TABLES)
    return cache.use(folder, lambda db: _refresh(db, paths, since))


def _refresh(
    db: "Connection", paths: list[Path], since: float | None
) -> tuple[list[SessionFile], int]:
    files, files_read = [], 0
    for done, path in enumerate(paths):
        try:
            status = path.stat()
            if since and status.st_mtime < since - _CLOCK_SLACK:
                continue
            # Taken before the read, so a file that grows meanwhile is read again next time.
            signature = ":".join(map(str, file_signature(status)))
            if (digest := _stored(db, path, signature)) is None:
                listener().advance("Indexing", done, len(paths))
                with listening(Listener()):
                    digest = Digest.of_file(path)
                if digest.refusal != LimitExceeded.code:  # Another run may have more memory.
                    _store(db, path, signature, digest)
                files_read += 1
                if files_read % _SAVE_EVERY == 0:
                    db.commit()
            files.append(SessionFile(path, status.st_mtime, digest))
        except FileNotFoundError:
            continue
        except OSError:
            files.append(SessionFile(path, 0, Digest([], [], refusal=FileAccessError.code)))
    _forget_deleted(db)
    db.commit()
    return files, files_read


def _stored(db: "Connection", path: Path, signature: str) -> Digest | None:
    """Return the stored digest, if it is whole and the file still has that signature."""
    query = "SELECT digest, crc FROM files WHERE path = ? AND signature = ?"
    for data, crc in db.execute(query, [os.fsencode(path), signature]).fetchall():
        if zlib.crc32(data) == crc:
            return Digest.decode(data)
    return None


def _store(db: "Connection", path: Path, signature: str, digest: Digest) -> None:
    data = digest.encode()
    row = [os.fsencode(path), signature, data, zlib.crc32(data)]
    db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", row)


def _forget_deleted(db: "Connection") -> None:
    for (path,) in db.execute("SELECT path FROM files").fetchall():
        if not os.path.exists(path):  # noqa: PTH110
            db.execute("DELETE FROM files WHERE path = ?", [path])
