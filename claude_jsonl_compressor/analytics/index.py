"""The index of digests, which spares `stats` from reading a file that has not changed."""

import os
import sqlite3
import zlib
from pathlib import Path

from ..cache import Cache
from ..claude.transcript.errors import LimitExceeded
from ..errors import FileAccessError
from ..fingerprint import file_signature
from ..progress import Listener, listener, listening
from .digest import Digest
from .rates import Known

_TABLES = "CREATE TABLE files (path BLOB PRIMARY KEY, signature TEXT, digest BLOB, crc INTEGER);"
# Raise the version whenever the same file would give a different digest.
_CACHE = Cache("stats", version=3, tables=_TABLES)
_SAVE_EVERY = 200  # Files. An interrupted first run keeps most of its work.
_CLOCK_SLACK = 86_400  # Seconds by which a file's time may be behind its records' times.


def read_digests(paths: list[Path], since: float | None, folder: Path) -> tuple[list[Known], int]:
    """Return the digests of the files changed `since`, and how many files had to be read."""
    return _CACHE.use(folder, lambda db: _refresh(db, paths, since))


def _refresh(
    db: sqlite3.Connection, paths: list[Path], since: float | None
) -> tuple[list[Known], int]:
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
            files.append(Known(path, status.st_mtime, digest))
        except FileNotFoundError:
            continue
        except OSError:
            files.append(Known(path, 0, Digest([], [], refusal=FileAccessError.code)))
    _forget_deleted(db)
    db.commit()
    return files, files_read


def _stored(db: sqlite3.Connection, path: Path, signature: str) -> Digest | None:
    """Return the stored digest, if it is whole and the file still has that signature."""
    query = "SELECT digest, crc FROM files WHERE path = ? AND signature = ?"
    for data, crc in db.execute(query, [os.fsencode(path), signature]).fetchall():
        if zlib.crc32(data) == crc:
            return Digest.decode(data)
    return None


def _store(db: sqlite3.Connection, path: Path, signature: str, digest: Digest) -> None:
    data = digest.encode()
    row = [os.fsencode(path), signature, data, zlib.crc32(data)]
    db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", row)


def _forget_deleted(db: sqlite3.Connection) -> None:
    for (path,) in db.execute("SELECT path FROM files").fetchall():
        if not os.path.exists(path):  # noqa: PTH110
            db.execute("DELETE FROM files WHERE path = ?", [path])
