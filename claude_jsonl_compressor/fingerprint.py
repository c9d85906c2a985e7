"""Length and SHA-256 together, so that a file that has only grown is still recognized."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

CHUNK = 1 << 18


def read_chunks(file: IO[bytes], limit: int | None = None) -> Iterator[bytes]:
    """The file from its start, up to `limit` bytes."""
    file.seek(0)
    done = 0
    while chunk := file.read(CHUNK if limit is None else min(CHUNK, limit - done)):
        done += len(chunk)
        yield chunk


def file_signature(status: os.stat_result) -> tuple[int, int, int, int]:
    """Changes whenever the file may have, and costs no read."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True, slots=True)
class Fingerprint:
    size: int
    sha256: str

    @classmethod
    def of(cls, chunks: Iterable[bytes]) -> Self:
        import hashlib  # Loading OpenSSL would slow a search, which hashes nothing.

        digest, size = hashlib.sha256(), 0
        for chunk in chunks:
            digest.update(chunk)
            size += len(chunk)
        return cls(size, digest.hexdigest())

    @classmethod
    def of_file(cls, path: Path, limit: int | None = None) -> Self:
        with path.open("rb") as file:
            return cls.of(read_chunks(file, limit))

    def matches(self, measured: "Fingerprint") -> bool:
        """A label in a session stores only the start of the hash."""
        is_named = bool(self.sha256) and measured.sha256.startswith(self.sha256)
        return self.size == measured.size and is_named

    def is_prefix_of(self, path: Path) -> bool:
        return path.stat().st_size >= self.size and self.matches(self.of_file(path, self.size))
