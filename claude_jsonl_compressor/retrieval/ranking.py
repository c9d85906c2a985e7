"""Ranking the passages of many texts, by a query's words or by a regular expression.

For words, a scan for substrings comes first. It is ten times as quick as indexing with SQLite FTS5,
which then ranks only the likeliest passages.
"""

import json
import math
import re
import sys
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import accumulate, filterfalse, groupby, islice
from pathlib import Path
from typing import NamedTuple, Protocol

from ..claude.transcript.parsing import encode
from ..errors import CompressorError, UsageError
from .passages import PASSAGE, Span
from .query import Query, any_of, checked, empty_tables, folded, literal
from .scanning import Scan

_MOST_RANKED = 300  # Passages.
_SUBSTRING_WEIGHT = 0.3
_WORTH_SHOWING = 0.25  # A share of the query's weight.
_MOST_COMPARED = 40  # So many of the best matches are compared, to find repeats.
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

    def folded(self, at: int) -> str: ...

    def weight(self, at: int) -> float: ...

    def is_talk(self, at: int) -> bool:
        """Whether the user or the assistant said it. Telling that must cost next to nothing."""

    def scan(self, query: Query, among: Iterable[int] | None) -> Scan: ...

    def __len__(self) -> int: ...


class TextList:
    """Texts that are all at hand, each with its weight."""

    def __init__(self, weighted: Iterable[tuple[str, float]]) -> None:
        self._entries = [(text, folded(text), weight) for text, weight in weighted]

    def __len__(self) -> int:
        return len(self._entries)

    def text(self, at: int) -> str:
        return self._entries[at][0]

    def folded(self, at: int) -> str:
        return self._entries[at][1]

    def weight(self, at: int) -> float:
        return self._entries[at][2]

    def is_talk(self, at: int) -> bool:
        return self.weight(at) > 1

    def scan(self, query: Query, among: Iterable[int] | None) -> Scan:
        scan = Scan(query)
        for at in range(len(self)) if among is None else among:
            scan.read(at, self.folded(at))
        return scan


class Match(NamedTuple):
    at: int
    score: float
    passages: list[Span]  # Best first.
    complement: Span | None = None  # A passage with weighty words that the best one lacks.

    @property
    def shown(self) -> list[Span]:
        return [self.passages[0], self.complement] if self.complement else self.passages[:1]


class Ranking(NamedTuple):
    order: list[int]  # The texts that match, best first; of equals, the last.
    match: Callable[[int], Match]  # A huge session has too many to make them all.
    complete: Callable[[], Iterable[int]]  # Gives the texts that have every word.
    needles: dict[str, float]  # The rarer, the weightier.

    def is_complete(self, besides: Container[int] = ()) -> bool:
        """Return whether any match has every word."""
        return not all(map(besides.__contains__, self.complete()))

    def best(self, count: int | None = None) -> Iterator[Match]:
        return map(self.match, self.order[:count])


class _Passage(NamedTuple):
    at: int
    start: int
    end: int
    words: int  # A bit for each word of the query whose needle it holds.


def rank(
    query: Query,
    texts: Texts,
    among: Iterable[int] | None = None,
    rarity: list[float] | None = None,
    breadth: int = 1,
) -> Ranking:
    """Where the texts were picked for the query, `rarity` gives that of each word before then.

    `breadth` multiplies the number of passages that are ranked in full.
    """
    scan = texts.scan(query, among)
    sizes = scan.sizes()
    here = _rarity(sizes, scan.count, len(query.words))
    rarity = [r * bool(h) for r, h in zip(rarity, here, strict=True)] if rarity else here
    share, share_here = cache(partial(_share, rarity)), cache(partial(_share, here))
    groups = sorted(sizes.items(), key=lambda group: (share(group[0]), group), reverse=True)
    scored: dict[int, list[tuple[float, _Passage]]] = defaultdict(list)
    for passage, score in _bm25(
        query, texts, _likeliest(scan, groups, texts, _MOST_RANKED * breadth)
    ):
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
        matches.append(Match(at, score * texts.weight(at), spans, other))
    ranked = {m.at: m for m in _best_first(_repeats_lowered(_best_first(matches), texts))}

    def match(at: int) -> Match:
        if at in ranked:
            return ranked[at]
        own = Scan(query)
        own.read(at, texts.folded(at))
        number = next(own.holding([max(own.words, key=share)]))
        return Match(at, 0.0, [Span(own.passages.starts[number], own.passages.ends[number])])

    # In a long session the rest follow unranked, the newest first.
    order = [*ranked, *sorted(scan.literal.difference(ranked), reverse=True)]
    needles = {word.needle: rarity[bit] for bit, word in enumerate(query.words) if word.needle}
    return Ranking(order, match, partial(_complete, query, scan, sizes.keys()), needles)


def _likeliest(
    scan: Scan, groups: list[tuple[int, int]], texts: Texts, most: int
) -> list[_Passage]:
    """Choose the passages with the weightiest words; of equals, talk first and then the newest.

    `groups` are the sets of words, the weightiest first, each with its number of passages.
    """
    at, starts, ends = scan.passages.texts, scan.passages.starts, scan.passages.ends
    whole = bisect_right(list(accumulate(size for _, size in groups)), most)
    chosen = list(scan.holding([words for words, _ in groups[:whole]]))
    room, cut = most - len(chosen), [words for words, _ in groups[whole : whole + 1]]
    talk = set(islice((n for n in scan.holding(cut) if texts.is_talk(at[n])), room * 2 // 3))
    chosen += [*talk, *islice(filterfalse(talk.__contains__, scan.holding(cut)), room - len(talk))]
    return sorted(_Passage(at[n], starts[n], ends[n], scan.words[n]) for n in chosen)


def _complete(query: Query, scan: Scan, sets: Iterable[int]) -> Iterator[int]:
    """Yield the texts that have every typed word: in one passage, and then in several."""
    wanted = [1 << n for n, word in enumerate(query.words) if word.needle and word.typed]

    def holders(bits: int) -> Iterator[int]:
        numbers = scan.holding([words for words in sets if words & bits == bits])
        return map(scan.passages.texts.__getitem__, numbers)

    yield from holders(sum(wanted))
    if len(wanted) > 1:
        yield from set(holders(wanted[0])).intersection(*map(holders, wanted[1:]))


def _best_first(matches: list[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (match.score, match.at), reverse=True)


def _repeats_lowered(matches: list[Match], texts: Texts) -> list[Match]:
    """A file that was written, read and quoted would fill the page with one passage."""
    seen: set[tuple[str, ...]] = set()
    lowered = []
    for match in matches[:_MOST_COMPARED]:
        passage = texts.folded(match.at)[slice(*match.passages[0])]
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


@lru_cache(maxsize=256)
def _bits(words: int) -> list[int]:
    return [bit for bit in range(words.bit_length()) if words >> bit & 1]


def _rarity(sizes: Mapping[int, int], among: int, word_count: int) -> list[float]:
    counts = [0] * word_count
    for words, size in sizes.items():
        for bit in _bits(words):
            counts[bit] += size
    return [rarity_of(count, among) if count else 0.0 for count in counts]


def _bm25(query: Query, texts: Texts, indexed: list[_Passage]) -> list[tuple[_Passage, float]]:
    """A whole word counts in any of its forms. As typed, even inside another, it adds a little."""
    if not indexed:
        return []
    said = any_of(map(literal, [*(word.text for word in query.words), *query.phrases]))
    inside = any_of(f"s{number}" for number in range(len(query.words)))
    with empty_tables() as db:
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
        whole = texts.folded(at)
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

    def rank(self, texts: Texts, among: Iterable[int] | None = None) -> Ranking:
        """By the speaker, and then by the number of places that match."""
        matches = []
        for batch in _batches(texts, range(len(texts)) if among is None else among):
            for at, starts in zip(batch, self._starts(list(batch.values())), strict=True):
                spans: list[Span] = []
                for start in starts:
                    if not spans or start > spans[-1].start + PASSAGE // 4:
                        spans.append(Span(start, start))
                if spans:
                    score = texts.weight(at) * math.log(20 + len(spans))
                    matches.append(Match(at, score, spans))
        ranked = {match.at: match for match in _best_first(matches)}
        return Ranking(list(ranked), ranked.__getitem__, ranked.keys, {})

    def _starts(self, texts: list[str]) -> list[list[int]]:
        import subprocess  # It would slow the start of every search.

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
