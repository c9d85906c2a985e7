"""One page of recall's answer, of a bounded size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import TypeVar

from ..options import require
from .corpus import Corpus
from .expression import Expression
from .filters import Filters
from .hits import Hit, matching, matching_text, outline
from .query import Query
from .ranking import Ranking, Texts, rank

_Item = TypeVar("_Item")
Asked = Query | Expression
# The characters for a page's first hit and its last. All of them share `_ROOM`.
_FIRST, _LAST, _ROOM = 900, 450, 8000
_FALL = 0.85
_LISTED, _PART, _BESIDE = 500, 900, 1200


@dataclass(frozen=True, slots=True)
class Page:
    hits: list[Hit]
    total: int
    pages: int
    partial: bool = False
    in_session: list[Hit] = field(default_factory=list)
    still_in_session: int = 0


def ranked_page(corpus: Corpus, asked: Asked, filters: Filters, limit: int, page: int) -> Page:
    """`limit` removed records, and some of those that the model still has."""
    ranking = _ranking(asked, corpus, filters.select(corpus))
    removed: list[int] = []
    kept: list[int] = []
    for place, match in enumerate(ranking.matches):
        (kept if corpus.in_session(match.at) else removed).append(place)
    # A summary that the model still has tells it least.
    kept.sort(key=lambda place: corpus.speaker(ranking.matches[place].at) == "summary")
    kept_pages = _kept_pages(kept, removed, limit)
    pages = page_count(max(-(-len(removed) // limit), len(kept_pages)), 1, page)
    gone = _cut(removed, limit, page)
    present = kept_pages[page - 1] if page <= len(kept_pages) else []
    places = sorted(gone + present)
    sizes = [max(_LAST, int(_FIRST * _FALL**n)) for n in range(len(places))]
    scale = min(1.0, _ROOM / (sum(sizes) or 1))
    shown = {
        place: replace(
            matching(corpus, ranking.matches[place], ranking.needles, int(size * scale)),
            rank=place + 1,
        )
        for place, size in zip(places, sizes, strict=True)
    }
    partial = bool(removed) and not any(ranking.matches[place].complete for place in removed)
    hits, in_session = [shown[place] for place in gone], [shown[place] for place in present]
    return Page(hits, len(removed), pages, partial, in_session, len(kept))


def _kept_pages(kept: list[int], removed: list[int], limit: int) -> list[list[int]]:
    """Beside hits: the next one, and up to half a page of those that beat the page's last hit."""
    pages: list[list[int]] = []
    done = 0
    while done < len(kept):
        hits = _cut(removed, limit, len(pages) + 1)
        first, *rest = kept[done : done + (-(-limit // 2) if hits else limit)]
        last = hits[-1] if len(hits) == limit else math.inf
        pages.append([first, *takewhile(lambda place: place < last, rest)])  # noqa: B023
        done += len(pages[-1])
    return pages


def listed_page(corpus: Corpus, filters: Filters, limit: int, page: int) -> Page:
    """Oldest first."""
    listed = filters.listing(corpus)
    kept = set(filter(corpus.in_session, listed))
    pages = page_count(len(listed), limit, page)
    hits: list[Hit] = []
    in_session: list[Hit] = []
    for place, at in enumerate(_cut(listed, limit, page), (page - 1) * limit + 1):
        shown = outline(corpus, at, min(_LISTED, _ROOM // 2 // limit))
        (in_session if at in kept else hits).append(replace(shown, rank=place))
    return Page(hits, len(listed) - len(kept), pages, False, in_session, len(kept))


def parts_page(whole: Hit, asked: Asked, limit: int, page: int) -> Page:
    """The passages of one record that match, best first."""
    ranking = _ranking(asked, _OneText(whole.text), [0])
    spans = [span for match in ranking.matches for span in match.passages]
    pages, size = page_count(len(spans), limit, page), min(_PART, _ROOM // limit)
    hits = [
        replace(
            whole,
            text=matching_text(whole.text, [span], ranking.needles, size),
            rank=place,
            paired=whole.paired if place == 1 else (),
        )
        for place, span in enumerate(_cut(spans, limit, page), (page - 1) * limit + 1)
    ]
    return Page(hits, len(spans), pages, not all(match.complete for match in ranking.matches))


def beside(corpus: Corpus, at: int, count: int, room: int) -> tuple[list[Hit], list[Hit]]:
    """The messages before a record and after it. A call and its result are one."""
    size, taken = min(_BESIDE, room // 6 // count), {at, *corpus.partners(at)}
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


def _ranking(asked: Asked, texts: Texts, among: Iterable[int]) -> Ranking:
    return rank(asked, texts, among) if isinstance(asked, Query) else asked.rank(texts, among)


@dataclass(frozen=True, slots=True)
class _OneText:
    whole: str

    def text(self, at: int) -> str:
        return self.whole

    def weight(self, at: int) -> float:
        return 1.0
