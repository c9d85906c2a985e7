"""Ranking the passages of many texts, by a query's words or by a regular expression.

For words, a scan for substrings comes first. It is ten times as quick as indexing with SQLite FTS5,
so only passages that can match are indexed; and it sees what FTS5 cannot: parts of words, and
scripts without spaces.
"""

import json
import math
import re
import subprocess
import sys
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple, Protocol

from ..claude.transcript.parsing import encode
from ..errors import CompressorError, UsageError
from .passages import PASSAGE, Span, passages
from .query import TOKENIZER, Query, any_of, checked, folded, in_memory, literal

_MOST_INDEXED = 2000
_SUBSTRING_WEIGHT = 0.3
_WORTH_SHOWING = 0.25  # A share of the query's weight.
_MOST_COMPARED = 60  # So many of the best matches are compared, to find repeats.
_REPEATED_SHARE = 0.7  # A match is a repeat if better ones have this share of its wording.
_REPEAT_WEIGHT = 0.5  # What is left of a repeat's score.
_WORD = re.compile(r"\w+")
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[\t→]")
_STAND_IN = "x " * 40

_FIRST_SECONDS = 3.0  # What a regular expression may take, whatever the text.
_SECONDS_PER_CHARACTER = 0.5e-6  # And what it may take on top of that.
_BATCH = 8 << 20


class Texts(Protocol):
    def text(self, at: int) -> str: ...

    def weight(self, at: int) -> float: ...


class Match(NamedTuple):
    at: int
    score: float
    passages: list[Span]  # Best first.
    complete: bool  # The text has every word.
    complement: Span | None = None  # A passage with weighty words that the best one lacks.

    @property
    def shown(self) -> list[Span]:
        return [self.passages[0], self.complement] if self.complement else self.passages[:1]


@dataclass(frozen=True, slots=True)
class Ranking:
    matches: list[Match]  # Best first; of equals, the last.
    needles: dict[str, float]  # The rarer, the weightier.


class _Passage(NamedTuple):
    at: int
    start: int
    end: int
    words: int  # A bit for each word of the query whose needle it holds.


def rank(
    query: Query, texts: Texts, among: Iterable[int], rarity: list[float] | None = None
) -> Ranking:
    """Where the texts were picked for the query, `rarity` gives that of each word before then."""
    scan = _Scan(query)
    for at in among:
        scan.read(at, folded(texts.text(at)))
    here = scan.rarity()
    rarity = [r * bool(h) for r, h in zip(rarity, here, strict=True)] if rarity else here
    share, share_here = cache(partial(_share, rarity)), cache(partial(_share, here))
    likely = scan.passages(sorted(scan.by_words, key=share, reverse=True))
    scored: dict[int, list[tuple[float, _Passage]]] = defaultdict(list)
    for passage, score in _bm25(query, texts, sorted(islice(likely, _MOST_INDEXED))):
        held = share(passage.words)
        # BM25 takes a word's rarity from the rows that it has.
        corrected = score * held / share_here(passage.words)
        scored[passage.at].append((corrected * math.sqrt(held), passage))
    matches = []
    for at, found in scored.items():
        found.sort(key=lambda item: -item[0])
        score, best = found[0]
        spans = [Span(passage.start, passage.end) for _, passage in found]
        adds = [share(passage.words & ~best.words) for _, passage in found]
        other = spans[adds.index(max(adds))] if max(adds) >= _WORTH_SHOWING else None
        matches.append(Match(at, score * texts.weight(at), spans, scan.is_complete(at), other))
    matches = _best_first(_repeats_lowered(_best_first(matches), texts))
    # In a very long session the rest follow in the scan's order.
    waiting = scan.literal - scored.keys()
    for at, start, end, _ in likely:
        if at in waiting:
            waiting.remove(at)
            matches.append(Match(at, 0.0, [Span(start, end)], scan.is_complete(at)))
    needles = {word.needle: rarity[bit] for bit, word in enumerate(query.words) if word.needle}
    return Ranking(matches, needles)


def _best_first(matches: list[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (match.score, match.at), reverse=True)


def _repeats_lowered(matches: list[Match], texts: Texts) -> list[Match]:
    """A file that was written, read and quoted would fill the page with one passage."""
    seen: set[tuple[str, ...]] = set()
    lowered = []
    for match in matches[:_MOST_COMPARED]:
        passage = folded(texts.text(match.at))[slice(*match.passages[0])]
        words = _WORD.findall(_LINE_NUMBER.sub("", passage))
        runs = set(zip(words, words[1:], words[2:], strict=False))
        is_repeat = len(runs & seen) > _REPEATED_SHARE * len(runs)
        lowered.append(match._replace(score=match.score * _REPEAT_WEIGHT) if is_repeat else match)
        seen |= runs
    return lowered + matches[_MOST_COMPARED:]


def rarity_of(count: int, among: int) -> float:
    return math.log(1 + among / max(count, 1))


def _share(rarity: list[float], words: int) -> float:
    return sum(rarity[bit] for bit in _bits(words)) / sum(rarity)


def _bits(words: int) -> list[int]:
    return [bit for bit in range(words.bit_length()) if words >> bit & 1]


class _Scan:
    """Which passages hold which words."""

    def __init__(self, query: Query) -> None:
        self._words = [(1 << n, w.needle, w.text) for n, w in enumerate(query.words) if w.needle]
        self._wanted = sum(1 << n for n, w in enumerate(query.words) if w.needle and w.typed)
        self._size = len(query.words)
        self.count = 0
        self.by_words: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self.words_in: dict[int, int] = {}
        self.literal: set[int] = set()  # Texts with a word just as it was typed.

    def read(self, at: int, text: str) -> None:
        present = [word for word in self._words if word[1] in text]
        if not present:
            self.count += len(text) // PASSAGE + bool(text)
            return
        self.words_in[at] = sum(bit for bit, _, _ in present)
        if any(word in text for _, _, word in present):
            self.literal.add(at)
        for start, end in passages(text):
            self.count += 1
            passage, words = text[start:end], 0
            for bit, needle, _ in present:
                if needle in passage:
                    words |= bit
            if words:
                self.by_words[words].extend((at, start, end))

    def rarity(self) -> list[float]:
        counts = [0] * self._size
        for words, found in self.by_words.items():
            for bit in _bits(words):
                counts[bit] += len(found) // 3
        return [rarity_of(count, self.count) if count else 0.0 for count in counts]

    def passages(self, order: list[int]) -> Iterator[_Passage]:
        for words in order:
            found = self.by_words[words]
            for n in range(len(found) - 3, -1, -3):
                yield _Passage(found[n], found[n + 1], found[n + 2], words)

    def is_complete(self, at: int) -> bool:
        return self.words_in[at] & self._wanted == self._wanted


def _bm25(query: Query, texts: Texts, indexed: list[_Passage]) -> list[tuple[_Passage, float]]:
    """A whole word counts in any of its forms. As typed, even inside another, it adds a little."""
    if not indexed:
        return []
    said = any_of(map(literal, [*(word.text for word in query.words), *query.phrases]))
    inside = any_of(f"s{number}" for number in range(len(query.words)))
    with closing(in_memory()) as db:
        columns = f"text, substrings, content='', tokenize='{TOKENIZER}'"
        db.execute(f"CREATE VIRTUAL TABLE passages USING fts5({columns})")
        insert = "INSERT INTO passages(rowid, text, substrings) VALUES (?, ?, ?)"
        db.executemany(insert, _rows(query, texts, indexed))
        # BM25 gives no weight to a word in half of the rows, so rows stand in for those left out.
        rest = range(len(indexed), 2 * len(indexed) + 2)
        db.executemany(insert, ((row, "", _STAND_IN) for row in rest))
        scores = db.execute(
            "SELECT rowid, -bm25(passages, 1, ?) FROM passages(?)",
            [_SUBSTRING_WEIGHT, f"text: {said} OR substrings: {inside}"],
        )
        return [(indexed[row], score) for row, score in scores]


def _rows(query: Query, texts: Texts, indexed: list[_Passage]) -> Iterator[tuple[int, str, str]]:
    for at, rows in groupby(enumerate(indexed), lambda row: row[1].at):
        whole = folded(texts.text(at))
        for row, (_, start, end, words) in rows:
            text = whole[start:end]
            yield row, text, " ".join(f"s{n}" for n in _bits(words) if query.words[n].text in text)


class RegexTooSlow(CompressorError):
    """The regular expression used up its time, so the search was stopped."""

    code = "regex-too-slow"


class Expression:
    """Each batch runs in a child process, on an allowance of time that grows with the text."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._seconds = checked(pattern), _FIRST_SECONDS
        self._starts([])

    def rank(self, texts: Texts, among: Iterable[int]) -> Ranking:
        """By the speaker, and then by the number of places that match."""
        matches = []
        for batch in _batches(texts, among):
            for at, starts in zip(batch, self._starts(list(batch.values())), strict=True):
                spans: list[Span] = []
                for start in starts:
                    if not spans or start > spans[-1].start + PASSAGE // 4:
                        spans.append(Span(start, start))
                if spans:
                    score = texts.weight(at) * math.log(20 + len(spans))
                    matches.append(Match(at, score, spans, True))
        return Ranking(sorted(matches, key=lambda m: (m.score, m.at), reverse=True), {})

    def _starts(self, texts: list[str]) -> list[list[int]]:
        self._seconds += sum(map(len, texts)) * _SECONDS_PER_CHARACTER
        worker = Path(__file__).with_name("regex_worker.py")
        request, started = encode([self._pattern, self._seconds, texts]), time.monotonic()
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", worker],
                input=request,
                capture_output=True,
                timeout=self._seconds,
                check=True,
            )
        except (subprocess.TimeoutExpired, subprocess.CalledProcessError):
            raise RegexTooSlow(
                "The regular expression needs too much time or memory.",
                remedy="Avoid a leading `.*` and nested repeats such as `(a+)+`, or drop --regex.",
            ) from None
        self._seconds = max(self._seconds - (time.monotonic() - started), 1.0)
        found: str | list[list[int]] = json.loads(done.stdout)
        if isinstance(found, str):
            raise UsageError(f"The query is not a regular expression: {found}.")
        return found


def _batches(texts: Texts, among: Iterable[int]) -> Iterator[dict[int, str]]:
    batch: dict[int, str] = {}
    size = 0
    for at in among:
        if text := texts.text(at):
            batch[at] = text
            size += len(text) + 200
        if size >= _BATCH:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
