"""Sessions to search, and a look into the index file."""

import sqlite3
import zlib
from contextlib import closing

from claude_jsonl_compressor import Environment
from tests.support.builder import Builder
from tests.support.cli import cjc


def name(number):
    return f"{number:08}-0000-4000-8000-000000000000"


def saying(number, *texts):
    session = Builder(name(number), start=number * 10_000)
    session.turns(2, f"s{number}x")
    for text in texts:
        session.user(text)
        session.assistant("Noted")
    return session


def found(*arguments):
    """The numbers of the sessions that match, best first."""
    return [int(s["session_id"][:8]) for s in cjc("search", *arguments)["sessions"]]


def index_file():
    return Environment.current().cache_dir / "search.sqlite3"


def index_holds(word):
    """FTS5 leaves out the start that a word shares with the one before it."""
    with closing(sqlite3.connect(index_file())) as db:
        packed = [row[0] for row in db.execute("SELECT words FROM blocks")]
    data = index_file().read_bytes() + b"".join(map(zlib.decompress, packed))
    return word[3:].encode() in data
