"""What recall and search share of SQLite's full-text search."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .errors import SearchUnavailable

if TYPE_CHECKING:
    from sqlite3 import Connection

TOKENIZER = "porter unicode61 remove_diacritics 0"


def in_memory() -> "Connection":
    import sqlite3  # Reading one record by its anchor does not need it.

    db = sqlite3.connect(":memory:")
    if not db.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]:
        db.close()
        raise SearchUnavailable(
            "This Python's SQLite was built without full-text search (FTS5).",
            remedy="Use a Python from python.org or uv. `recall --regex` works without it.",
        )
    return db


def literal(text: str) -> str:
    """A string in a MATCH expression, in which nothing is syntax."""
    return '"' + text.replace('"', '""').replace("\0", " ") + '"'


def any_of(terms: Iterable[str]) -> str:
    return f"({' OR '.join(terms)})"
