"""One session as search's index has it: blocks of records, each with its words and no text."""

import re
import zlib
from collections.abc import Iterable
from itertools import filterfalse
from typing import NamedTuple

from ..claude.transcript.speech import Speaker
from ..patterns import lazy_pattern
from .query import UNSPACED, Query, any_of, folded, literal

BLOCK_TOKENIZER = "unicode61 remove_diacritics 0"
# Splitting here too lets more words be recognized as repeats. A path or a name stays in one piece.
_BRACKETS = b"\"'`()[]{}<>,;=*|"
_AS_SPACES = bytes.maketrans(_BRACKETS, b" " * len(_BRACKETS))
_LONGEST_START = 20
_INNER_NAME = lazy_pattern(rf"[A-Z](?<=[a-z]{{2}}[A-Z])(?=([a-z]{{2}}\w{{0,{_LONGEST_START}}}))")
_UNSPACED_RUN = lazy_pattern(f"([{UNSPACED}]+)")
_PIECE = lazy_pattern(r"[^\W_]+")
_SHORTEST_START = 3


class Place(NamedTuple):
    """Where a record can be read again."""

    round: int
    line: int
    offset: int
    length: int
    characters: int
    checksum: int  # Of its text.
    speaker: Speaker
    tool: str | None
    error: bool
    weight: float
    handoff: str  # A line of a handoff file is nowhere else.
    subagent: str  # The name of the one whose transcript has the record, if any.
    # So many bytes of the line hold each plain word of the text as it is. 0 if some are not.
    spelled_out: int


class Block(NamedTuple):
    key: bytes  # The same wherever these records were copied to.
    is_talk: bool
    text: str
    newest: str
    places: list[Place]

    def words(self) -> str:
        return vocabulary(self.text)


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def vocabulary(text: str) -> str:
    """List each word once. `getUserName` adds `UserName` and `Name`; Chinese gives pairs."""
    distinct = dict.fromkeys(_split(text))
    # Apart, since what follows is several times as quick on ASCII.
    plain = _joined(filter(bytes.isascii, distinct))
    other = "" if text.isascii() else _joined(filterfalse(bytes.isascii, distinct))
    inner = {found[0] + found[1] for each in (plain, other) for found in _INNER_NAME.finditer(each)}
    other = _UNSPACED_RUN.sub(_pairs, folded(other))
    return " ".join([plain.lower(), folded(" ".join(sorted(inner))), other])


def expressions(query: Query) -> list[str]:
    """Return a MATCH expression for each word. It is empty for one with no letter or digit."""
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
    if not word.isascii() and _UNSPACED_RUN.fullmatch(word):
        pairs = " ".join(word[at : at + 2] for at in range(max(1, len(word) - 1)))
        return f"{literal(pairs)}*" if len(word) == 1 else literal(pairs)
    parts = [part for raw in _split(word) if _PIECE.search(part := raw.decode())]
    starts = []
    for part in parts:
        start = literal(part[:_LONGEST_START] if part.isalpha() else part)
        is_prefix = len(_PIECE.findall(part)[-1]) >= _SHORTEST_START or not part.isalpha()
        starts.append(f"{start}*" if is_prefix else start)
    return f"({' AND '.join(starts)})" if starts else ""
