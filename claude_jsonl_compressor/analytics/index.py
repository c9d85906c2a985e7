"""The SQLite cache of digests. Whatever goes wrong with it costs time, never a wrong answer."""

import os
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from ..fingerprint import file_signature
from .digest import Digest

# Raise it whenever the same file would give a different digest.
INDEX_VERSION = 3
INDEX_NAME = "stats.sqlite3"
_LOCK_SECONDS = 10
_BATCH = 200  # An interrupted first run keeps most of its work.
_TABLE = "CREATE TABLE files (path BLOB PRIMARY KEY, signature TEXT, digest BLOB, crc INTEGER)"
_READ = "SELECT path, signature, digest, crc FROM files"

_Value = TypeVar("_Value")
_Row = tuple[bytes, str, bytes, int]


def signature(status: os.stat_result) -> str:
    """The change time gives away a rewrite that put the size and the modification time back."""
    return ":".join(map(str, file_signature(status)))


def _is_current(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0] == INDEX_VERSION)


class Index:
    """Each write is short and under a lock, so that a rebuild meets no other writer."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / INDEX_NAME
        self._pending: list[_Row] = []
        rows = self._peek() or self._visit(lambda db: db.execute(_READ).fetchall()) or []
        self._rows: dict[bytes, _Row] = {row[0]: row for row in rows if type(row[0]) is bytes}

    def take(self, path: Path, current: str) -> Digest | None:
        """The stored digest, if it is whole and the file still has that signature."""
        _, stored, data, crc = self._rows.pop(os.fsencode(path), (b"", "", b"", 0))
        if stored != current or type(data) is not bytes or zlib.crc32(data) != crc:
            return None
        return Digest.decode(data)

    def put(self, path: Path, current: str, digest: Digest) -> None:
        data = digest.encode()
        self._pending.append((os.fsencode(path), current, data, zlib.crc32(data)))
        if len(self._pending) >= _BATCH:
            self._write([])

    def finish(self) -> None:
        """Save, and forget the files that are gone."""
        gone = [(path,) for path in self._rows if not os.path.exists(path)]  # noqa: PTH110
        if gone or self._pending:
            self._write(gone)

    def _peek(self) -> list[_Row]:
        """The usual case needs no lock: a read-only connection cannot harm a rebuild."""
        with suppress(sqlite3.Error, UnicodeDecodeError):
            uri = f"{self._path.absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as db:
                if _is_current(db):
                    return db.execute(_READ).fetchall()
        return []

    def _write(self, gone: list[tuple[bytes]]) -> None:
        def write(db: sqlite3.Connection) -> None:
            db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", self._pending)
            db.executemany("DELETE FROM files WHERE path = ?", gone)

        self._visit(write)
        self._pending = []

    def _visit(self, work: Callable[[sqlite3.Connection], _Value]) -> _Value | None:
        """None where the cache cannot be used: a full disk, a read-only home, a stuck lock."""
        from filelock import FileLock

        with suppress(OSError, sqlite3.Error):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(f"{self._path}.lock", timeout=_LOCK_SECONDS, mode=0o600):
                with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
                    if self._path.exists():
                        with closing(sqlite3.connect(self._path)) as db, db:
                            if _is_current(db):
                                return work(db)
                with closing(self._create()) as db, db:
                    return work(db)
        return None

    def _create(self) -> sqlite3.Connection:
        for suffix in ("-journal", "-wal", "-shm", ""):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        self._path.touch(mode=0o600)
        db = sqlite3.connect(self._path)
        db.executescript(f"BEGIN; {_TABLE}; PRAGMA user_version = {INDEX_VERSION}; COMMIT")
        return db
