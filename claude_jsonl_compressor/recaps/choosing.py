"""Which pieces get the room: those worth the most that say something not yet said."""

import heapq
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .passages import Passage
from .pieces import Span

_TERM = re.compile(r"[\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af]{2}|[^\W\u0e00-\ud7af]{4,}|\d+")
_OLDEST_WORTH = 0.65  # Of what the newest is worth.
_OPENING_WORTH = 1.25  # A passage's first piece usually says what the rest is about.
_HALF_WORTH_AT = 4000  # Characters into a passage.
# What a piece keeps when all of its words have been said. Speech is more than its words.
_REPEATED_SPEECH, _REPEATED_DATA = 0.55, 0.0
_LEAST_WORTH = 0.07
# The history is cut in so many stretches. One that has taken this share of the room is worth half.
_ERAS, _ERA_SHARE = 12, 0.2
_SHORT = 15  # Characters. A piece this short says half as much as its length.
_PIECE_FRAMING, _PASSAGE_FRAMING = 3, 20


class Choice(NamedTuple):
    passage: int
    span: Span


def choose(passages: list[Passage], room: int, measure: Callable[[str], int]) -> list[Choice]:
    """The best first, so that a caller who needs less room drops from the end."""
    said: set[str] = set()
    shown: set[str] = set()
    opened: set[int] = set()
    turns: set[int] = set()
    chosen: list[Choice] = []
    share, taken = max(room * _ERA_SHARE, 1), [0] * (_ERAS + 1)
    # A piece's worth only falls as others are chosen, so it is weighed when it comes to the top.
    heap = [(-worth, at, span, worth) for at, span, worth in _candidates(passages)]
    heapq.heapify(heap)
    while heap and room > _SHORT:
        _, at, span, whole_worth = heapq.heappop(heap)
        passage = passages[at]
        text = passage.text[span[0] : span[1]]
        terms = set(_TERM.findall(text.lower()))
        kept = _REPEATED_SPEECH if passage.telling.is_speech else _REPEATED_DATA
        fresh = len(terms - said) / len(terms) if terms else 0
        worth = whole_worth * (kept + (1 - kept) * fresh**0.5)
        if worth < _LEAST_WORTH or (text in shown and whole_worth < 2):
            continue
        era = passage.place * _ERAS // passages[-1].place
        worth *= share / (share + taken[era])
        if heap and worth < -heap[0][0] * 0.95:
            heapq.heappush(heap, (-worth, at, span, whole_worth))
            continue
        cost = measure(text) + _PIECE_FRAMING
        if at not in opened:
            cost += measure(passage.speaker + passage.sequel) + _PASSAGE_FRAMING
        if passage.turn.number not in turns:
            cost += measure(passage.turn.cue) + _PASSAGE_FRAMING
        room -= cost
        taken[era] += cost
        said |= terms
        shown.add(text)
        opened.add(at)
        turns.add(passage.turn.number)
        chosen.append(Choice(at, span))
    return chosen


def _candidates(passages: list[Passage]) -> Iterator[tuple[int, Span, float]]:
    newest = passages[-1].place if passages else 1
    for at, passage in enumerate(passages):
        worth = passage.telling.worth * (
            _OLDEST_WORTH + (1 - _OLDEST_WORTH) * passage.place / newest
        )
        before = 0
        for span in passage.spans:
            length = span[1] - span[0]
            position = _HALF_WORTH_AT / (_HALF_WORTH_AT + before) if before else _OPENING_WORTH
            substance = 1 if passage.telling.is_speech else length / (length + _SHORT)
            yield at, span, worth * position * substance
            before += length
