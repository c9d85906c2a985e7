"""Keeps the index of a file that grows, so that opening it again parses only what is new."""

import hashlib
import os
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from ...fingerprint import file_signature
from .indexing import Indexer
from .memo import Memo
from .reader import (
    Scan,
    Shortcut,
    Transcript,
    lines_backwards,
    newest_model,
    opened,
    read_transcript,
    readable_size,
    transcript_of,
)
from .record import Record, Thread
from .record_types import Role
from .tokens import Estimator, Model

_MOST_SUBAGENT_BYTES = 48 << 20  # The index and words of a subagent take about as much as its file.
_BLOCK = 1 << 16
_MOST_COMPARED = 32  # Blocks of a file that has only grown, to judge by its size and identity.


class Follower:
    """The indexes of one session, its backups, its subagents and the sessions that it picked up."""

    def __init__(self, session: Path) -> None:
        self._session = session
        self._indexes: dict[tuple[object, ...], _Index] = {}
        self._subagent_bytes: dict[Path, int] = {}

    @contextmanager
    def open(
        self,
        path: Path,
        size: int | None = None,
        shortcut: Shortcut | None = None,
        estimator: Estimator | None = None,
        *,
        thread: Thread = Thread.MAIN,
    ) -> Iterator[Transcript]:
        """Give what `open_transcript` gives, and keep the index for the next call."""
        with opened(path) as file:
            size = readable_size(file, size)
            estimator = estimator or Estimator(newest_model(file, size, thread))
            if thread is Thread.SUBAGENT and not self._has_room(path, size):
                yield read_transcript(file, size, estimator, shortcut, thread=thread)
                return
            key = path, thread, shortcut, type(estimator)
            if key not in self._indexes:
                self._indexes[key] = _Index(thread, shortcut)
            transcript = self._indexes[key].read(file, size, estimator)
            try:
                yield transcript
            finally:
                if path != self._session:
                    transcript.memo.texts.clear()

    def _has_room(self, subagent: Path, size: int) -> bool:
        """Recall reads all subagents in turn, so making room for one would lose each in time."""
        sizes = self._subagent_bytes
        if subagent in sizes or sum(sizes.values()) + size <= _MOST_SUBAGENT_BYTES:
            sizes[subagent] = size
        return subagent in sizes


@lru_cache(maxsize=1)
def follower_of(session: Path) -> Follower:
    """A client has one session open, so the one before it is forgotten."""
    return Follower(session)


class _Mark(NamedTuple):
    """Where a reading ended, at the end of a line."""

    offset: int
    digest: "hashlib._Hash"  # Of all before `offset`.


class _Index:
    def __init__(self, thread: Thread, shortcut: Shortcut | None) -> None:
        self._thread, self._shortcut = thread, shortcut
        self._model: Model | None = None
        self._status: os.stat_result | None = None
        self._forget()

    def _forget(self) -> None:
        self._marks = [_Mark(0, hashlib.sha256())]
        self._checksums: list[int] = []  # Of each block before the last mark.
        self._records: list[Record] = []
        self._memo = Memo(is_kept=True)
        # The offset and text of a last line with no end, from which the memo may have learned.
        self._unended: tuple[int, bytes] | None = None

    def read(self, file: IO[bytes], size: int, estimator: Estimator) -> Transcript:
        status = os.fstat(file.fileno())
        # Another model counts the tokens of every record differently.
        if estimator.model != self._model or not self._is_unchanged(file, status):
            self._forget()
        self._model, self._status = estimator.model, status
        start, end = self._marks[-1].offset, size - len(next(lines_backwards(file, size), b""))
        scan = self._scan_from(file, min(start, end), estimator)
        if end > start:
            # The sums come first, so that an edit made during the scan is noticed next time.
            blocks = range(start // _BLOCK, -(-end // _BLOCK))
            checksums = [_checksum(file, block, end) for block in blocks]
            self._records += scan.read(file, end)
            assert scan.digest
            self._checksums[blocks.start :] = checksums
            self._marks.append(_Mark(end, scan.digest.copy()))
        # The rest of a line that has no end may yet come, so its record is not kept.
        whole, unended = self._records[: scan.line], scan.read(file, size)
        if self._unended and _line_at(file, self._unended[0]) != self._unended[1]:
            self._memo, self._unended = Memo(is_kept=True), None
        if unended and unended[0].role is not Role.UNREADABLE:
            self._unended = end, _line_at(file, end)
        records = whole + unended if unended else whole
        return transcript_of(file, records, scan.fingerprint, estimator, self._thread, self._memo)

    def _scan_from(self, file: IO[bytes], offset: int, estimator: Estimator) -> Scan:
        """Return a scan that goes on from the start of a line that was read, or of the next."""
        start, digest = next(mark for mark in reversed(self._marks) if mark.offset <= offset)
        digest = digest.copy()
        file.seek(start)
        for at in range(start, offset, _BLOCK):
            digest.update(file.read(min(_BLOCK, offset - at)))
        line = bisect_left(self._records, offset, key=attrgetter("offset"))
        return Scan(Indexer(estimator, self._thread), digest, offset, line, self._shortcut)

    def _is_unchanged(self, file: IO[bytes], status: os.stat_result) -> bool:
        """Only the bytes can tell: an edit in place and then an append look like an append.

        Of a large file a sample is compared. That shows any edit which moves the bytes after it.
        """
        before, blocks = self._status, range(len(self._checksums) - 1, -1, -1)
        if before and os.path.samestat(before, status):
            if status.st_size > before.st_size or file_signature(status) == file_signature(before):
                blocks = blocks[:: len(blocks) // _MOST_COMPARED + 1]
        end = self._marks[-1].offset
        return all(_checksum(file, block, end) == self._checksums[block] for block in blocks)


def _line_at(file: IO[bytes], offset: int) -> bytes:
    file.seek(offset)
    return file.readline().rstrip(b"\r\n")


def _checksum(file: IO[bytes], block: int, end: int) -> int:
    start = file.seek(block * _BLOCK)
    return zlib.crc32(file.read(min(_BLOCK, end - start)))
