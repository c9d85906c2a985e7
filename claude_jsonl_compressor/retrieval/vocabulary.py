"""The words that search's index keeps of a text, and how a query asks for them."""

import re
from collections.abc import Iterable
from itertools import filterfalse

from .fts import any_of, literal
from .query import UNSPACED, Query, folded

TOKENIZER = "unicode61 remove_diacritics 0"
# Splitting here too lets more words be recognized as repeats. A path or a name stays in one piece.
_BRACKETS = b"\"'`()[]{}<>,;=*|"
_AS_SPACES = bytes.maketrans(_BRACKETS, b" " * len(_BRACKETS))
_LONGEST_START = 20
_INNER_NAME = re.compile(rf"[A-Z](?<=[a-z]{{2}}[A-Z])(?=([a-z]{{2}}\w{{0,{_LONGEST_START}}}))")
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_PIECE = re.compile(r"[^\W_]+")
_SHORTEST_START = 3


def vocabulary(text: str) -> str:
    """Each word once. `getUserName` adds `UserName` and `Name`; Chinese gives overlapping pairs."""
    distinct = dict.fromkeys(_split(text))
    # Apart, since what follows is several times as quick on ASCII.
    plain = _joined(filter(bytes.isascii, distinct))
    other = "" if text.isascii() else _joined(filterfalse(bytes.isascii, distinct))
    inner = {found[0] + found[1] for each in (plain, other) for found in _INNER_NAME.finditer(each)}
    other = _UNSPACED_RUN.sub(_pairs, folded(other))
    return " ".join([plain.lower(), folded(" ".join(sorted(inner))), other])


def expressions(query: Query) -> list[str]:
    """For each word, the blocks that may hold it. Empty where it has no letter or digit."""
    found = []
    for word in query.words:
        # Other forms of a plain word too, such as "retried" for "retries".
        forms = {word.text, word.needle} if word.text.isalpha() and word.needle else {word.text}
        starts = sorted(filter(None, map(_starting, forms)))
        found.append(any_of(starts) if starts else "")
    return found


def _split(text: str) -> list[bytes]:
    spaced = text.replace("→", " ")  # Some clients put it between a line's number and its text.
    return spaced.encode(errors="replace").translate(_AS_SPACES).split()


def _joined(words: Iterable[bytes]) -> str:
    return b" ".join(words).decode()


def _pairs(run: re.Match[str]) -> str:
    """The last character stands alone, so that every character starts a word."""
    return f" {' '.join(run[0][at : at + 2] for at in range(len(run[0])))} "


def _starting(word: str) -> str:
    if _UNSPACED_RUN.fullmatch(word):
        pairs = " ".join(word[at : at + 2] for at in range(max(1, len(word) - 1)))
        return literal(pairs) + "*" * (len(word) == 1)
    parts = [part for raw in _split(word) if _PIECE.search(part := raw.decode())]
    starts = [
        literal(part[:_LONGEST_START] if part.isalpha() else part)
        + "*" * (len(_PIECE.findall(part)[-1]) >= _SHORTEST_START or not part.isalpha())
        for part in parts
    ]
    return f"({' AND '.join(starts)})" if starts else ""
