"""From what a person typed to the words to look for. Nothing typed is ever FTS5 syntax."""

import atexit
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Self

from ..errors import CompressorError, require

# Chinese, Japanese and Korean, where a word need not end at a space.
UNSPACED = "\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003134f"
_LONGEST_QUERY = 1000
_MOST_WORDS = 60  # A scan has 64 bits for them.
_SHORTEST_PART = 3
_PIECE = re.compile(r"[^\W_]+")
_OPENERS, _CLOSERS = "\"'`“‘«¿¡(", "\"'`”’»?!.,;:)。？！，、"
_COMMON = frozenset(
    """a about after all also am an and any are as at be because been before being but by can could
    couldn't did didn't do does doesn't don't for from had has have he her his how i if in into is
    isn't it its me my of on or our she should so some than that the their them then there these
    they this those to us was wasn't we were what when where whether which while who whom whose why
    will with would you your""".split()  # noqa: SIM905
)

_TOKENIZER = "tokenize='porter unicode61 remove_diacritics 0'"
_TABLES = f"""
CREATE VIRTUAL TABLE words USING fts5(word, {_TOKENIZER});
CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance);
CREATE VIRTUAL TABLE passages USING fts5(text, substrings, content='', {_TOKENIZER});
"""
_TABLES_IN_USE = threading.Lock()


class Word(NamedTuple):
    text: str
    needle: str  # Every form of the word holds this. Empty for one too short to scan for.
    typed: bool  # False for a part of what was typed, such as one name of a path.


class Query(NamedTuple):
    words: tuple[Word, ...]
    phrases: tuple[str, ...]  # Words that were typed side by side.

    @classmethod
    def of(cls, text: str) -> Self:
        typed = [_bare(word) for word in checked(text).split()]
        telling = [at for at, word in enumerate(typed) if not _is_common(word, at)]
        folds = list(map(folded, typed))
        whole = [run for at in telling or range(len(typed)) for run in _runs(folds[at])]
        whole = list(dict.fromkeys(whole))
        parts = [part for word in whole for part in _parts(word, alone=len(whole) == 1)]
        texts = list(dict.fromkeys([*whole, *parts]))[:_MOST_WORDS]
        needles = _needles(texts)
        if any(len(needle) >= _SHORTEST_PART for needle in needles):
            needles = [n if len(n) >= _SHORTEST_PART or not n.isascii() else "" for n in needles]
        phrases = [f"{folds[a]} {folds[b]}" for a, b in pairwise(telling) if b == a + 1]
        if len(typed) > 1:
            phrases.append(" ".join(folds))
        words = (Word(t, needle, t in whole) for t, needle in zip(texts, needles, strict=True))
        return cls(tuple(words), tuple(dict.fromkeys(phrases))[:_MOST_WORDS])


def checked(query: str) -> str:
    require(bool(query.strip()), "The query is empty.")
    require(len(query) <= _LONGEST_QUERY, f"A query may have {_LONGEST_QUERY} characters at most.")
    return query.encode(errors="replace").decode()  # An argument need not be UTF-8.


def folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def _bare(word: str) -> str:
    """Without the punctuation of the sentence around it."""
    bare = word.lstrip(_OPENERS).rstrip(_CLOSERS).replace("’", "'")
    return bare.removesuffix("'s") or word


def _is_common(word: str, position: int) -> bool:
    return word.lower() in _COMMON and not (word == "A" and position)  # As in "option A".


def _runs(word: str) -> list[str]:
    """A Latin name in the midst of a Chinese sentence is a word of its own."""
    if word.isascii():
        return [word]
    runs = re.split(f"([{UNSPACED}]+)", word)
    return (
        [word] if len(runs) == 1 else [_bare(run) for run in runs if _PIECE.search(run)] or [word]
    )


def _parts(word: str, alone: bool) -> list[str]:
    """A name that is asked for alone is wanted whole."""
    if not word.isascii() and re.match(f"[{UNSPACED}]", word):
        return [a + b for a, b in pairwise(word)]
    pieces = [] if alone else _PIECE.findall(word)
    return [piece for piece in pieces if len(piece) >= _SHORTEST_PART and piece not in _COMMON]


def _needles(words: list[str]) -> list[str]:
    """The start that a word shares with its other forms, going by SQLite's own stemmer."""
    longest = [max(_PIECE.findall(word), key=len, default="") for word in words]
    with empty_tables() as db:
        db.executemany("INSERT INTO words(rowid, word) VALUES (?, ?)", enumerate(longest))
        stems = dict(db.execute("SELECT doc, CAST(term AS BLOB) FROM stems"))
    needles = []
    for at, (word, piece) in enumerate(zip(words, longest, strict=True)):
        stem = stems.get(at, b"").decode(errors="ignore")
        # "copies" and "copy" have the stem "copi"; "hoping" and "hope" have "hope".
        stem = stem[:-1] if stem.endswith(("i", "e")) else stem
        while not piece.startswith(stem):
            stem = stem[:-1]
        short = len(piece) < _SHORTEST_PART
        needles.append(word if short else piece[: max(len(stem), _SHORTEST_PART)])
    return needles


class SearchUnavailable(CompressorError):
    """Searching for words needs SQLite's FTS5, which this Python was built without."""

    code = "search-unavailable"


@contextmanager
def empty_tables() -> Iterator[sqlite3.Connection]:
    """Lend a database in memory. To make it anew would cost a running session's recall a tenth."""
    with _TABLES_IN_USE:
        db = _tables()
        try:
            yield db
        finally:
            db.rollback()


@cache
def _tables() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False)
    if not db.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]:
        db.close()
        raise SearchUnavailable(
            "This Python's SQLite was built without full-text search (FTS5).",
            remedy="Use a Python from python.org or uv. `recall --regex` works without it.",
        )
    db.executescript(_TABLES)
    atexit.register(db.close)
    return db


def literal(text: str) -> str:
    """A string in a MATCH expression, in which nothing is syntax."""
    return '"' + text.replace('"', '""').replace("\0", " ") + '"'


def any_of(terms: Iterable[str]) -> str:
    return f"({' OR '.join(terms)})"
