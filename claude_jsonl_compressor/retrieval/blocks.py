"""One session as search's index has it: blocks of records, each with its words and no text."""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from ..claude.transcript.record_types import REANNOUNCED_ATTACHMENTS
from ..claude.transcript.speech import Speaker
from .corpus import Corpus, searchable_text, weight_of
from .query import UNSPACED, Query, any_of, folded, literal

# What was said is searched for most often, and smaller blocks tell better where words meet.
_TALK_CHARACTERS = 4000
_TOOL_CHARACTERS = 20_000
_TALK = ("user", "assistant", "handoff")

BLOCK_TOKENIZER = "unicode61 remove_diacritics 0"
# Splitting here too lets more words be recognized as repeats. A path or a name stays in one piece.
_BRACKETS = b"\"'`()[]{}<>,;=*|"
_AS_SPACES = bytes.maketrans(_BRACKETS, b" " * len(_BRACKETS))
_LONGEST_START = 20
_INNER_NAME = re.compile(rf"[A-Z](?<=[a-z]{{2}}[A-Z])(?=([a-z]{{2}}\w{{0,{_LONGEST_START}}}))")
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_PIECE = re.compile(r"[^\W_]+")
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


def blocks_of(corpus: Corpus, subagent: str = "") -> Iterator[Block]:
    """Cut blocks from the start, so that a session which grows keeps all but its last two."""
    talk, tools = _Filling(True), _Filling(False)
    for at, record in enumerate(corpus.records):
        if record.subtype in REANNOUNCED_ATTACHMENTS:  # Much the same in every session.
            continue
        content = corpus.content(at)
        if not (text := searchable_text(content)):
            continue
        speaker = corpus.speaker(at)
        place = Place(
            corpus.anchor(at).round or 0,
            *record[:3],
            len(text),
            checksum(text),
            speaker,
            corpus.tool(at),
            corpus.failed(at),
            weight_of(record, text),
            text if speaker == "handoff" else "",
            subagent,
        )
        filling = talk if speaker in _TALK else tools
        filling.add(record.uuid, text, content.time, place)
        if filling.size >= (_TALK_CHARACTERS if filling is talk else _TOOL_CHARACTERS):
            yield filling.take()
    yield from (filling.take() for filling in (talk, tools) if filling.size)


class _Filling:
    def __init__(self, is_talk: bool) -> None:
        self._is_talk = is_talk
        self._empty()

    def _empty(self) -> None:
        self.size, self._newest = 0, ""
        self._names: list[str] = []
        self._texts: list[str] = []
        self._places: list[Place] = []

    def add(self, uuid: str, text: str, time: str, place: Place) -> None:
        self.size += len(text)
        self._newest = max(self._newest, time)
        self._names.append(f"{uuid} {len(text)} {place.checksum}")
        self._texts.append(text)
        self._places.append(place)

    def take(self) -> Block:
        key = hashlib.sha256(ascii(self._names).encode()).digest()[:16]
        block = Block(key, self._is_talk, "\n".join(self._texts), self._newest, self._places)
        self._empty()
        return block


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
    if _UNSPACED_RUN.fullmatch(word):
        pairs = " ".join(word[at : at + 2] for at in range(max(1, len(word) - 1)))
        return f"{literal(pairs)}*" if len(word) == 1 else literal(pairs)
    parts = [part for raw in _split(word) if _PIECE.search(part := raw.decode())]
    starts = []
    for part in parts:
        start = literal(part[:_LONGEST_START] if part.isalpha() else part)
        is_prefix = len(_PIECE.findall(part)[-1]) >= _SHORTEST_START or not part.isalpha()
        starts.append(f"{start}*" if is_prefix else start)
    return f"({' AND '.join(starts)})" if starts else ""
