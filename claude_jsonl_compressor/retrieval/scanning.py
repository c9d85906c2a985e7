"""Finds the passages that hold a query's words, by reading the texts or from an index of them.

Both ways find substrings, so they see what FTS5 cannot: parts of words, and scripts without spaces.
"""

import sys
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, chain, compress
from operator import or_
from typing import NamedTuple, Self

from ..claude.transcript.record import Record
from .passages import PASSAGE, passages
from .query import Query

_SEGMENT_PASSAGES = 8000  # More would save memory in the end, and take more while it is built.
_COMMON_FROM = 800  # Passages of a segment.


def _numbers() -> "array[int]":
    return array("I")


@dataclass
class Passages:
    """Columns that give each passage's text, by its position, and its span in the folded text."""

    texts: "array[int]" = field(default_factory=_numbers)
    starts: "array[int]" = field(default_factory=_numbers)
    ends: "array[int]" = field(default_factory=_numbers)

    def __len__(self) -> int:
        return len(self.texts)

    def add(self, at: int, start: int, end: int) -> None:
        self.texts.append(at)
        self.starts.append(start)
        self.ends.append(end)

    def first(self, size: int) -> "Passages":
        return Passages(self.texts[:size], self.starts[:size], self.ends[:size])


class Scan:
    """Which passages hold which words of a query. A set of words has one bit for each."""

    def __init__(self, query: Query) -> None:
        self._words = [(1 << n, w.needle, w.text) for n, w in enumerate(query.words) if w.needle]
        self.passages = Passages()
        self.words = array("Q")  # The set of each passage.
        self.literal: set[int] = set()  # Texts with a word just as it was typed.
        self.count = 0  # About how many passages all the texts have.

    def read(self, at: int, text: str) -> None:
        """Enter a folded text."""
        self.count += _passages_in(text)
        present = [word for word in self._words if word[1] in text]
        for start, end in passages(text) if present else ():
            passage, words = text[start:end], 0
            for bit, needle, typed in present:
                if needle in passage:
                    words |= bit
                    if typed in passage:
                        self.literal.add(at)
            if words:
                self.passages.add(at, start, end)
                self.words.append(words)

    @classmethod
    def of_index(cls, query: Query, index: "WordIndex", among: Iterable[int] | None) -> Self:
        """Return what reading the texts `among` would give, or all of those in the index."""
        scan, size = cls(query), len(index.passages)
        scan.passages, scan.count, allowed = index.passages.first(size), sum(index.counts), -1
        if among is not None:
            scan.count = sum(map(index.counts.__getitem__, wanted := set(among)))
            allowed = _mask(bytes(map(wanted.__contains__, scan.passages.texts)))
        # Each of the eight bytes of a passage's set is first made for all passages at once.
        planes, literal = [0] * 8, 0
        for bit, needle, typed in scan._words:
            plane, shift = divmod(bit.bit_length() - 1, 8)
            planes[plane] |= (holders := index.holders(needle) & allowed) << shift
            literal |= holders if typed == needle else index.holders(typed) & holders
        sets = bytearray(8 * size)
        for plane, bits in enumerate(planes if sys.byteorder == "little" else planes[::-1]):
            if bits:
                sets[plane::8] = bits.to_bytes(size, "little")
        scan.words.frombytes(sets)
        scan.literal = set(compress(scan.passages.texts, literal.to_bytes(size, "little")))
        return scan

    def sizes(self) -> Counter[int]:
        """Count the passages that have each set of words."""
        return Counter(filter(None, self.words))

    def holding(self, sets: Collection[int]) -> Iterator[int]:
        """Yield the number of each passage with one of these sets of words, the newest first."""
        numbers = reversed(range(len(self.words) if sets else 0))
        return compress(numbers, map(set(sets).__contains__, reversed(self.words)))


def _mask(flags: bytes | bytearray) -> int:
    """A mask has one byte for each passage. As an integer, it joins with others in one step."""
    return int.from_bytes(flags, "little")


def _passages_in(text: str) -> int:
    return len(text) // PASSAGE + bool(text)


class _Segment(NamedTuple):
    """The words of some records in a row. A word here is whatever stands between spaces."""

    records: list[Record]
    size: int  # Its passages, which are numbered from 0 here.
    common: dict[bytes, int]  # The mask of each word that many passages have.
    words: bytes  # Each of the others, with a space after it.
    word_ends: "array[int]"
    holders: "array[int]"  # For each of those in turn, the passages that have it.
    holder_starts: "array[int]"

    def mask(self, needle: bytes) -> bytes:
        flags, at = bytearray(self.size), 0
        while (at := self.words.find(needle, at)) >= 0:
            word = bisect_right(self.word_ends, at)
            for number in self.holders[self.holder_starts[word] : self.holder_starts[word + 1]]:
                flags[number] = 1
            at = self.word_ends[word]
        common = (mask for word, mask in self.common.items() if needle in word)
        return reduce(or_, common, _mask(flags)).to_bytes(self.size, "little")


class WordIndex:
    """The words of a history's passages, in about half of the memory that the texts would take."""

    def __init__(self) -> None:
        self.passages = Passages()
        self.counts = _numbers()  # What each record adds to `Scan.count`.
        self._segments: list[_Segment] = []

    def update(self, records: list[Record], folded_text: Callable[[int], str]) -> None:
        """Keep the segments whose records are still in their places, and index the rest."""
        done = 0
        for number, segment in enumerate(self._segments):
            if records[done : done + len(segment.records)] != segment.records:
                del self._segments[number:]
                break
            done += len(segment.records)
        self.passages = self.passages.first(bisect_right(self.passages.texts, done - 1))
        del self.counts[done:]
        while done < len(records):
            self._segments.append(self._segment(records, done, folded_text))
            done = len(self.counts)

    def holders(self, needle: str) -> int:
        """Return the mask of the passages that hold the needle."""
        return _mask(b"".join(segment.mask(_encoded(needle)) for segment in self._segments))

    def _segment(
        self, records: list[Record], first: int, folded_text: Callable[[int], str]
    ) -> _Segment:
        holders: dict[bytes, list[int]] = defaultdict(list)
        size, common = 0, {}
        for at in range(first, len(records)):
            self.counts.append(_passages_in(text := folded_text(at)))
            for start, end in passages(text) if text else ():
                self.passages.add(at, start, end)
                for word in set(_encoded(text[start:end]).split()):
                    holders[word].append(size)
                size += 1
            if size >= _SEGMENT_PASSAGES:
                break
        for word in [word for word, own in holders.items() if len(own) >= _COMMON_FROM]:
            flags = bytearray(size)
            for number in holders.pop(word):
                flags[number] = 1
            common[word] = _mask(flags)
        return _Segment(
            records[first : len(self.counts)],
            size,
            common,
            b" ".join([*holders, b""]),
            array("I", accumulate(len(word) + 1 for word in holders)),
            array("I", chain.from_iterable(holders.values())),
            array("I", accumulate(map(len, holders.values()), initial=0)),
        )


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
