"""The SQLite files in the cache folder: how they are locked, versioned and rebuilt.

A cache holds only what can be computed again, so a fault in one costs time and nothing else.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

from .progress import listener

_QUIET_WAIT_SECONDS = 2  # A shorter wait is not worth a message.
_LONGEST_WAIT_SECONDS = 300  # The other run may be indexing gigabytes for the first time.
# What SQLite raises for a damaged file, and what decoding a damaged row raises.
_SIGNS_OF_DAMAGE = (sqlite3.DatabaseError, zlib.error, ValueError, TypeError)
_TEMPORARY = ""  # SQLite deletes a database with no name when it is closed.

_Value = TypeVar("_Value")


class Cache(NamedTuple):
    """One database, which only its owner can read and only one run uses at a time."""

    name: str
    version: int  # A file of any other version is rebuilt.
    tables: str  # The SQL that creates them, ending in a semicolon.

    def use(self, folder: Path, work: Callable[[sqlite3.Connection], _Value]) -> _Value:
        """Call `work` with the database, and return its result. `work` commits what it writes.

        If the file proves damaged, `work` is called again with an empty one. If the folder cannot
        be used, `work` gets a database that lasts for this run only.
        """
        path = folder / f"{self.name}.sqlite3"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._lock(path):
                return self._use_file(path, work)
        except (OSError, sqlite3.OperationalError) as error:
            listener().announce(f"Going on with no saved index, since {path} is unusable: {error}")
        return self._use_new(_TEMPORARY, work)

    @contextmanager
    def _lock(self, path: Path) -> Iterator[None]:
        """Hold an empty database beside it. Importing filelock would cost a search a tenth."""
        (lock := Path(f"{path}.lock")).touch(mode=0o600)
        if lock.stat().st_size:  # Damaged, since nothing is ever written to it.
            lock.write_bytes(b"")
        with closing(sqlite3.connect(lock, timeout=1, isolation_level=None)) as db:
            for waited in count(1):  # A second at a time, so that Ctrl-C is heard.
                try:
                    db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                    break
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorname != "SQLITE_BUSY" or waited >= _LONGEST_WAIT_SECONDS:
                        raise
                if waited == _QUIET_WAIT_SECONDS:
                    listener().announce(
                        f"Waiting for another run, which is updating the {self.name} index."
                    )
            yield

    def _use_file(self, path: Path, work: Callable[[sqlite3.Connection], _Value]) -> _Value:
        if path.exists():
            with suppress(*_SIGNS_OF_DAMAGE), closing(sqlite3.connect(path)) as db:
                _configure(db)
                if db.execute("PRAGMA user_version").fetchone()[0] == self.version:
                    return work(db)
        Path(f"{path}-journal").unlink(missing_ok=True)
        path.unlink(missing_ok=True)
        path.touch(mode=0o600)
        return self._use_new(path, work)

    def _use_new(self, path: Path | str, work: Callable[[sqlite3.Connection], _Value]) -> _Value:
        with closing(sqlite3.connect(path)) as db:
            _configure(db)
            db.executescript(
                "PRAGMA auto_vacuum = FULL;"
                f"BEGIN; {self.tables} PRAGMA user_version = {self.version}; COMMIT"
            )
            return work(db)


def _configure(db: sqlite3.Connection) -> None:
    # Words of a deleted session must not linger in the file's free space.
    db.executescript("PRAGMA secure_delete = ON; PRAGMA cache_size = -16000")
