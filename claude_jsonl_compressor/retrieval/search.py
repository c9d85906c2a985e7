"""Searching every layer, and ranking the hits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..history.layers import Past
from ..history.rounds import STUB, Anchor
from ..text import one_line
from ..transcript import Record
from ..transcript.content import record_text, time_of
from ..transcript.exchanges import Calls
from ..transcript.speech import Speaker, speaker_of
from .matching import Match, Matcher

_BATCH = 8 << 20
_BEFORE, _EXCERPT = 80, 300
_WEIGHTS: dict[Speaker, float] = {"user": 1.5, "handoff": 1.3, "assistant": 1.2, "system": 0.7}
_SATURATION, _LENGTH_SHARE, _USUAL_LENGTH, _PHRASE_WEIGHT = 1.2, 0.5, 1000, 3.0


@dataclass(frozen=True, slots=True)
class Hit:
    anchor: str
    speaker: Speaker
    tool: str | None
    timestamp: str
    characters: int
    """Of the whole record."""
    text: str
    """For a query, an excerpt. For an anchor, one page of the record, unchanged."""


@dataclass(frozen=True, slots=True)
class Outcome:
    hits: list[Hit]  # Best first.
    partial: bool  # No record had every word.
    still_in_session: int


class _Entry(NamedTuple):
    key: str
    anchor: Anchor
    speaker: Speaker
    tool: str | None
    timestamp: str
    text: str


def search(past: Past, matcher: Matcher) -> Outcome:
    loaded = {record.uuid: record for record in past.session.records}
    found: dict[str, tuple[Match, Hit]] = {}
    present: set[str] = set()
    searched, any_complete = 0, False
    for batch in _batches(_entries(past)):
        searched += len(batch)
        for entry, match in zip(batch, matcher.match([e.text for e in batch]), strict=True):
            # An older copy comes later, and is the one that no round has shortened.
            found.pop(entry.key, None)
            if match is None or (any_complete and not all(match.counts)):
                continue
            now = loaded.get(entry.key)
            if now and _searchable(record_text(past.session.transcript.body(now))) == entry.text:
                if all(match.counts):
                    present.add(entry.key)
            else:
                found[entry.key] = match, _hit(entry, match)
                any_complete = any_complete or all(match.counts)
    hits = _ranked(list(found.values()), searched)
    complete = [hit for match, hit in hits if all(match.counts)]
    shown = complete or [hit for _, hit in hits]
    return Outcome(shown, bool(hits) and not complete, len(present - found.keys()))


def tool_of(record: Record, calls: Calls) -> str | None:
    return one_line(calls.tool_in(record), 80) or None


def _searchable(text: str) -> str:
    return STUB.sub("", text) if "[trimmed: " in text else text


def _entries(past: Past) -> Iterator[_Entry]:
    """Newest first."""
    handoffs = {round_.number: round_.handoff for round_ in past.rounds}
    for layer in past.layers():
        calls = Calls(layer.transcript, layer.records)
        for record in reversed(layer.records):
            body = layer.transcript.body(record)
            if text := _searchable(record_text(body)):
                anchor, tool = Anchor(layer.round, "L", record.line), tool_of(record, calls)
                yield _Entry(record.uuid, anchor, speaker_of(record), tool, time_of(body), text)
    for number, lines in handoffs.items():
        for line, text in enumerate(lines, 1):
            anchor = Anchor(number, "H", line)
            yield _Entry(str(anchor), anchor, "handoff", None, "", text)


def _batches(entries: Iterator[_Entry]) -> Iterator[list[_Entry]]:
    batch: list[_Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(entry.text) + 200
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _hit(entry: _Entry, match: Match) -> Hit:
    start = max(0, match.start - _BEFORE)
    excerpt = "…" * (start > 0) + one_line(entry.text[start : start + _EXCERPT * 8 + 1], _EXCERPT)
    head = (str(entry.anchor), entry.speaker, entry.tool, entry.timestamp)
    return Hit(*head, len(entry.text), excerpt)


def _ranked(found: list[tuple[Match, Hit]], searched: int) -> list[tuple[Match, Hit]]:
    """BM25, weighted for a whole phrase and for the speaker. Of equals, the newest is first."""
    columns = zip(*(match.counts for match, _ in found), strict=True)
    rarity = [math.log(1 + searched / (1 + sum(map(bool, column)))) for column in columns]

    def score(item: tuple[Match, Hit]) -> tuple[float, str]:
        match, hit = item
        length = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * hit.characters / _USUAL_LENGTH)
        words = sum(r * n / (n + length) for r, n in zip(rarity, match.counts, strict=True))
        weight = _WEIGHTS.get(hit.speaker, 1.0) * (_PHRASE_WEIGHT if match.as_phrase else 1.0)
        return round(words * weight, 3), hit.timestamp

    return sorted(found, key=score, reverse=True)
