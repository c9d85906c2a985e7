"""Hits in the other transcripts that a session reaches, and their place among its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..history.linked import Link
from .corpus import Corpus, Filters
from .excerpts import Excerpt, Hit, matching_text
from .hits import (
    Asked,
    Others,
    Page,
    in_order,
    listed_page,
    listed_size,
    matching,
    outline,
    ranked_page,
)
from .query import Query
from .ranking import TextList, rank

_COMPARED = 10  # Of each transcript's best matches.
_SIZE, _PAGE_SIZE = 700, 8000  # Characters for one hit, and for all on a page.

_Shown = TypeVar("_Shown", bound=Excerpt)


@dataclass
class _Samples:
    """Excerpts of each transcript's best matches. Scores in different files cannot be compared."""

    samples: list[tuple[str, float]] = field(default_factory=list)  # Each text with its weight.
    owners: list[int] = field(default_factory=list)

    def add(self, owner: int, text: str, weight: float) -> None:
        self.samples.append((text, weight))
        self.owners.append(owner)

    def turns(self, asked: Asked) -> list[int]:
        """Return whose hit comes first, second, and so on."""
        if not isinstance(asked, Query):
            return []
        return [self.owners[at] for at in rank(asked, TextList(self.samples)).order]


def attributed(shown: _Shown, link: Link) -> _Shown:
    """Return a hit as the session shows it: with its transcript's name before each anchor."""
    shown = replace(shown, anchor=f"{link.name}/{shown.anchor}", transcript=link.about)
    if isinstance(shown, Hit):
        return replace(shown, paired=tuple(attributed(each, link) for each in shown.paired))
    return shown


def page_with_links(
    own: Corpus, links: Iterable[Link], asked: Asked | None, filters: Filters, limit: int, page: int
) -> Page:
    """Show one page of the matches in the session and in all that it reaches."""
    if asked is None:
        return listed_page(own, filters, limit, page, _listed(links, filters, limit, page))
    samples, size = _Samples(), min(_SIZE, _PAGE_SIZE // limit)
    queues: list[list[Hit]] = []
    total, is_complete = 0, False
    for owner, link in enumerate(links, 1):
        corpus = Corpus.of(link.history)
        ranking = in_order(corpus, asked, filters)
        total += len(ranking.order)
        is_complete |= ranking.is_complete()
        hits = []
        for match in ranking.best(max(limit * page, _COMPARED)):
            hits.append(attributed(matching(corpus, match, ranking.needles, size), link))
            if len(hits) <= _COMPARED:
                samples.add(owner, hits[-1].text, corpus.weight(match.at))
        queues.append(hits)
    ranking = in_order(own, asked, filters)
    if not total:
        return ranked_page(own, ranking, limit, page)
    for match in ranking.best(_COMPARED):
        text = matching_text(own.text(match.at), match.shown, ranking.needles, size)
        samples.add(0, text, own.weight(match.at))
    order = _interleaved([[None] * len(ranking.order), *queues], samples.turns(asked))
    hits_at = {place: hit for place, hit in enumerate(order) if hit}
    return ranked_page(own, ranking, limit, page, Others(hits_at, total, is_complete))


def _interleaved(queues: list[list[None] | list[Hit]], turns: list[int]) -> Iterator[Hit | None]:
    """Take from the queues as `turns` says, and then from each in turn. Each keeps its order."""
    waiting = [queue[::-1] for queue in queues]
    for owner in turns:
        yield waiting[owner].pop()
    while waiting := [queue for queue in waiting if queue]:
        yield from (queue.pop() for queue in waiting)


def _listed(
    links: Iterable[Link], filters: Filters, limit: int, page: int
) -> tuple[list[Hit], int]:
    """Return the oldest records that pass the filters, and how many do."""
    hits, total = list[Hit](), 0
    for link in links:
        corpus = Corpus.of(link.history)
        listed = filters.listing(corpus)
        total += len(listed)
        shown = (outline(corpus, at, listed_size(limit)) for at in listed[: limit * page])
        hits += (attributed(hit, link) for hit in shown)
    return sorted(hits, key=lambda hit: hit.timestamp), total
