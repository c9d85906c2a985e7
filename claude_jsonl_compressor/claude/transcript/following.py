"""Keeps the index of a file that grows, so that opening it again parses only what is new."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from .indexing import Indexer
from .reader import (
    Memo,
    Scan,
    Shortcut,
    Transcript,
    lines_backwards,
    newest_model,
    opened,
    readable_size,
    transcript_of,
)
from .record import Record, Thread
from .record_types import Role
from .tokens import Estimator, Model

_MOST_FILES = 16
_BLOCK = 1 << 18


@contextmanager
def follow_transcript(
    path: Path,
    size: int | None = None,
    shortcut: Shortcut | None = None,
    estimator: Estimator | None = None,
    *,
    thread: Thread = Thread.MAIN,
) -> Iterator[Transcript]:
    """Give what `open_transcript` gives, and keep the index for this process's next call."""
    with opened(path) as file:
        size = readable_size(file, size)
        estimator = estimator or Estimator(newest_model(file, size, thread))
        yield _index_of(path, thread, shortcut, type(estimator).__name__).read(
            file, size, estimator
        )


class _Mark(NamedTuple):
    """Where a reading ended, at the end of a line."""

    offset: int
    line: int
    digest: "hashlib._Hash"  # Of all before `offset`.
    checksum: int  # Of the bytes since the mark before.


class _Index:
    def __init__(self, thread: Thread, shortcut: Shortcut | None) -> None:
        self._thread, self._shortcut = thread, shortcut
        self._model: Model | None = None
        self._marks = [_Mark(0, 0, hashlib.sha256(), 0)]
        self._records: list[Record] = []
        self._memo: Memo = {}

    def read(self, file: IO[bytes], size: int, estimator: Estimator) -> Transcript:
        # Another model counts the tokens of every record differently.
        self._keep(self._unchanged_marks(file, size) if estimator.model == self._model else 1)
        self._model = estimator.model
        start, line, digest, _ = self._marks[-1]
        scan = Scan(Indexer(estimator, self._thread), digest.copy(), start, line, self._shortcut)
        end = size - len(next(lines_backwards(file, size), b""))
        if end > start:
            # The sum comes first, so that an edit made during the scan is noticed next time.
            checksum = _checksum(file, start, end)
            self._records += scan.read(file, end)
            assert scan.digest
            self._marks.append(_Mark(end, scan.line, scan.digest.copy(), checksum))
        # The rest of a line that has no end may yet come, so nothing of it is kept.
        torn = scan.read(file, size)
        memo = self._memo if all(record.role is Role.UNREADABLE for record in torn) else {}
        records = self._records + torn
        return transcript_of(file, records, scan.fingerprint, estimator, self._thread, memo)

    def _unchanged_marks(self, file: IO[bytes], size: int) -> int:
        """Only the bytes can tell: an edit in place and then an append look like an append."""
        for at, mark in enumerate(self._marks[1:], 1):
            start = self._marks[at - 1].offset
            if mark.offset > size or _checksum(file, start, mark.offset) != mark.checksum:
                return at
        return len(self._marks)

    def _keep(self, marks: int) -> None:
        if marks < len(self._marks):
            self._memo = {}
        del self._marks[marks:]
        del self._records[self._marks[-1].line :]


@lru_cache(maxsize=_MOST_FILES)
def _index_of(_path: Path, thread: Thread, shortcut: Shortcut | None, _estimator: str) -> _Index:
    return _Index(thread, shortcut)


def _checksum(file: IO[bytes], start: int, end: int) -> int:
    checksum = 0
    file.seek(start)
    for at in range(start, end, _BLOCK):
        checksum = zlib.crc32(file.read(min(_BLOCK, end - at)), checksum)
    return checksum
