"""Searching many sessions. The index names likely blocks, and recall's ranking judges them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..claude.transcript.content import time_of
from ..claude.transcript.parsing import Json, as_text, parse_line
from ..errors import CompressorError
from ..history.rounds import Anchor
from ..options import require
from .blocks import Place, checksum
from .fts import any_of
from .hits import Excerpt, matching_text
from .index import Candidate, Facts, Index
from .originals import label_of, searchable_text
from .query import Query
from .ranking import rank
from .vocabulary import expressions

_MOST_BLOCKS, _MOST_CHARACTERS, _MOST_RECORDS = 400, 8_000_000, 8000
_BLOCKS_AT_FIRST = 4  # Of one session, so that it does not crowd out the others.
_HITS_A_SESSION, _EXCERPT = 3, 300


@dataclass(slots=True)
class Group:
    path: Path
    facts: Facts
    hits: list[Excerpt] = field(default_factory=list)
    copies: dict[Path, None] = field(default_factory=dict)  # Other sessions that hold those hits.


class _Found(NamedTuple):
    place: Place
    text: str
    time: str
    label: str | None
    sessions: set[int]  # All that hold the record.


class _Records(list[_Found]):
    def text(self, at: int) -> str:
        return self[at].text

    def weight(self, at: int) -> float:
        return self[at].place.weight


def search_index(index: Index, query: Query, paths: list[Path], since: str) -> list[Group]:
    """Best first. `paths` are newest first, and `since` is a timestamp or empty."""
    known = [(p, *index.sessions[str(p)]) for p in reversed(paths) if str(p) in index.sessions]
    # A fork that does not say so starts no earlier than its original, and is usually newer.
    known.sort(key=lambda session: (session[2].is_fork, session[2].started))
    groups = {number: Group(path, facts) for path, number, facts in known}
    seniority = {number: place for place, number in enumerate(groups)}
    asked = expressions(query)
    require(any(asked), "Search needs a letter or a digit. In one session, recall finds any text.")
    candidates = index.candidates(any_of(filter(None, asked)), list(groups), since)
    found: dict[tuple[str, int], _Found] = {}
    for holders, places in sorted(
        _chosen(index, candidates, seniority), key=lambda c: seniority[c[0][0]]
    ):
        for place, body, text in _read(places, groups[holders[0]].facts):
            if (time := time_of(body)) >= since:
                name = as_text(body.get("uuid")), place.checksum
                label = label_of(body) if place.speaker in ("user", "system") else None
                record = found.setdefault(name, _Found(place, text, time, label, set()))
                record.sessions.update(holders)
    records = _Records(sorted(found.values(), key=lambda record: record.time))
    ranking = rank(query, records, range(len(records)), index.rarity(asked))
    best: dict[int, Group] = {}
    for match in ranking.matches:
        record = records[match.at]
        first, *others = sorted(record.sessions, key=seniority.__getitem__)
        group = best.setdefault(first, groups[first])
        if len(group.hits) < _HITS_A_SESSION:
            text = matching_text(record.text, match.shown, ranking.needles, _EXCERPT)
            group.hits.append(_excerpt(record, text))
            group.copies |= dict.fromkeys(groups[other].path for other in others)
    return list(best.values())


def _chosen(
    index: Index, candidates: list[Candidate], seniority: dict[int, int]
) -> Iterator[tuple[list[int], list[Place]]]:
    """The blocks to read: the sessions that hold each, the original first, and its places there."""
    uses: dict[int, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        uses[candidate.block].append(candidate)
    taken: Counter[int] = Counter()
    first: list[list[Candidate]] = []
    later: list[list[Candidate]] = []
    for holders in uses.values():
        holders.sort(key=lambda use: seniority[use.session])
        taken[holders[0].session] += 1
        (first if taken[holders[0].session] <= _BLOCKS_AT_FIRST else later).append(holders)
    size = count = 0
    for holders in (first + later)[:_MOST_BLOCKS]:
        places = index.places(holders[0].use)
        yield [use.session for use in holders], places
        # The rest of a line, such as an image, is only parsed.
        size += sum(place.characters + place.length // 16 for place in places)
        if size > _MOST_CHARACTERS or (count := count + len(places)) > _MOST_RECORDS:
            return


def _read(places: list[Place], facts: Facts) -> Iterator[tuple[Place, Json, str]]:
    """Only the very text that was indexed, though a file may have been replaced this instant."""
    for place in places:
        if place.handoff:
            yield place, {}, place.handoff
            continue
        with suppress(OSError, CompressorError):
            with Path(facts.sources[str(place.round)]).open("rb", buffering=0) as file:
                file.seek(place.offset)
                body = parse_line(file.read(place.length), place.line)[0] or {}
            if checksum(text := searchable_text(body)) == place.checksum:
                yield place, body, text


def _excerpt(record: _Found, text: str) -> Excerpt:
    place = record.place
    anchor = str(Anchor(place.round, "H" if place.handoff else "L", place.line))
    head = anchor, place.speaker, place.tool, record.time
    return Excerpt(*head, len(record.text), text, place.error, record.label)
