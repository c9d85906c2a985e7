"""All that the user said in the whole history, with what they refused and interrupted."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from ..claude.transcript.anchors import Anchor
from ..claude.transcript.record import Flag
from ..claude.transcript.speech import APPROVED_PLAN, Kind
from ..errors import CompressorError
from ..history import History, UserMessage
from ..history.history import MAY_BE_THE_USERS
from ..history.pickups import newest_pick_ups
from ..history.pins import LONGEST_OPENING, is_pin, standing_pins
from ..history.stored import missing_history, stored_summaries
from ..history.words import UNPINNED, Quote, Words, gap_mark
from ..text import one_line
from .importance import Importance, importance_of
from .selection import cut_to, longest_within, select

Measure = Callable[[str], int]

_LONGEST_HELD = 200_000  # Of a message that is no pin. It bounds the memory that pastes take.
_LONGEST_CALL = 300
# Between these, only pins are read. A long real session has some hundreds of messages in all.
_OLDEST_READ = 500
_NEWEST_READ = 1500


class PinsTooLarge(CompressorError):
    """The pinned messages do not fit, and are never cut."""

    code = "pins-too-large"


@dataclass(frozen=True, slots=True)
class Spoken:
    pins: list[Quote]
    others: list[Quote]  # A `gap` counts what was not read, or is in a source that is gone.
    lost: int  # The same, where the place is not known.
    missing: str

    @classmethod
    def of(cls, history: History, later: Iterable[str] = ()) -> Self:
        """`later` are messages that stay in the session, where one may undo a pin."""
        originals, unread = _originals(history)
        messages, lost = _with_stored(history, originals, unread)
        own = ["" if message.label else message.head for message in messages]
        pinned = {at for at in standing_pins([*own, *later]) if at < len(own)}
        pins: list[Quote] = []
        others: list[Quote] = []
        lost += unread
        for at, message in enumerate(messages):
            if at in pinned:
                # Two sessions that were picked up may share a past.
                if not (message.is_picked_up and any(pin.head == message.head for pin in pins)):
                    pins.append(replace(message, gap=0))
                continue
            if message.is_picked_up:  # It was taken back, and is no part of this session's story.
                continue
            gap = min(message.gap, lost)  # Some that a summary left out may have been found.
            lost -= gap
            label = UNPINNED if is_pin(own[at]) else message.label
            is_same = label == message.label and gap == message.gap
            others.append(message if is_same else replace(message, label=label, gap=gap))
        return cls(pins, others, lost, missing_history(history))

    def essential(self, measure: Measure) -> int:
        """The room that the pins and the whole first prompt take."""
        opening = [self.others[at] for at in self._opening()]
        return self._framing(measure) + self._marks(measure) + _size(opening, measure)

    def fitted(self, room: int, measure: Measure, spare: int = 0) -> Words:
        """The pins, the first prompt, and as many of the others as `select` finds room for.

        A first prompt that cannot stay whole gets a third of the room, and what is `spare`.
        """
        if self.pins and (needed := measure(str(self._words([], self._count)))) > room:
            raise PinsTooLarge(
                f"The pinned messages need {needed:,} characters, and there is room for {room:,}.",
                remedy="Type `unpin: WORDS` for one that no longer holds, or allow a larger "
                "summary with --summary-char-budget or --target-estimated-tokens.",
                pins=[pin.anchor for pin in self.pins],
            )
        room -= self._framing(measure)
        keep, messages = self._opening(), list(self.others)
        opening, left = [messages[at] for at in keep], room - self._marks(measure)
        if _size(opening, measure) > left:
            limit = longest_within(
                min(left // 3 + spare, left),
                lambda n: _size([cut_to(m, n) for m in opening], measure),
            )
            for at in keep:
                messages[at] = cut_to(messages[at], limit)
        chosen = select(messages, room, lambda m: measure(str(m)) + 2, self._mark(measure), keep)
        return self._words(chosen.messages, chosen.before)

    @property
    def _count(self) -> int:
        return sum(1 + message.gap for message in self.others)

    def _framing(self, measure: Measure) -> int:
        """The heading, the pins, and what is said of lost messages."""
        return measure(str(self._words([Quote("", "")], 0)))

    def _mark(self, measure: Measure) -> int:
        """The size of the longest mark of a gap."""
        anchor = max((message.anchor for message in self.others), key=len, default="")
        return measure(gap_mark(self._count, anchor)) + 2

    def _marks(self, measure: Measure) -> int:
        """The size of the marks around the opening, if nothing else stays."""
        opening = self._opening()
        return self._mark(measure) * (sum(at + 1 not in opening for at in [-1, *opening]))

    def _words(self, shown: list[Quote], before: int) -> Words:
        return Words(tuple(self.pins), tuple(shown), before + self.lost, self.missing)

    def _opening(self) -> list[int]:
        """The places of the first prompt, and of any messages before it that say something."""
        start = self.others[:LONGEST_OPENING]
        prompts = (
            at
            for at, m in enumerate(start)
            if m.head[:1] not in "/!" and m.label in ("", APPROVED_PLAN, UNPINNED)
        )
        first = next(prompts, 0)
        before = [at for at in range(first) if importance_of(start[at].head) > Importance.BARE]
        return [*before, first] if start else []


class _Action(NamedTuple):
    """What the user did at one record."""

    quote: Quote | None = None
    interrupts: bool = False
    starts_turn: bool = False

    @classmethod
    def at(cls, history: History, position: int) -> Self:
        if not (found := history.user_action(position)):
            return cls()
        speech, call, refused = found.speech, found.call, ""
        if call and speech.kind in (Kind.REFUSAL, Kind.DOUBTFUL_REFUSAL):
            refused = one_line(f"{call.tool} {call.subject}", _LONGEST_CALL)
        quote = Quote(
            found.anchor, speech.words, label=speech.label, uuid=found.uuid, refused=refused
        )
        if not found.record.flags & Flag.PIN:
            quote = cut_to(quote, _LONGEST_HELD)
        return cls(
            quote if speech.words or refused else None,
            speech.kind is Kind.INTERRUPTION,
            isinstance(found, UserMessage) and found.starts_turn,
        )


def _originals(history: History) -> tuple[list[Quote], int]:
    """Return the user's messages, and how many were passed over unread."""
    records, spoken = history.records, history.positions(Flag.PERSON)
    passed_over = {
        at for at in spoken[_OLDEST_READ:-_NEWEST_READ] if not records[at].flags & Flag.PIN
    }
    # A running session reads each message once, and keeps those that this reading needed.
    read, known = history.remembered("actions", dict[tuple[int, int, int], _Action]), {}
    messages: list[Quote] = []
    gaps = Counter[int]()
    request = unpinned = None  # The places of the newest prompt, and of the newest that is no pin.
    waiting = newest_pick_ups(history)
    for position in history.positions(MAY_BE_THE_USERS):
        while waiting and waiting[0].position < position:
            messages += waiting.pop(0).pins
        if position in passed_over:
            request = None
            gaps[-1 if unpinned is None else unpinned] += 1
            continue
        record = records[position]
        key = history.source_at(position).round, record.line, record.flags
        known[key] = action = read.get(key) or _Action.at(history, position)
        quote, interrupts, starts_turn = action
        if interrupts and request is not None:
            messages[request] = replace(messages[request], interrupted=True)
        if quote:
            request = len(messages) if starts_turn else request
            unpinned = unpinned if record.flags & Flag.PIN else len(messages)
            messages.append(quote)
    for place in gaps.keys() - {-1}:
        messages[place] = replace(messages[place], gap=gaps[place])
    read.clear()
    read.update(known)
    return messages + [pin for pick_up in waiting for pin in pick_up.pins], len(passed_over)


def _with_stored(history: History, messages: list[Quote], unread: int) -> tuple[list[Quote], int]:
    """Add what only an earlier summary still has, and count what that too had left out."""
    lost = 0
    for summary in stored_summaries(history):
        words = summary.words
        known = {key for m in messages for key in (m.anchor, m.uuid) if key}
        # Format 1 stored no uuid, and a source that is gone may have shared the record.
        texts = {m.head for m in messages if m.uuid}
        added = [
            m
            for m in words.others
            if _place(m)[0] <= history.missing[-1].number  # Else it is absent for being rewound.
            if known.isdisjoint((m.anchor, m.uuid)) and (m.uuid or m.head not in texts)
        ]
        messages = sorted([*messages, *added], key=_place) if added else messages
        found = unread + sum(_place(m) <= summary.until for m in messages)
        lost = max(lost, len(words.others) + words.left_out - found)
    return messages, lost


def _place(message: Quote) -> tuple[int, int]:
    anchor = Anchor.parse(message.anchor)
    return (anchor.round or 0, anchor.number) if anchor else (0, 0)


def _size(messages: Iterable[Quote], measure: Measure) -> int:
    return sum(measure(str(message)) + 2 for message in messages)
