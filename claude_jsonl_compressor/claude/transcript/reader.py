"""Opens a session: one streaming pass indexes and hashes it, or says why it is no session."""

import gc
import hashlib
import io
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO

from ...fingerprint import Fingerprint
from ...progress import listener
from .errors import LimitExceeded, NotASession, SourceRewritten, WrongEncoding
from .indexing import Indexer
from .memo import KindIndex, Memo
from .parsing import BOM, Json, as_object, parse_line
from .record import Record, Thread
from .record_types import QUESTION_TOOL, Role, role_of
from .speech import Speech, speech_of
from .tokens import Estimator, Model, NoEstimate, model_of

Shortcut = Callable[[bytes], Record | None]  # May know a long line's record without parsing it.
Visit = Callable[[Record, Json], None]  # Sees each record while it is parsed.

MAX_FILE = 8 << 30
MAX_LINE = 256 << 20
_LINES_TO_RECOGNIZE = 1000
_LONG_LINE = 2048
_BLOCK = 1 << 16
_PROGRESS_STEP = 8 << 20
_POSITIONED = (io.BufferedReader, io.BufferedRandom) if hasattr(os, "pread") else ()
_SIDE_TYPE = re.compile(rb'\{"type":"([a-z-]{1,40})",')
_LINK = b'Uuid"'  # A message has a `parentUuid`, and a pointer that counts has a `leafUuid`.


@dataclass(frozen=True)
class Transcript:
    """The index of a session, with the open file behind it. `records[n - 1]` is line n."""

    file: IO[bytes]
    records: list[Record]
    fingerprint: Fingerprint
    estimator: Estimator
    questions: frozenset[str]  # The ids of the calls that ask a person.
    thread: Thread = field(default=Thread.MAIN, kw_only=True)
    memo: Memo = field(default_factory=Memo, kw_only=True, repr=False, compare=False)

    @property
    def model(self) -> Model:
        """The model of the newest reply."""
        return self.estimator.model

    def has(self, flags: int = 0, kind: str | None = None) -> bool:
        """Return whether any record has one of the flags, or this type or subtype."""
        return self._kinds.has(flags, kind)

    def find(
        self, flags: int = 0, kind: str | None = None, tools: Collection[str] = ()
    ) -> list[Record]:
        """Return the records that `KindIndex.places` finds."""
        return [self.records[at] for at in self._kinds.places(flags, kind, tools)]

    def among(self, records: Iterable[Record], flags: int, kind: str | None = None) -> list[Record]:
        """Return those of `records` that have one of the flags, or this subtype."""
        if not self.has(flags, kind):
            return []
        return [record for record in records if record.flags & flags or record.subtype == kind]

    @cached_property
    def _kinds(self) -> KindIndex:
        return self.memo.kinds(("kinds", bool(self.questions)), self.records)

    @cached_property
    def unreadable(self) -> list[Record]:
        untyped = (self.records[at] for at in self._kinds.of_type(""))
        return [record for record in untyped if record.role is Role.UNREADABLE]

    def whole_line(self, record: Record) -> bytes:
        if type(self.file) in _POSITIONED:  # A seek would refill the whole buffer for one line.
            data = os.pread(self.file.fileno(), record.length, record.offset)
        else:
            self.file.seek(record.offset)
            data = self.file.read(record.length)
        if len(data) != record.length:
            raise SourceRewritten("The session shrank while it was read.", remedy="Run again.")
        return data

    def raw(self, record: Record) -> bytes:
        """The record's own bytes, with no BOM and no line end."""
        return self.whole_line(record).removeprefix(BOM).rstrip(b"\r\n")

    def body(self, record: Record) -> Json:
        return parse_line(self.whole_line(record), record.line)[0] or {}

    def unreadable_lines(self) -> int:
        """Count the unreadable lines, but not a torn last one, which an open session may have."""
        last = self.records[-1]
        growing = last.role is Role.UNREADABLE and not self.whole_line(last).endswith(b"\n")
        return len(self.unreadable) - growing

    def words(self, record: Record) -> str:
        """What a person typed or chose in the record, or may have."""
        return self.speech(record).words

    def speech(self, record: Record) -> Speech:
        return speech_of(self.body(record), self.questions)


@contextmanager
def open_transcript(
    path: Path,
    size: int | None = None,
    shortcut: Shortcut | None = None,
    estimator: Estimator | None = None,
    *,
    thread: Thread = Thread.MAIN,
    hashed: bool = True,
) -> Iterator[Transcript]:
    """Index the file as it is now, or its first `size` bytes, as the conversation of `thread`.

    Whoever never names the file by its fingerprint can spare the hash, a sixth of the time.
    """
    with opened(path) as file:
        yield read_transcript(file, size, estimator, shortcut, thread=thread, hashed=hashed)


@contextmanager
def open_outline(
    path: Path, visit: Visit | None = None, *, replies: bool = True, thread: Thread = Thread.MAIN
) -> Iterator[Transcript]:
    """The same index at less cost, for counting and never for rewriting: no tokens and no hash.

    It takes a file with no messages too, and reads those that have no uuid. Without
    `replies`, their blocks are not read either, so what is live cannot be told.
    """
    with opened(path) as file:
        estimator = NoEstimate(Model())
        scan = Scan(_Outliner(estimator, thread, replies), visit=visit)
        records = scan.read(file, readable_size(file, None))
        if all(record.role in UNRECOGNIZED for record in records):
            raise not_a_session(_head(file), records)
        yield Transcript(file, records, scan.fingerprint, estimator, frozenset(), thread=thread)


def skipping(*roles: Role) -> Shortcut:
    """Passes over long side records of these roles, which can be half of a file.

    The client loads nothing from such a line, whole or torn, so only those who look for torn lines
    need it parsed. One that may have a message or a pointer glued behind it still is.
    """

    @lru_cache
    def side_record(kind: bytes) -> Record:
        return Record(0, 0, 0, role_of(kind.decode()), kind.decode())

    def shortcut(raw: bytes) -> Record | None:
        if not (found := _SIDE_TYPE.match(raw)) or not raw.endswith(b"}\n"):
            return None
        record = side_record(found[1])
        return record if record.role in roles and _LINK not in raw else None

    return shortcut


FOR_READING = skipping(Role.TEXT_COPY, Role.CHECKPOINT)  # For whoever writes no session.


def read_transcript(
    file: IO[bytes],
    size: int | None = None,
    estimator: Estimator | None = None,
    shortcut: Shortcut | None = None,
    *,
    thread: Thread = Thread.MAIN,
    hashed: bool = True,
) -> Transcript:
    size = readable_size(file, size)
    estimator = estimator or Estimator(newest_model(file, size, thread))
    scan = Scan(Indexer(estimator, thread), hashlib.sha256() if hashed else None, shortcut=shortcut)
    records = scan.read(file, size)
    return transcript_of(file, records, scan.fingerprint, estimator, thread, Memo())


def transcript_of(
    file: IO[bytes],
    records: list[Record],
    fingerprint: Fingerprint,
    estimator: Estimator,
    thread: Thread,
    memo: Memo,
) -> Transcript:
    """Finish the index of a whole file, with what no single line tells."""
    if not any(record.role is Role.NODE for record in records):
        raise not_a_session(_head(file), records)
    transcript = Transcript(
        file, records, fingerprint, estimator, frozenset(), thread=thread, memo=memo
    )
    if not (questions := frozenset(_questions(transcript.find(tools=[QUESTION_TOOL])))):
        return transcript
    # Afterwards, since a result may be written before its call.
    transcript = replace(transcript, records=list(records), questions=questions)
    for record in records:
        if record.results and record.is_on_thread and not questions.isdisjoint(record.results):
            flags = record.flags | transcript.speech(record).flags
            transcript.records[record.line - 1] = record._replace(flags=flags)
    return transcript


def _questions(records: list[Record]) -> Iterator[str]:
    for record in records:
        pairs = zip(record.calls, record.tools, strict=True)
        yield from (call for call, tool in pairs if tool == QUESTION_TOOL)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        what = "a folder" if stat.S_ISDIR(mode) else "not a regular file"
        raise NotASession(f"{path} is {what}.", remedy=WHERE_SESSIONS_ARE)
    with path.open("rb", buffering=_BLOCK) as file:
        try:
            yield file
        except RecursionError:
            raise LimitExceeded("A record is nested deeper than 500 levels.") from None
        except MemoryError:
            raise LimitExceeded(
                "The session needs more memory than this process may use.",
                remedy="Raise the memory limit.",
            ) from None


def readable_size(file: IO[bytes], most: int | None) -> int:
    """Return how many bytes to read, or refuse a file that is too large or not UTF-8."""
    present = file.seek(0, os.SEEK_END)
    size = present if most is None else min(most, present)
    if size > MAX_FILE:
        raise LimitExceeded(f"The file has {size:,} bytes; the limit is 8 GB.")
    require_utf8(_head(file))
    return size


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(64)


class _Outliner(Indexer):
    def __init__(self, estimator: Estimator, thread: Thread, replies: bool) -> None:
        super().__init__(estimator, thread)
        self._replies = replies

    def index(self, body: Json, line: int, offset: int, length: int, flags: int) -> Record:
        if not self._replies and body.get("type") == "assistant":
            as_object(body.get("message"))["content"] = []
        record = super().index(body, line, offset, length, flags)
        if record.role is Role.UNKNOWN and role_of(record.type) is not Role.UNKNOWN:
            # With no uuid, the client no more loads it than a copy.
            record = super().index(body | {"uuid": str(line)}, line, offset, length, flags)
            record = record._replace(uuid="", role=Role.TEXT_COPY)
        return record


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The index has no cycles, and collecting over it would grow faster than the file."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@dataclass
class Scan:
    """A pass over a file's lines. It can go on from any line's start, given the hash so far."""

    indexer: Indexer
    digest: "hashlib._Hash | None" = None  # Of the bytes before `offset`, if a hash is wanted.
    offset: int = 0
    line: int = 0  # How many lines lie before `offset`.
    shortcut: Shortcut | None = None
    visit: Visit | None = None

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.offset, self.digest.hexdigest() if self.digest else "")

    @_collector_paused()
    def read(self, file: IO[bytes], size: int) -> list[Record]:
        """Return the records from `offset` up to byte `size`, and move on to there."""
        records: list[Record] = []
        next_report = self.offset + _PROGRESS_STEP
        file.seek(self.offset)
        while raw := file.readline(min(size - self.offset, MAX_LINE + 1)):
            self.line += 1
            if len(raw) > MAX_LINE:
                raise LimitExceeded("The line is longer than the limit of 256 MB.", line=self.line)
            if self.digest:
                self.digest.update(raw)
            records.append(self._record(raw))
            self.offset += len(raw)
            if self.line == len(records) == _LINES_TO_RECOGNIZE and is_foreign(records):
                raise not_a_session(_head(file), records)
            if self.offset >= next_report:
                listener().advance("Reading", self.offset, size)
                next_report = self.offset + _PROGRESS_STEP
        return records

    def _record(self, raw: bytes) -> Record:
        line, offset, length = self.line, self.offset, len(raw)
        if self.shortcut and length > _LONG_LINE and (known := self.shortcut(raw)):
            return known._replace(line=line, offset=offset, length=length)
        body, flags = parse_line(raw, line)
        if body is None:
            role = Role.UNREADABLE if raw.removeprefix(BOM).strip() else Role.BLANK
            return Record(line, offset, length, role, flags=flags)
        record = self.indexer.index(body, line, offset, length, flags)
        if self.visit:
            self.visit(record, body)
        return record


def newest_model(file: IO[bytes], size: int, thread: Thread) -> Model:
    """The model that will tokenize all of the history is the one in use at its end."""
    for raw in lines_backwards(file, size):
        if b'"model"' in raw and b'"assistant"' in raw:
            body = parse_line(raw)[0] or {}
            if thread.holds(body) and (model := model_of(body)):
                return model
    return Model()


def lines_backwards(file: IO[bytes], size: int) -> Iterator[bytes]:
    end = size  # Of the line whose start is still to be found.
    for stop in range(size, 0, -_BLOCK):
        start = file.seek(max(0, stop - _BLOCK))
        block = file.read(stop - start)
        at = len(block)
        while (at := block.rfind(b"\n", 0, at)) >= 0 or not start:
            begin = start + at + 1
            if end <= stop:
                yield block[at + 1 : end - start]
            else:
                file.seek(begin)
                yield file.read(end - begin)
            end = begin
            if at < 0:
                return
        if end - start > MAX_LINE:  # The index will refuse it.
            return


# Whether a file is a session at all, and if not, what it seems to be.

WHERE_SESSIONS_ARE = "Sessions are the .jsonl files under ~/.claude/projects; `list` shows them."
UNRECOGNIZED = (Role.UNKNOWN, Role.BLANK, Role.UNREADABLE)


def require_utf8(head: bytes) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff", b'{\0"\0', b'\0{\0"')):
        raise WrongEncoding(
            "The file is UTF-16 or UTF-32, as a PowerShell redirect writes it; sessions are UTF-8.",
            remedy="Copy the original with Copy-Item, or convert with `iconv -f UTF-16 -t UTF-8`.",
        )


def is_foreign(records: list[Record]) -> bool:
    roles = {record.role for record in records}
    return roles <= set(UNRECOGNIZED) and roles != {Role.BLANK}


def not_a_session(head: bytes, records: list[Record]) -> NotASession:
    roles = {record.role for record in records}
    if roles <= {Role.BLANK}:
        cause = "The file is empty."
    elif head.removeprefix(BOM).lstrip().startswith(b"[") and Role.UNREADABLE in roles:
        cause = "The file starts like a JSON array; a session has one JSON object a line."
    elif head.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")):
        cause = "The file is a compressed archive; unpack it first."
    elif roles <= {Role.BLANK, Role.UNREADABLE}:
        cause = "No line of the file is a JSON object; a session has one on each line."
    elif is_foreign(records):
        cause = "The file has JSON lines, but none is a Claude Code record."
    else:
        cause = "The file holds no messages."
    return NotASession(cause, remedy=WHERE_SESSIONS_ARE)
