"""What recall shows of a record, and the pages of bounded size that its answer comes in."""

import heapq
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress, filterfalse, takewhile
from typing import NamedTuple, TypeVar

from ..claude.transcript.speech import Speaker
from ..errors import require
from .corpus import Corpus, Filters
from .excerpts import Excerpt, Hit, label_of, matching_text
from .passages import both_ends
from .query import Query
from .ranking import Expression, Match, Ranking, TextList, Texts, rank

_MOST_PAIRED = 3  # Calls or results that are shown with one hit.
_SEQUEL_REACH = 10  # Records after a reply in which to look for what came of it.

_Item = TypeVar("_Item")
Asked = Query | Expression
_FIRST_HIT_SIZE = 900  # Characters for a page's first hit.
_LEAST_HIT_SIZE = 450  # The fewest for a later one.
_PAGE_SIZE = 8000  # For all hits of a page together.
_FALL = 0.85  # Each hit gets this share of the room of the one before.
_LISTED_SIZE = 500  # For a record that only filters chose.
_PART_SIZE = 900  # For each matching part of one record.
_BESIDE_SIZE = 1200  # For each message that --around adds.


def outline(corpus: Corpus, at: int, size: int) -> Hit:
    """Show both ends of a record that no query points into."""
    return hit(corpus, at, both_ends(corpus.text(at), size), size)


def matching(corpus: Corpus, match: Match, needles: Mapping[str, float], size: int) -> Hit:
    text = matching_text(corpus.text(match.at), match.shown, needles, size)
    room = max(size // 2, size - len(text))
    others = corpus.partners(match.at) or _sequel(corpus, match.at)
    return _hit(corpus, match.at, text, others, room)


def hit(corpus: Corpus, at: int, text: str, room: int) -> Hit:
    """Show a record with this text. `room` is for its call or its result."""
    return _hit(corpus, at, text, corpus.partners(at), room)


def _hit(corpus: Corpus, at: int, text: str, others: list[int], room: int) -> Hit:
    others = others[:_MOST_PAIRED]
    # A call says little in many words, so a result gets more of the room.
    shares = [1 if corpus.records[other].calls else 3 for other in others]
    paired = tuple(
        Excerpt(
            *_head(corpus, other),
            both_ends(
                corpus.words(other) or corpus.text(other), room * share // max(2, sum(shares))
            ),
            corpus.failed(other),
            label_of(corpus.content(other)),
        )
        for other, share in zip(others, shares, strict=True)
    )
    label = label_of(corpus.content(at))
    return Hit(
        *_head(corpus, at),
        text,
        corpus.failed(at),
        label,
        paired=paired,
        subagent=corpus.subagent(at),
    )


def _head(corpus: Corpus, at: int) -> tuple[str, Speaker, str | None, str, int]:
    who = str(corpus.anchor(at)), corpus.speaker(at), corpus.tool(at)
    return *who, corpus.time(at), len(corpus.text(at))


def _sequel(corpus: Corpus, at: int) -> list[int]:
    """Find what came of a reply, which seldom repeats its words, such as a test's output."""
    if corpus.speaker(at) == "assistant":
        for later in range(at + 1, min(at + _SEQUEL_REACH, len(corpus.records))):
            if (speaker := corpus.speaker(later)) == "user":
                return [later]
            if speaker == "tool-call":
                return [later, *corpus.partners(later)]
            if speaker != "system":
                break
    return []


@dataclass(frozen=True, slots=True)
class Page:
    hits: list[Hit]
    total: int
    pages: int
    partial: bool = False
    in_session: list[Hit] = field(default_factory=list)
    still_in_session: int = 0


class Others(NamedTuple):
    """The matches in other transcripts."""

    hits: Mapping[int, Hit] = {}  # As far as the page, by their place among all matches.
    total: int = 0
    is_complete: bool = False  # One of them has every word.


_NO_OTHERS = Others()


def in_order(corpus: Corpus, asked: Asked, filters: Filters) -> Ranking:
    ranking = _ranking(asked, corpus, filters.select(corpus) if filters else None)
    if corpus.has_lost_sources or not (quotations := corpus.our_quotations()):
        return ranking
    # Our recaps only quote what is here, and each of them would match what it quotes.
    return ranking._replace(order=sorted(ranking.order, key=quotations.__contains__))


def ranked_page(
    corpus: Corpus, ranking: Ranking, limit: int, page: int, others: Others = _NO_OTHERS
) -> Page:
    """Show `limit` records that the model lacks, and some of those that it still has."""
    everywhere = range(len(ranking.order) + others.total)
    own = dict(zip(filterfalse(others.hits.__contains__, everywhere), ranking.order, strict=False))
    held = corpus.in_session(ranking.order)
    kept = list(compress(own, map(held.__contains__, ranking.order)))
    removed = list(filterfalse(set(kept).__contains__, everywhere))
    # A summary that the model still has tells it least.
    kept.sort(key=lambda place: corpus.speaker(own[place]) == "summary")
    kept_pages = _kept_pages(kept, removed, limit)
    pages = page_count(max(-(-len(removed) // limit), len(kept_pages)), 1, page)
    gone = _cut(removed, limit, page)
    present = kept_pages[page - 1] if page <= len(kept_pages) else []
    places = sorted(gone + present)
    sizes = [max(_LEAST_HIT_SIZE, int(_FIRST_HIT_SIZE * _FALL**n)) for n in range(len(places))]
    scale = min(1.0, _PAGE_SIZE / (sum(sizes) or 1))
    shown = {
        place: replace(
            others.hits.get(place)
            or matching(corpus, ranking.match(own[place]), ranking.needles, int(size * scale)),
            rank=place + 1,
        )
        for place, size in zip(places, sizes, strict=True)
    }
    is_complete = others.is_complete or ranking.is_complete(besides=held)
    partial = bool(removed) and not is_complete
    hits, in_session = [shown[place] for place in gone], [shown[place] for place in present]
    return Page(hits, len(removed), pages, partial, in_session, len(kept))


def _kept_pages(kept: list[int], removed: list[int], limit: int) -> list[list[int]]:
    """Spread the matches that the model still has over the pages.

    A page with hits gets the next one, and up to half a page of those that beat its last hit.
    """
    pages: list[list[int]] = []
    done = 0
    while done < len(kept):
        hits = _cut(removed, limit, len(pages) + 1)
        first, *rest = kept[done : done + (-(-limit // 2) if hits else limit)]
        last = hits[-1] if len(hits) == limit else math.inf
        pages.append([first, *takewhile(lambda place: place < last, rest)])  # noqa: B023
        done += len(pages[-1])
    return pages


def listed_size(limit: int) -> int:
    return min(_LISTED_SIZE, _PAGE_SIZE // 2 // limit)


def listed_page(
    corpus: Corpus, filters: Filters, limit: int, page: int, others: tuple[list[Hit], int]
) -> Page:
    """Show the records that pass the filters, oldest first.

    `others` are the oldest of those in other transcripts, and how many they are in all.
    """
    listed = filters.listing(corpus)
    kept = corpus.in_session(listed)
    total = len(listed) + others[1]
    pages = page_count(total, limit, page)

    def time(entry: int | Hit) -> str:
        return entry.timestamp if isinstance(entry, Hit) else corpus.time(entry)

    entries: list[int | Hit] = [*listed[: limit * page]]
    entries = list(heapq.merge(entries, others[0], key=time))
    hits: list[Hit] = []
    in_session: list[Hit] = []
    for place, entry in enumerate(_cut(entries, limit, page), (page - 1) * limit + 1):
        shown = entry if isinstance(entry, Hit) else outline(corpus, entry, listed_size(limit))
        (in_session if entry in kept else hits).append(replace(shown, rank=place))
    return Page(hits, total - len(kept), pages, False, in_session, len(kept))


def parts_page(whole: Hit, asked: Asked, limit: int, page: int) -> Page:
    """Show the passages of one record that match, best first."""
    ranking = _ranking(asked, TextList([(whole.text, 1.0)]), None)
    spans = [span for match in ranking.best() for span in match.passages]
    pages, size = page_count(len(spans), limit, page), min(_PART_SIZE, _PAGE_SIZE // limit)
    hits = [
        replace(
            whole,
            text=matching_text(whole.text, [span], ranking.needles, size),
            rank=place,
            paired=whole.paired if place == 1 else (),
        )
        for place, span in enumerate(_cut(spans, limit, page), (page - 1) * limit + 1)
    ]
    return Page(hits, len(spans), pages, bool(spans) and not ranking.is_complete())


def beside(corpus: Corpus, at: int, count: int, room: int) -> tuple[list[Hit], list[Hit]]:
    """Show the messages before a record and after it. A call and its result are one."""
    size, taken = min(_BESIDE_SIZE, room // 6 // count), {at, *corpus.partners(at)}
    sides = []
    for positions in (range(at - 1, -1, -1), range(at + 1, len(corpus.records))):
        side: list[int] = []
        for other in positions:
            if len(side) == count:
                break
            if other not in taken and corpus.speaker(other) not in ("system", "handoff"):
                partners = corpus.partners(other)
                if partners or corpus.text(other).strip():
                    taken.update(partners)
                    side.append(min([other, *partners]))
        shown = [outline(corpus, other, size) for other in sorted(set(side))]
        sides.append([h if h.tool else replace(h, paired=()) for h in shown])
    return sides[0], sides[1]


def page_count(size: int, per_page: int, page: int) -> int:
    pages = max(1, -(-size // per_page))
    require(page <= pages, f"There is no page {page}; the last is {pages}.")
    return pages


def _cut(items: list[_Item], limit: int, page: int) -> list[_Item]:
    return items[(page - 1) * limit : page * limit]


def _ranking(asked: Asked, texts: Texts, among: Iterable[int] | None) -> Ranking:
    return rank(asked, texts, among) if isinstance(asked, Query) else asked.rank(texts, among)
