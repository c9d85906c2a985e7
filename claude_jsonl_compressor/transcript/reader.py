"""One streaming pass that indexes and hashes a session."""

import gc
import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..fingerprint import Fingerprint
from ..progress import listener
from .errors import LimitExceeded, NotASession, SourceRewritten, WrongEncoding
from .indexing import Indexer
from .models import Model, model_of
from .parsing import BOM, Json, parse_line
from .record import Flag, Record
from .record_types import QUESTION_TOOL, Role
from .speech import person_words
from .tokens import Estimator

# Given a long line's number and bytes, may know its record without parsing it.
Shortcut = Callable[[int, bytes], Record | None]

MAX_FILE = 8 << 30
MAX_LINE = 256 << 20
_LINES_TO_RECOGNIZE = 1000
_LONG_LINE = 2048
_BLOCK = 1 << 16
_PROGRESS_STEP = 8 << 20
_POSITIONED = (io.BufferedReader, io.BufferedRandom) if hasattr(os, "pread") else ()
_UNRECOGNIZED = (Role.UNKNOWN, Role.BLANK, Role.UNREADABLE)
_WHERE = "Sessions are the .jsonl files under ~/.claude/projects; `list` shows them."


@dataclass(frozen=True, slots=True)
class Transcript:
    """The index of a session, with the open file behind it. `records[n - 1]` is line n."""

    file: IO[bytes]
    records: list[Record]
    fingerprint: Fingerprint
    estimator: Estimator
    questions: frozenset[str]  # The ids of the calls that ask a person.

    @property
    def model(self) -> Model:
        """That of the newest reply."""
        return self.estimator.model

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

    def words(self, record: Record) -> str:
        """What a person typed or chose in the record."""
        return person_words(self.body(record), self.questions)


@contextmanager
def open_transcript(
    path: Path, size: int | None = None, shortcut: Shortcut | None = None
) -> Iterator[Transcript]:
    """Index the file as it is now, or its first `size` bytes."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        what = "a folder" if stat.S_ISDIR(mode) else "not a regular file"
        raise NotASession(f"{path} is {what}.", remedy=_WHERE)
    with path.open("rb", buffering=1 << 16) as file:
        try:
            yield read_transcript(file, size, shortcut=shortcut)
        except RecursionError:
            raise LimitExceeded("A record is nested deeper than 500 levels.") from None
        except MemoryError:
            raise LimitExceeded(
                "The session needs more memory than this process may use.",
                remedy="Raise the memory limit.",
            ) from None


def read_transcript(
    file: IO[bytes],
    size: int | None = None,
    estimator: Estimator | None = None,
    shortcut: Shortcut | None = None,
) -> Transcript:
    present = file.seek(0, os.SEEK_END)
    size = present if size is None else min(size, present)
    if size > MAX_FILE:
        raise LimitExceeded(f"The file has {size:,} bytes; the limit is 8 GB.")
    file.seek(0)
    head = file.read(64)
    _require_utf8(head)
    estimator = estimator or Estimator(_newest_model(file, size))
    with _collector_paused():
        records, fingerprint = _index(file, size, Indexer(estimator), head, shortcut)
    if not any(record.role is Role.NODE for record in records):
        raise _not_a_session(head, records)
    questions = frozenset(_questions(records))
    transcript = Transcript(file, records, fingerprint, estimator, questions)
    # Afterwards, since a result may be written before its call.
    for record in records if questions else ():
        if not questions.isdisjoint(record.results) and transcript.words(record):
            records[record.line - 1] = record._replace(flags=record.flags | Flag.PERSON)
    return transcript


def _questions(records: list[Record]) -> Iterator[str]:
    for record in records:
        if QUESTION_TOOL in record.tools:
            pairs = zip(record.calls, record.tools, strict=True)
            yield from (call for call, tool in pairs if tool == QUESTION_TOOL)


def _index(
    file: IO[bytes], size: int, indexer: Indexer, head: bytes, shortcut: Shortcut | None
) -> tuple[list[Record], Fingerprint]:
    records: list[Record] = []
    digest = hashlib.sha256()
    offset = line = 0
    next_report = _PROGRESS_STEP
    file.seek(0)
    readline, longest, index = file.readline, MAX_LINE + 1, indexer.index
    while raw := readline(longest if size - offset > longest else size - offset):
        line += 1
        length = len(raw)
        if length > MAX_LINE:
            raise LimitExceeded("The line is longer than the limit of 256 MB.", line=line)
        digest.update(raw)
        if shortcut and length > _LONG_LINE and (known := shortcut(line, raw)):
            records.append(Record(line, offset, *known[2:]))
        else:
            body, flags = parse_line(raw, line)
            if body is None:
                role = Role.UNREADABLE if raw.removeprefix(BOM).strip() else Role.BLANK
                records.append(Record(line, offset, length, role, "", flags))
            else:
                records.append(index(body, line, offset, length, flags))
        offset += length
        if line == _LINES_TO_RECOGNIZE and _is_foreign(records):
            raise _not_a_session(head, records)
        if offset >= next_report:
            listener().advance("Reading", offset, size)
            next_report = offset + _PROGRESS_STEP
    return records, Fingerprint(offset, digest.hexdigest())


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


def _newest_model(file: IO[bytes], size: int) -> Model:
    """The model that will tokenize all of the history is the one in use at its end."""
    for raw in _lines_backwards(file, size):
        if b'"assistant"' in raw and b'"model"' in raw:
            body = parse_line(raw)[0] or {}
            if not body.get("isSidechain") and (model := model_of(body)):
                return model
    return Model()


def _lines_backwards(file: IO[bytes], size: int) -> Iterator[bytes]:
    end = size  # Of the line whose start is still to be found.
    for stop in range(size, 0, -_BLOCK):
        start = file.seek(max(0, stop - _BLOCK))
        block = file.read(stop - start)
        at = len(block)
        while (at := block.rfind(b"\n", 0, at)) >= 0 or not start:
            begin = start + at + 1
            file.seek(begin)
            yield file.read(end - begin)
            end = begin
            if at < 0:
                return
        if end - start > MAX_LINE:  # The index will refuse it.
            return


def _require_utf8(head: bytes) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff", b'{\0"\0', b'\0{\0"')):
        raise WrongEncoding(
            "The file is UTF-16 or UTF-32, as a PowerShell redirect writes it; sessions are UTF-8.",
            remedy="Copy the original with Copy-Item, or convert with `iconv -f UTF-16 -t UTF-8`.",
        )


def _is_foreign(records: list[Record]) -> bool:
    roles = {record.role for record in records}
    return roles <= set(_UNRECOGNIZED) and roles != {Role.BLANK}


def _not_a_session(head: bytes, records: list[Record]) -> NotASession:
    roles = {record.role for record in records}
    if roles <= {Role.BLANK}:
        cause = "The file is empty."
    elif head.removeprefix(BOM).lstrip().startswith(b"[") and Role.UNREADABLE in roles:
        cause = "The file starts like a JSON array; a session has one JSON object a line."
    elif head.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")):
        cause = "The file is a compressed archive; unpack it first."
    elif roles <= {Role.BLANK, Role.UNREADABLE}:
        cause = "No line of the file is a JSON object; a session has one on each line."
    elif _is_foreign(records):
        cause = "The file has JSON lines, but none is a Claude Code record."
    else:
        cause = "The file holds no messages."
    return NotASession(cause, remedy=_WHERE)
