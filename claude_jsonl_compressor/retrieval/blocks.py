"""One session as search's index has it: blocks of records, each with its words and no text."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ..claude.transcript.record_types import REANNOUNCED_ATTACHMENTS
from ..claude.transcript.speech import Speaker
from .corpus import Corpus, searchable_text, weight_of
from .vocabulary import vocabulary

# What was said is searched for most often, and smaller blocks tell better where words meet.
_TALK_CHARACTERS, _TOOL_CHARACTERS = 4000, 20_000
_TALK = ("user", "assistant", "handoff")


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


def blocks_of(corpus: Corpus) -> Iterator[Block]:
    """Cut from the start, so that a session which grows or forks keeps all but its last two."""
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
