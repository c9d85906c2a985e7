"""Which of the user's messages stay when they do not all fit, and where the gaps are.

A message is taken only together with the later ones that may bear on it. No rule can know all of
those, so every gap is counted at its place too.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from heapq import nlargest
from itertools import accumulate
from sys import intern
from typing import NamedTuple

from ..claude.transcript.speech import APPROVED_PLAN, PIN_MARK
from ..history.words import CUT_MARK_LENGTH, UNPINNED, Quote
from .importance import Importance, importance_of, is_correction, rules_in, subjects_of, wording_of

Size = Callable[[Quote], int]

_SHORTEST_PASTE = 600  # Characters. No message is cut to less.
_MUCH_PADDING = 500  # So many spaces at the ends of lines are worth a mark of their own.
_SEARCHED_FOR_RULES = 400_000  # Characters of one message, which bounds the time for a paste.
_LONGEST_AFTERTHOUGHT = 80  # Such as "scratch that", which names no subject.
_AFTERTHOUGHTS = 3
_RARE = 5  # So few messages name a subject that each of them may bear on the others.
_COMMON = 200  # A word that more messages use does not tell which of them are close.
_CLOSEST = 3
_REMEMBERED = 3000  # Messages. The next compaction weighs most of them again.
_FAILED_TRIES = 100  # In a row. By then the room is as good as full.


class Selection(NamedTuple):
    messages: list[Quote]  # In order. Each one's `gap` counts those left out directly after it.
    before: int  # Left out before the first.


def select(
    messages: Sequence[Quote], room: int, size: Size, mark: int, keep: Collection[int] = ()
) -> Selection:
    """Shorten pastes around their rules, then leave out messages, the least important first.

    `size` measures a message, and `mark` is the size of a gap's mark. The messages at the places
    in `keep` stay as they are, even if they do not fit.
    """

    @cache  # In a long session, most messages never come up.
    def least(at: int) -> int:
        return size(messages[at] if at in keep else _shortest(messages[at]))

    def marks(kept: Collection[int]) -> int:
        gaps = sum(bool(messages[at].gap) or at + 1 not in kept for at in kept)
        ends_whole = len(messages) - 1 in kept and not messages[-1].gap
        return mark * (gaps - ends_whole + (bool(messages) and 0 not in kept))

    def fits(kept: Collection[int]) -> bool:
        totals = accumulate(map(least, kept), initial=marks(kept))
        return all(total <= room for total in totals)

    def shortened(kept: set[int]) -> dict[int, Quote]:
        places = sorted(kept.difference(keep))
        left = room - marks(kept) - sum(map(least, keep))
        fitted = _shortened([messages[at] for at in places], left, size)
        return {at: messages[at] for at in keep} | dict(zip(places, fitted, strict=True))

    kept = set(range(len(messages)))
    if not fits(kept):
        kept = _Thread(messages).taken(set(keep), fits)
    shown = shortened(kept)
    if any(_loses_a_rule(messages[at], shown[at]) for at in kept):
        weighty = {
            at for at in kept if at in keep or _traits_of(messages[at]).importance > Importance.BARE
        }
        if sum(map(least, kept - weighty)) > marks(weighty) - marks(kept):
            shown = shortened(weighty)
    return _with_gaps(messages, shown)


def cut_to(quote: Quote, limit: int) -> Quote:
    """Cut the middle out of a long quote, but for the sentences there that state a rule."""
    length = len(quote.head) + len(quote.tail)
    if length <= limit + CUT_MARK_LENGTH:
        return quote
    # A paste from a terminal can be mostly spaces at the ends of its lines.
    if not quote.cut and (padding := length - len(lean := _unpadded(quote.head))) > _MUCH_PADDING:
        return cut_to(replace(quote, head=lean, cut=padding), limit)
    head, ending = quote.head[: limit * 2 // 3], quote.tail or quote.head
    tail = ending[len(ending) - min(len(ending), limit // 3) :]
    rules, room = [], min(limit, (length - limit) // 2)
    for rule in _rules_of(quote):
        if rule not in head and rule not in tail and (room := room - len(rule)) >= 0:
            rules.append(rule)
    cut = quote.cut + length - len(head) - len(tail)
    return replace(quote, head=head, tail=tail, cut=cut, rules=tuple(rules))


def _rules_of(quote: Quote) -> tuple[str, ...]:
    return (*rules_in(quote.head[:_SEARCHED_FOR_RULES]), *quote.rules, *rules_in(quote.tail))


@lru_cache(maxsize=256)
def _unpadded(text: str) -> str:
    return "\n".join(line.rstrip(" ") for line in text.split("\n"))


def _with_gaps(messages: Sequence[Quote], shown: dict[int, Quote]) -> Selection:
    gaps, last = Counter[int](), -1
    for at, message in enumerate(messages):
        if at in shown:
            last = at
        gaps[last] += message.gap + (at not in shown)
    return Selection([replace(shown[at], gap=gaps[at]) for at in sorted(shown)], gaps[-1])


class _Traits(NamedTuple):
    importance: Importance
    wording: tuple[str, str]
    subjects: list[str]
    is_correction: bool
    length: int


@lru_cache(maxsize=_REMEMBERED)
def _traits_of(message: Quote) -> _Traits:
    text = _shortest(message).said
    wording, subjects = (wording_of(text), message.refused), sorted(map(intern, subjects_of(text)))
    return _Traits(_importance(message), wording, subjects, is_correction(text), len(text))


def _shortest(message: Quote) -> Quote:
    is_short = len(message.head) + len(message.tail) <= _SHORTEST_PASTE
    return message if is_short else _cut_to_shortest(message)


_cut_to_shortest = lru_cache(maxsize=_REMEMBERED)(partial(cut_to, limit=_SHORTEST_PASTE))


class _Thread:
    """The messages by their places, with what each is about."""

    def __init__(self, messages: Sequence[Quote]) -> None:
        self._traits = list(map(_traits_of, messages))
        self._ranks = [traits.importance for traits in self._traits]
        newest = {traits.wording: at for at, traits in enumerate(self._traits)}
        self._naming: defaultdict[str, list[int]] = defaultdict(list)
        self._correcting: defaultdict[str, list[int]] = defaultdict(list)
        self._corrections = {at for at, traits in enumerate(self._traits) if traits.is_correction}
        self._related = cache(self._related_to)
        for at, traits in enumerate(self._traits):
            if newest[traits.wording] != at:
                self._ranks[at] = min(self._ranks[at], Importance.REPEATED)
            else:
                for subject in traits.subjects:
                    self._naming[subject].append(at)
                for subject in traits.subjects if traits.is_correction else ():
                    self._correcting[subject].append(at)
        if self._ranks and self._ranks[-1] > Importance.BARE:
            self._ranks[-1] = Importance.RULE  # The newest is what the work is about.

    def taken(self, keep: set[int], fits: Callable[[set[int]], bool]) -> set[int]:
        """Take the most important first, and of equals the newest."""
        ranks = list(self._ranks)
        for at in {later for first in keep for later in self._bearing_on(first, 0)}:
            if at in self._corrections or ranks[at] > Importance.REPEATED:
                ranks[at] = max(ranks[at], Importance.FACT)
        kept, oldest, failures = keep, 0, 0
        for at in sorted(range(len(ranks)), key=lambda at: (ranks[at], at), reverse=True):
            if at < oldest or at in kept:
                continue
            if fits(kept | {at}) and fits(more := kept | self._with_later(at)):
                kept, failures = more, 0
                continue
            if at in self._corrections and ranks[at] is Importance.RULE:
                oldest = at  # It may take back anything before it.
            if (failures := failures + 1) > _FAILED_TRIES:
                break
        return kept

    def _with_later(self, first: int) -> set[int]:
        found, newest, depth = {first}, {first}, 0
        while newest:
            newest = {later for at in newest for later in self._bearing_on(at, depth)} - found
            found |= newest
            depth += 1
        return found

    def _bearing_on(self, at: int, depth: int) -> set[int]:
        """The net narrows with each step from the first message, or it would take in them all."""
        corrections, closest, rare = self._related(at)
        if depth == 0:
            return {*corrections, *self._directly_after(at), *closest, *rare}
        if depth == 1:
            return {*corrections, *self._directly_after(at)[:1], *closest[:1]}
        return corrections

    def _related_to(self, at: int) -> tuple[set[int], list[int], set[int]]:
        """Return the later corrections, closest messages, and those that share a rare subject."""
        shared, rare = defaultdict[int, float](float), set[int]()
        corrections = self._corrections & {at + 1}
        for subject in self._traits[at].subjects:
            naming = self._naming[subject]
            corrections.update(_after(at, self._correcting[subject]))
            if len(naming) <= _RARE:
                rare.update(_after(at, naming))
            for place in _after(at, naming) if len(naming) <= _COMMON else ():
                shared[place] += 1 / len(naming)
        closest = nlargest(_CLOSEST, shared, key=lambda place: (shared[place], place))
        return corrections, closest, rare

    def _directly_after(self, at: int) -> list[int]:
        """The next message that says something, and any short ones that follow it."""
        after: list[int] = []
        for place in range(at + 1, len(self._traits)):
            if self._ranks[place] is Importance.BARE:
                continue
            is_long = self._traits[place].length > _LONGEST_AFTERTHOUGHT
            if after and (is_long or len(after) == _AFTERTHOUGHTS):
                break
            after.append(place)
        return after


def _after(at: int, places: list[int]) -> list[int]:
    return places[bisect_right(places, at) :]


def _importance(message: Quote) -> Importance:
    if message.label == UNPINNED:
        return Importance.BARE
    is_unpin = not message.label and PIN_MARK.match(message.head)
    if message.label == APPROVED_PLAN or is_unpin:
        return Importance.RULE
    if message.refused:
        return Importance.RULE if message.head else Importance.WISH
    return importance_of(message.text)


def _loses_a_rule(whole: Quote, shown: Quote) -> bool:
    return shown is not whole and any(rule not in shown.text for rule in _rules_of(whole))


def _shortened(messages: list[Quote], room: int, size: Size) -> list[Quote]:
    """Plans stay whole while shortening the pastes makes enough room."""
    short = [m for m in messages if len(m.head) <= _SHORTEST_PASTE and not m.cut]
    long = [m for m in messages if len(m.head) > _SHORTEST_PASTE or m.cut]
    room -= sum(map(size, short))

    def within(pastes: int, plans: int) -> list[Quote]:
        return [cut_to(m, plans if m.label == APPROVED_PLAN else pastes) for m in long]

    least = _SHORTEST_PASTE
    plans = max(longest_within(room, lambda n: sum(map(size, within(least, n)))), least)
    pastes = max(longest_within(room, lambda n: sum(map(size, within(n, plans)))), least)
    fitted = {message.anchor: message for message in within(pastes, plans)}
    return [fitted.get(message.anchor, message) for message in messages]


def longest_within(room: int, size: Callable[[int], int]) -> int:
    """The longest that a message may be, for all of them to fit in `room`."""
    if size(room) <= room:
        return room
    return max(bisect_right(range(max(room, 0) + 1), room, key=size) - 1, 0)
