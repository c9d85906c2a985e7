"""Cutting a text into passages, and choosing what to show of one."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from ..text import printable
from .query import folded

PASSAGE = 700
_MARGIN = 200
_SNAP = 60
_MOST_PLACES = 12
_STRIDE = 4096
_BLANKS = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_BREAKS = re.compile(r" ?\n\s*")


class Span(NamedTuple):
    start: int
    end: int


def passages(text: str) -> Iterator[tuple[int, int]]:
    """Yield spans that end with a line, or else with a word. Failing both, the next overlaps."""
    start, size = 0, len(text)
    while size - start > PASSAGE * 5 // 4:
        least, most = start + PASSAGE // 2, start + PASSAGE
        end = text.rfind("\n", least, most) + 1 or text.rfind(" ", least, most) + 1
        yield start, end or most + _MARGIN
        start = end or most
    yield start, size


def focus(text: str, passage: Span, needles: Mapping[str, float], size: int) -> int:
    """Find the middle of the `size` characters around a passage that hold the weightiest needles.

    The passage is a span of the folded text; the result is a position in the text itself.
    """
    fold = folded(text)
    low, high = max(0, passage.start - _MARGIN), passage.end + _MARGIN
    region = fold[low:high]
    places = sorted(
        (low + found.start(), needle)
        for needle in needles
        for found in islice(re.finditer(re.escape(needle), region), _MOST_PLACES)
    )
    best, middle = (0.0, False), passage.start
    for first, (start, _) in enumerate(places):
        inside = places[first : bisect_left(places, (start + size * 2 // 3, ""))]
        worth = sum(needles[needle] for needle in dict.fromkeys(n for _, n in inside))
        if (rated := (round(worth, 6), passage.start <= start < passage.end)) > best:
            best, middle = rated, (start + inside[-1][0]) // 2
    return middle if len(fold) == len(text) else _unfolded(text, middle)


def _unfolded(text: str, position: int) -> int:
    """Folding "ß" to "ss" moves all that follows."""
    for start in range(0, len(text), _STRIDE):
        piece = text[start : start + _STRIDE]
        if position < (size := len(folded(piece))):
            ends = range(len(piece))
            return start + bisect_left(ends, position, key=lambda n: len(folded(piece[:n])))
        position -= size
    return len(text)


def window(text: str, middle: int, size: int) -> Span:
    """More follows the middle than precedes it, as an answer follows its subject."""
    start = max(0, min(middle - size * 2 // 5, len(text) - size))
    end = start + size
    start = 0 if start < _SNAP else _break_in(text, start - _SNAP, start) or start
    if end > len(text) - _SNAP:
        return Span(start, len(text))
    return Span(start, _break_in(text, end - _SNAP // 2, end + _SNAP // 2) or end)


def _break_in(text: str, low: int, high: int) -> int:
    return text.rfind("\n", low, high) + 1 or text.rfind(" ", low, high) + 1


def excerpt(text: str, spans: list[Span]) -> str:
    """Join the spans in order, with no run of blanks, and `…` wherever something is left out."""
    shown, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            if start > done:
                shown.append(" … ")
            shown.append(text[max(start, done) : end])
            done = end
    if done < len(text):
        shown.append(" …")
    return _BREAKS.sub("\n", _BLANKS.sub(" ", printable("".join(shown)))).strip()


def both_ends(text: str, size: int) -> str:
    """A command's output often says how it went at its end, before any reminder by the client."""
    if text.rstrip().endswith("</system-reminder>"):
        text = text.rpartition("\n<system-reminder>")[0].rstrip() or text
    if len(text) <= size + 2 * _SNAP:
        return excerpt(text, [Span(0, len(text))])
    return excerpt(text, [window(text, 0, size * 3 // 5), window(text, len(text), size * 2 // 5)])
