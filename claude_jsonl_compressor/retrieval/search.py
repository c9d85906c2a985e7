"""Searching many sessions. The index names likely blocks, and recall's ranking judges them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ..claude.transcript.anchors import Anchor
from ..claude.transcript.decoded import RecordContent
from ..errors import CompressorError, require
from ..masking import Masker
from .blocks import Place, checksum, expressions
from .excerpts import Excerpt, label_of, matching_text, searchable_text
from .index import Candidate, Facts, Index, source_key
from .query import Query, any_of
from .ranking import Match, TextList, rank

_MOST_BLOCKS = 400  # These three bound what one search reads again from the files.
_MOST_CHARACTERS = 8_000_000
_MOST_RECORDS = 8000
_BLOCKS_AT_FIRST = 4  # Of one session, so that it does not crowd out the others.
_HITS_A_SESSION = 3
_EXCERPT = 300  # Characters shown of each hit.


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


def search_index(
    index: Index, query: Query, paths: list[Path], since: str, masker: Masker, shown: int
) -> list[Group]:
    """Best first; only the first `shown` have hits.

    `paths` are newest first, and `since` is a timestamp or empty.
    """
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
        for place, content, text in _read(places, groups[holders[0]].facts, _sole_needle(query)):
            if (time := content.time) >= since:
                name = content.uuid, place.checksum
                label = label_of(content) if place.speaker in ("user", "system") else None
                record = found.setdefault(name, _Found(place, text, time, label, set()))
                record.sessions.update(holders)
    records = sorted(found.values(), key=lambda record: record.time)
    texts = TextList((record.text, record.place.weight) for record in records)
    # The texts are from many sessions, and with each word there are more ways to match.
    ranking = rank(query, texts, rarity=index.rarity(asked), breadth=len(query.words))
    best: dict[int, Group] = {}
    taken: Counter[int] = Counter()
    others_too: dict[int, Group] = {}
    chosen: list[tuple[Group, _Found, Match]] = []
    for match in ranking.best():
        record = records[match.at]
        first, *others = sorted(record.sessions, key=seniority.__getitem__)
        if first not in best and len(best) == shown:
            others_too[first] = groups[first]
            continue
        group = best.setdefault(first, groups[first])
        if taken[first] < _HITS_A_SESSION:
            taken[first] += 1
            chosen.append((group, record, match))
            group.copies |= dict.fromkeys(groups[other].path for other in others)
    for group in best.values():
        for span in group.facts.secrets:
            with suppress(OSError, CompressorError):
                masker.learn(searchable_text(_content_at(group.facts, *span)))
    for _, record, _ in chosen:  # One hit may name the secret that another only repeats.
        masker.learn(record.text)
    for group, record, match in chosen:
        cut = partial(matching_text, passages=match.shown, needles=ranking.needles, size=_EXCERPT)
        about = masker.mask(group.facts.subagents.get(record.place.subagent, ""))
        group.hits.append(_excerpt(record, masker.cut(record.text, cut), about))
    return [*best.values(), *others_too.values()]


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


def _read(
    places: list[Place], facts: Facts, needle: bytes
) -> Iterator[tuple[Place, RecordContent, str]]:
    """Only the very text that was indexed, though a file may have been replaced this instant."""
    for source, own in groupby(
        places, lambda p: "" if p.handoff else source_key(p.subagent, p.round)
    ):
        if not source:
            yield from ((p, RecordContent.of_text(p.handoff), p.handoff) for p in own)
            continue
        with suppress(OSError), Path(facts.sources[source]).open("rb", buffering=0) as file:
            for place in own:
                # Most records of a block lack the word, and seeing that costs less than parsing.
                file.seek(place.offset)
                line = file.read(place.spelled_out)
                if line and needle not in line.lower():
                    continue
                with suppress(CompressorError):
                    line += file.read(place.length - len(line))
                    content = RecordContent.parse(line, place.line)
                    if checksum(text := searchable_text(content)) == place.checksum:
                        yield place, content, text


def _sole_needle(query: Query) -> bytes:
    """Return what every match must hold, if that is one word which JSON spells as it is."""
    needle = query.words[0].needle if len(query.words) == 1 else ""
    return needle.encode() if needle.isascii() and needle.isalnum() else b""


def _content_at(facts: Facts, source: str, offset: int, length: int) -> RecordContent:
    with Path(facts.sources[source]).open("rb", buffering=0) as file:
        file.seek(offset)
        return RecordContent.parse(file.read(length), 1)


def _excerpt(record: _Found, text: str, about: str) -> Excerpt:
    place = record.place
    anchor = str(Anchor(place.round, "H" if place.handoff else "L", place.line))
    if place.subagent:
        anchor = f"{place.subagent}/{anchor}"
    head = anchor, place.speaker, place.tool, record.time
    return Excerpt(*head, len(record.text), text, place.error, record.label, about or None)
