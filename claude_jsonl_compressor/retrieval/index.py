"""Search's index in SQLite, and which session files it no longer matches."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import orjson

from ..cache import Cache
from ..claude.transcript.parsing import encode
from ..fingerprint import file_signature
from .blocks import BLOCK_TOKENIZER, Block, Place
from .ranking import rarity_of

_MOST_CANDIDATES = 20_000
# A block's words are kept beside the full-text table, which needs them to forget it.
_TABLES = f"""
CREATE TABLE sessions (id INTEGER PRIMARY KEY, path BLOB UNIQUE, facts TEXT);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, key BLOB UNIQUE, is_talk INTEGER, words BLOB);
CREATE TABLE uses (session INTEGER, block INTEGER, newest TEXT, places BLOB);
CREATE INDEX by_session ON uses (session);
CREATE INDEX by_block ON uses (block, session, newest);
CREATE VIRTUAL TABLE words USING fts5(talk, tools, content='', tokenize='{BLOCK_TOKENIZER}');
-- Fewer and larger segments, so that less is written twice.
INSERT INTO words (words, rank) VALUES ('hashsize', 8000000), ('automerge', 16);
"""
# Raise the version whenever the same file would give other blocks, words or facts.
_CACHE = Cache("search", version=5, tables=_TABLES)
_CANDIDATES = """
SELECT block, session, uses.rowid
FROM (SELECT rowid AS id, bm25(words, 2, 1) AS score FROM words(?) LIMIT -1) AS found
CROSS JOIN uses ON block = found.id
WHERE +session IN (SELECT value FROM json_each(?)) AND newest >= ?
ORDER BY round(score, 9), newest DESC LIMIT ?
"""

_Value = TypeVar("_Value")


@dataclass(slots=True)
class Facts:
    """What is known of one session."""

    watched: dict[str, str] = field(default_factory=dict)  # Each file read, with its signature.
    sources: dict[str, str] = field(default_factory=dict)  # Each round's file, by `source_key`.
    subagents: dict[str, str] = field(default_factory=dict)  # What each is about, by its name.
    title: str = ""
    directory: str = ""
    started: str = ""
    is_fork: bool = False
    problem: str = ""  # The code of what is wrong with it.
    skipped: bool = False
    # The source, offset and length of each record that tells what a secret is.
    secrets: list[tuple[str, int, int]] = field(default_factory=list)


def source_key(subagent: str, round_: int) -> str:
    return f"{subagent}/{round_}"


class Candidate(NamedTuple):
    block: int
    session: int
    use: int


class Index:
    """The words of each block, and the sessions that use it. Forks share their blocks."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._has_forgotten = False
        self.sessions = {
            os.fsdecode(path): (number, Facts(**json.loads(facts)))
            for number, path, facts in db.execute("SELECT id, path, facts FROM sessions")
        }

    def put(self, path: str, blocks: Iterable[Block], facts: Facts) -> None:
        """Replace what the index has of a session. A known block is not indexed again."""
        db = self._db
        db.execute("INSERT OR IGNORE INTO sessions (path) VALUES (?)", [os.fsencode(path)])
        [number] = db.execute("SELECT id FROM sessions WHERE path = ?", [os.fsencode(path)])
        self.sessions[path] = number[0], facts
        before = db.execute("SELECT rowid, block FROM uses WHERE session = ?", number).fetchall()
        standing: set[int] = set()
        for block in blocks:
            places = zlib.compress(encode(list(map(tuple, block.places))), 1)
            row = [*number, self._block(block), block.newest, places]
            db.execute("INSERT INTO uses VALUES (?, ?, ?, ?)", row)
            if before:
                standing.update(place.checksum for place in block.places)
        # Only now, since making the blocks adds to the facts.
        db.execute("UPDATE sessions SET facts = ? WHERE id = ?", [_stored(facts), *number])
        for use, old in before:
            self._release(use, old, standing)

    def forget(self, path: str) -> None:
        self.put(path, [], Facts())
        self._db.execute("DELETE FROM sessions WHERE id = ?", [self.sessions.pop(path)[0]])

    def save(self) -> None:
        if self._has_forgotten:  # Until its segments are merged, FTS5 only marks words as deleted.
            self._db.execute("INSERT INTO words (words) VALUES ('optimize')")
            self._has_forgotten = False
        self._db.commit()

    def candidates(self, expression: str, sessions: list[int], since: str) -> list[Candidate]:
        """Return the matching blocks of these sessions, the likeliest first."""
        asked = [expression, json.dumps(sessions), since, _MOST_CANDIDATES]
        return list(map(Candidate._make, self._db.execute(_CANDIDATES, asked)))

    def rarity(self, expressions: list[str]) -> list[float]:
        [blocks] = self._db.execute("SELECT count(*) FROM blocks").fetchone()
        count = "SELECT count(*) FROM words(?)"
        counts = [self._db.execute(count, [e]).fetchone()[0] if e else blocks for e in expressions]
        return [rarity_of(count, blocks) for count in counts]

    def places(self, use: int) -> list[Place]:
        [data] = self._db.execute("SELECT places FROM uses WHERE rowid = ?", [use]).fetchone()
        return list(map(Place._make, orjson.loads(zlib.decompress(data))))

    def _block(self, block: Block) -> int:
        if known := self._db.execute("SELECT id FROM blocks WHERE key = ?", [block.key]).fetchone():
            return int(known[0])
        words = block.words()
        row = [block.key, block.is_talk, zlib.compress(words.encode(), 1)]
        number = self._db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?)", row).lastrowid or 0
        insert = "INSERT INTO words (rowid, talk, tools) VALUES (?, ?, ?)"
        self._db.execute(insert, [number, *_columns(words, block.is_talk)])
        return number

    def _release(self, use: int, block: int, standing: set[int]) -> None:
        db = self._db
        if db.execute("SELECT count(*) FROM uses WHERE block = ?", [block]).fetchone()[0] == 1:
            self._has_forgotten |= any(p.checksum not in standing for p in self.places(use))
            [(is_talk, words)] = db.execute("SELECT is_talk, words FROM blocks WHERE id=?", [block])
            delete = "INSERT INTO words (words, rowid, talk, tools) VALUES ('delete', ?, ?, ?)"
            db.execute(delete, [block, *_columns(zlib.decompress(words).decode(), is_talk)])
            db.execute("DELETE FROM blocks WHERE id = ?", [block])
        db.execute("DELETE FROM uses WHERE rowid = ?", [use])


def with_index(folder: Path, work: Callable[[Index], _Value]) -> _Value:
    """Call `work` with the index in this cache folder, as `Cache.use` does."""
    return _CACHE.use(folder, lambda db: work(Index(db)))


def _stored(facts: Facts) -> str:
    return json.dumps(asdict(facts))


def _columns(words: str, is_talk: bool) -> tuple[str, str]:
    return (words, "") if is_talk else ("", words)


def outdated(index: Index, paths: list[Path]) -> list[Path]:
    """Forget the sessions that were deleted, and return those that are new or have changed."""
    for known in index.sessions.keys() - set(map(str, paths)):
        if not signature_of(known):
            index.forget(known)
    index.save()
    return [path for path in paths if not _is_current(index, path)]


def _is_current(index: Index, path: Path) -> bool:
    _, facts = index.sessions.get(str(path)) or (0, Facts())
    return bool(facts.watched) and all(signature_of(f) == was for f, was in facts.watched.items())


def signature_of(path: str | Path) -> str:
    """Return what changes whenever the file does, or nothing for a file that is not there."""
    try:
        return str(file_signature(os.stat(path)))  # noqa: PTH116
    except (OSError, ValueError):
        return ""
