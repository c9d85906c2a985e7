"""What `stats` counts: a digest of each file, the index that keeps them, and their totals.

A digest holds no transcript text. History that a fork has copied counts once.
"""

import hashlib
import json
import os
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from ..claude.store.settings import directory_of
from ..claude.transcript.decoded import RecordContent, visiting_contents
from ..claude.transcript.errors import LimitExceeded
from ..claude.transcript.reader import Transcript, open_outline
from ..claude.transcript.record import Record
from ..claude.transcript.times import epoch_seconds
from ..errors import CompressorError, FileAccessError
from ..fingerprint import file_signature
from ..progress import Listener, listener, listening
from .compactions import find_compactions
from .events import describe

if TYPE_CHECKING:
    from sqlite3 import Connection

_IDLE_SECONDS = 30 * 60  # A longer pause between two messages is not active time.
# Spans end on this grid of the clock, so that a copy of part of a session has the same spans.
_SPAN_SECONDS = 10 * 60
_LEAST_SECONDS = 6 * 60  # In less active time, a rate means nothing.
_CLOCK_SLACK = 86_400  # Seconds by which a file's time may be behind its records' times.

_INDEX_VERSION = 4  # Raise it whenever the same file would give a different digest.
_TABLES = "CREATE TABLE files (path BLOB PRIMARY KEY, signature TEXT, digest BLOB, crc INTEGER);"
_SAVE_EVERY = 200  # Files. An interrupted first run keeps most of its work.


class Span(NamedTuple):
    """A stretch of work, with the uuids of its first and last messages."""

    start: float
    end: float
    first: str
    last: str


class _Spans:
    """Collects spans from the times of messages, in file order."""

    def __init__(self) -> None:
        self._closed: list[Span] = []
        self._start = self._end = self._limit = 0.0
        self._first = self._last = ""

    def add(self, time: float, uuid: str) -> None:
        if self._end - _IDLE_SECONDS <= time < self._end:  # It is only a little out of order.
            return
        if not self._end <= time < self._limit:
            self._closed += self._open_span()
            self._start = self._end if 0 <= time - self._end <= _IDLE_SECONDS else time
            self._first, self._limit = uuid, (time // _SPAN_SECONDS + 1) * _SPAN_SECONDS
        self._end, self._last = time, uuid

    def all(self) -> list[Span]:
        return self._closed + self._open_span()

    def _open_span(self) -> list[Span]:
        return [Span(self._start, self._end, self._first, self._last)] if self._limit else []


class CountedCompaction(NamedTuple):
    """What the index keeps of a compaction."""

    identity: str  # The same in each fork that has copied it.
    kind: str
    time: float | None
    messages_since_previous: int


@dataclass(frozen=True, slots=True)
class Digest:
    """All that `stats` needs of one file."""

    compactions: list[CountedCompaction]
    spans: list[Span]
    forked: bool = False  # It says that it holds another session's history.
    unreadable_lines: int = 0
    refusal: str = ""  # The error's code, where nothing could be read.
    directory: str = ""

    @classmethod
    def of_file(cls, path: Path) -> Self:
        if not path.stat().st_size:  # The client leaves empty files behind.
            return cls([], [])
        spans, says_forked = _Spans(), False

        def note(record: Record, content: RecordContent) -> None:
            nonlocal says_forked
            # A plugin's copy has the time of its original.
            if record.type in ("user", "assistant") and not record.copy_of:
                if (time := epoch_seconds(content.time)) is not None:
                    spans.add(time, record.uuid)
                says_forked = says_forked or content.is_forked

        try:
            with open_outline(path, visiting_contents(note), replies=False) as transcript:
                compactions, unreadable = _counted(transcript), transcript.unreadable_lines()
                # Only a session that compacted is listed with its folder.
                directory = directory_of(path, transcript) if compactions else None
        except CompressorError as error:
            return cls([], [], refusal=error.code)
        first = next((record.session for record in transcript.records if record.uuid), "")
        forked = says_forked or first not in ("", path.stem)
        return cls(compactions, spans.all(), forked, unreadable, directory=str(directory or ""))

    def encode(self) -> bytes:
        return json.dumps([getattr(self, field.name) for field in fields(self)]).encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        compactions, spans, *rest = json.loads(data)
        return cls([*map(CountedCompaction._make, compactions)], [*map(Span._make, spans)], *rest)


def _counted(transcript: Transcript) -> list[CountedCompaction]:
    compactions = find_compactions(transcript).counted
    found = []
    for entry, event in zip(compactions, describe(transcript, compactions), strict=True):
        # A fork that renames records says what they were. A legacy summary has no uuid at all.
        record = entry.marker.record
        uuid = RecordContent.of(transcript, record).forked_from or record.uuid
        legacy = (event.leaf_uuid or event.session_id, event.compaction_summary or entry.line)
        identity = hashlib.sha256(ascii(uuid or legacy).encode()).hexdigest()[:24]
        time = epoch_seconds(event.timestamp)
        found.append(CountedCompaction(identity, entry.kind, time, entry.messages_since_previous))
    return found


@dataclass(frozen=True, slots=True)
class SessionFile:
    path: Path
    modified: float
    digest: Digest


@dataclass(frozen=True, slots=True)
class SessionActivity:
    """What happened in the period in this file, and in none that it was copied from."""

    path: Path
    compactions: list[CountedCompaction]
    seconds: float
    directory: str


def activity_by_session(files: list[SessionFile], since: float | None) -> list[SessionActivity]:
    """Return each file's part of the period, if it has any. An undated event is in no period."""
    counted: set[str] = set()
    claimed: dict[str, Span] = {}
    found = []
    for file in sorted(files, key=_originals_first):
        compactions = [
            each
            for each in file.digest.compactions
            if each.identity not in counted
            if since is None or (each.time is not None and each.time >= since)
        ]
        counted.update(each.identity for each in compactions)
        spans = [span for span in file.digest.spans if span.end >= (since or 0)]
        seconds = sum(_claim(span, claimed, since or 0) for span in spans)
        if compactions or spans:
            found.append(SessionActivity(file.path, compactions, seconds, file.digest.directory))
    return found


def per_hour(count: int, seconds: float) -> float | None:
    """Return the rate, or None where the time is too short for one."""
    if not count:
        return 0.0
    return round(count * 3600 / seconds, 3) if seconds >= _LEAST_SECONDS else None


def _originals_first(file: SessionFile) -> tuple[bool, float, float, str]:
    """A fork that does not say so starts no earlier than its original, and is usually newer."""
    spans = file.digest.spans
    return file.digest.forked, spans[0].start if spans else 0, file.modified, file.path.name


def _claim(span: Span, claimed: dict[str, Span], since: float) -> float:
    """Return the span's seconds, less those of one that begins or ends with the same message."""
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
