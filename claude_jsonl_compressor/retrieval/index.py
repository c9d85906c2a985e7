"""Search's index in SQLite, and how it is brought up to date with the session files."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import orjson

from ..cache import Cache
from ..claude.store.subagents import agents_folder
from ..claude.transcript import open_outline
from ..claude.transcript.errors import LimitExceeded, NotASession
from ..claude.transcript.parsing import encode
from ..errors import CompressorError, FileAccessError
from ..fingerprint import file_signature
from ..history import History, open_file
from ..history.linked import Links
from ..history.sources import Places, SourceGone
from ..history.stored import HISTORY_MISSING
from ..history.titles import title_of
from ..progress import Listener, listener, listening
from ..text import one_line
from .blocks import BLOCK_TOKENIZER, Block, Place, blocks_of
from .corpus import Corpus
from .query import in_memory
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
_CACHE = Cache("search", version=4, tables=_TABLES)
_CANDIDATES = """
SELECT block, session, uses.rowid
FROM (SELECT rowid AS id, bm25(words, 2, 1) AS score FROM words(?) LIMIT -1) AS found
CROSS JOIN uses ON block = found.id
WHERE +session IN (SELECT value FROM json_each(?)) AND newest >= ?
ORDER BY round(score, 9), newest DESC LIMIT ?
"""

_Value = TypeVar("_Value")

_SAVE_EVERY = 200 << 20  # Bytes. An interrupted first run keeps most of its work.
_WORTH_ANNOUNCING = 50 << 20  # Bytes.
_TITLE_CHARACTERS = 400  # More than is shown, so that a secret is masked before it is cut.


@dataclass(slots=True)
class Facts:
    """What is known of one session."""

    watched: dict[str, str] = field(default_factory=dict)  # Each file read, with its signature.
    sources: dict[str, str] = field(default_factory=dict)  # Each round's file, by `source_key`.
    subagents: dict[str, str] = field(default_factory=dict)  # What each is about, by its name.
    title: str = ""
    started: str = ""
    is_fork: bool = False
    problem: str = ""  # The code of what is wrong with it.
    skipped: bool = False
    # The source, offset and length of each record that shows a .env file.
    env_files: list[tuple[str, int, int]] = field(default_factory=list)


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
    in_memory().close()  # Refuses a SQLite that has no FTS5.
    return _CACHE.use(folder, lambda db: work(Index(db)))


def _stored(facts: Facts) -> str:
    return json.dumps(asdict(facts))


def _columns(words: str, is_talk: bool) -> tuple[str, str]:
    return (words, "") if is_talk else ("", words)


def refresh(index: Index, paths: list[Path], projects_dir: Path) -> int:
    """Index changed sessions and forget deleted ones. Return how many had to be read."""
    for known in index.sessions.keys() - set(map(str, paths)):
        if not _signature(known):
            index.forget(known)
    stale = {path: _size(path) for path in paths if not _is_current(index, path)}
    total, done, saved = sum(stale.values()), 0, 0
    if total >= _WORTH_ANNOUNCING:
        listener().announce(
            f"Indexing {total / 1e6:,.0f} MB. Later searches read only what is new."
        )
    for path, size in stale.items():
        listener().advance("Indexing", done, total)
        with listening(Listener()):
            _read(index, path, projects_dir)
        if (done := done + size) >= saved + _SAVE_EVERY:
            index.save()
            saved = done
    index.save()
    return len(stale)


def _is_current(index: Index, path: Path) -> bool:
    _, facts = index.sessions.get(str(path)) or (0, Facts())
    return bool(facts.watched) and all(_signature(f) == was for f, was in facts.watched.items())


def _signature(path: str | Path) -> str:
    """Return what changes whenever the file does, or nothing for a file that is not there."""
    try:
        return str(file_signature(os.stat(path)))  # noqa: PTH116
    except (OSError, ValueError):
        return ""


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _read(index: Index, path: Path, projects_dir: Path) -> None:
    # Taken before the read, so a file that grows meanwhile is read again next time.
    watched = {str(each): _signature(each) for each in (path, agents_folder(path))}
    try:
        with open_file(Places(path, projects_dir)) as history:
            corpus = Corpus.of(history)
            facts = _facts(path, history, corpus, watched)
            index.put(str(path), _blocks_with_subagents(corpus, facts), facts)
    except LimitExceeded as error:  # It may be memory, of which the next run has more.
        index.put(str(path), [], Facts(problem=error.code, skipped=True))
    except CompressorError as error:
        harmless = isinstance(error, NotASession) and _only_lacks_messages(path)
        index.put(
            str(path), [], Facts(watched, problem="" if harmless else error.code, skipped=True)
        )
    except FileNotFoundError:
        index.forget(str(path))
    except OSError:
        index.put(str(path), [], Facts(problem=FileAccessError.code, skipped=True))


def _only_lacks_messages(path: Path) -> bool:
    """The client leaves such a file when it is closed before the first prompt."""
    with suppress(CompressorError, OSError), open_outline(path) as transcript:
        return not transcript.unreadable_lines()
    return False


def _blocks_with_subagents(corpus: Corpus, facts: Facts) -> Iterator[Block]:
    """A subagent's transcript counts as part of each session in which its call is live."""
    yield from blocks_of(corpus)
    for link in Links(corpus.history.whole(), has_sessions=False):
        own = Corpus.of(link.history)
        facts.subagents[link.name] = link.about
        _note_files(facts, own.history, link.name)
        yield from blocks_of(own, link.name)


def _note_files(facts: Facts, history: History, subagent: str = "") -> None:
    for source in history.sources:
        facts.sources[source_key(subagent, source.round)] = str(source.path)
        # A file that has grown since it was read matches no signature.
        is_as_read = _size(source.path) == source.transcript.fingerprint.size
        has_grown = subagent and source is history.session and not is_as_read
        facts.watched.setdefault(
            str(source.path), "grown" if has_grown else _signature(source.path)
        )
    for round_ in history.missing:  # It is watched for the day that it is put back.
        facts.watched.setdefault(round_.source_path, _signature(round_.source_path))
    facts.env_files += [
        (source_key(subagent, m.round), m.record.offset, m.record.length)
        for m in history.env_files()
    ]


def _facts(path: Path, history: History, corpus: Corpus, watched: dict[str, str]) -> Facts:
    session, facts = history.conversation, Facts(dict(watched))
    facts.title = one_line(title_of(path, session), _TITLE_CHARACTERS)
    _note_files(facts, corpus.history)
    if corpus.records:
        facts.started = corpus.time(0)
        foreign = corpus.records[0].session not in ("", path.stem)
        facts.is_fork = foreign or corpus.content(0).is_forked
    if session.errors:
        facts.problem = session.errors[0].code
    elif session.transcript.unreadable_lines():
        facts.problem = "unreadable-lines"
    elif history.missing:
        facts.problem = SourceGone.code
    elif history.cut_off:
        facts.problem = HISTORY_MISSING.code
    return facts
