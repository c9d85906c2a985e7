"""All that the user said in the whole history, and which of it goes when it does not fit."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ..claude.transcript import Flag, Record
from ..claude.transcript.exchanges import exchanges
from ..claude.transcript.speech import (
    APPROVED_PLAN,
    FEEDBACK_TOOLS,
    OLD_CLIENT,
    PIN_MARK,
    labelled_words,
)
from ..errors import CompressorError
from ..history.pins import LONGEST_OPENING, is_pin, standing_pins
from ..history.rounds import Anchor
from ..history.stored import missing_history, stored_summaries
from ..history.timeline import Source, Timeline
from .importance import Importance, importance_of
from .words import UNPINNED, Message, Words

Measure = Callable[[str], int]

_SHORTEST_PASTE = 600
_LONGEST_HELD = 200_000  # Of a message that is no pin. It bounds the memory that pastes take.
# Between these, only pins are read. A long real session has some hundreds of messages in all.
_OLDEST_READ, _NEWEST_READ = 500, 1500


class PinsTooLarge(CompressorError):
    """The pinned messages do not fit, and are never cut."""

    code = "pins-too-large"


@dataclass(frozen=True, slots=True)
class Spoken:
    pins: list[Message]
    others: list[Message]
    lost: int  # Not read, or left out by an earlier round whose source is gone.
    missing: str

    @classmethod
    def of(cls, timeline: Timeline, later: Iterable[str] = ()) -> Self:
        """`later` are messages that stay in the session, where one may undo a pin."""
        originals, unread = _originals(timeline)
        messages, lost = _with_stored(timeline, originals, unread)
        own = [m.head * (not m.label) for m in messages]
        pins = [messages[at] for at in standing_pins([*own, *later]) if at < len(own)]
        others = [
            replace(m, label=UNPINNED) if not m.label and is_pin(m.head) else m
            for m in messages
            if m not in pins
        ]
        return cls(pins, others, lost + unread, missing_history(timeline))

    def essential(self, measure: Measure) -> int:
        """The room that the pins and the whole first prompt take."""
        return self._framing(measure) + _size(self._opening(), measure)

    def fitted(self, room: int, measure: Measure) -> Words:
        """Pastes are shortened around their rules; then messages go, the least important first."""
        if self.pins and (needed := measure(str(self._words([], len(self.others))))) > room:
            raise PinsTooLarge(
                f"The pinned messages need {needed:,} characters, and there is room for {room:,}.",
                remedy="Type `unpin: WORDS` for one that no longer holds, or allow a larger "
                "summary with --summary-char-budget or --target-estimated-tokens.",
                pins=[pin.anchor for pin in self.pins],
            )
        opening = self._opening()
        room -= self._framing(measure)
        if _size(opening, measure) > room:
            limit = _largest(lambda n: _size([m.within(n) for m in opening], measure), room // 3)
            opening = [message.within(limit) for message in opening]
        room -= _size(opening, measure)
        kept = {m.anchor: m for m in opening}
        ranked = _by_importance([m for m in self.others if m.anchor not in kept])
        kept |= {m.anchor: m for m in _fitting(ranked, room, measure)}
        shown = [kept[m.anchor] for m in self.others if m.anchor in kept]
        words = self._words(shown, len(self.others) - len(shown))
        count = len(opening)
        in_order = count and [m.anchor for m in self.others[:count]] == [m.anchor for m in opening]
        return replace(words, cut_after=opening[-1].anchor) if in_order else words

    def _framing(self, measure: Measure) -> int:
        """The heading, the pins, and the longest mark of a cut."""
        return measure(str(self._words([], len(self.others) + 1))) + len(", after R100:L10000000")

    def _words(self, shown: list[Message], left_out: int) -> Words:
        return Words(tuple(self.pins), tuple(shown), left_out + self.lost, "", self.missing)

    def _opening(self) -> list[Message]:
        """The first prompt, with any commands before it that say something."""
        start = self.others[:LONGEST_OPENING]
        count = next((n for n, m in enumerate(start, 1) if m.head[:1] not in "/!"), 1)
        commands = [m for m in start[: count - 1] if importance_of(m.head) > Importance.BARE]
        return commands + start[count - 1 : count]


def _originals(timeline: Timeline) -> tuple[list[Message], int]:
    """With how many were passed over unread."""
    person, suspect = Flag.PERSON, Flag.PERSON | Flag.ERROR
    suspects_by_stretch = [
        [record for record in records if record.flags & suspect]
        for _, records in timeline.stretches
    ]
    total = sum(r.flags & person != 0 for suspects in suspects_by_stretch for r in suspects)
    newest_unread, seen, passed_over, messages = total - _NEWEST_READ, 0, 0, []
    for (source, records), suspects in zip(timeline.stretches, suspects_by_stretch, strict=True):
        tools = _tools_behind_feedback(source, records, suspects)
        for record in suspects:
            if record.flags & person:
                seen += 1
                if _OLDEST_READ <= seen < newest_unread and not record.flags & Flag.PIN:
                    passed_over += 1
                    continue
            elif record.line not in tools:
                continue
            body, questions = source.body(record), source.transcript.questions
            if found := labelled_words(body, questions, tools.get(record.line, "")):
                message = Message(source.anchor(record), found[1], label=found[0], uuid=record.uuid)
                messages.append(message if is_pin(found[1]) else message.within(_LONGEST_HELD))
    return messages, passed_over


def _tools_behind_feedback(
    source: Source, records: list[Record], suspects: list[Record]
) -> dict[int, str]:
    """By line, for the errors that an old client wrote."""
    errors = (r for r in suspects if r.flags & Flag.ERROR)
    if not any(OLD_CLIENT.search(source.transcript.whole_line(error)) for error in errors):
        return {}
    return {e.result.line: e.tool for e in exchanges(records, FEEDBACK_TOOLS)}


def _with_stored(
    timeline: Timeline, messages: list[Message], unread: int
) -> tuple[list[Message], int]:
    """Adds what only an earlier summary still has, and counts what that too had left out."""
    lost = 0
    for until, stored, text in stored_summaries(timeline):
        words = Words.from_json(stored) if stored else Words.from_text(text)
        known = {key for m in messages for key in (m.anchor, m.uuid) if key}
        # Format 1 stored no uuid, and a source that is gone may have shared the record.
        texts = {m.head for m in messages if m.uuid}
        added = [
            m
            for m in words.others
            if _place(m)[0] <= timeline.missing[-1].number  # Else it is absent for being rewound.
            if known.isdisjoint((m.anchor, m.uuid)) and (m.uuid or m.head not in texts)
        ]
        messages = sorted([*messages, *added], key=_place) if added else messages
        found = unread + sum(_place(m) <= until for m in messages)
        lost = max(lost, len(words.others) + words.left_out - found)
    return messages, lost


def _place(message: Message) -> tuple[int, int]:
    anchor = Anchor.parse(message.anchor)
    return (anchor.round or 0, anchor.number) if anchor else (0, 0)


def _by_importance(messages: list[Message]) -> list[tuple[Importance, Message]]:
    """Of equals, the newest first. The very newest is what the work is about."""
    ranked = [(_importance(message), message) for message in reversed(messages)]
    if ranked and ranked[0][0] > Importance.BARE:
        ranked[0] = Importance.RULE, ranked[0][1]
    return sorted(ranked, key=lambda pair: -pair[0])


def _importance(message: Message) -> Importance:
    if message.label == UNPINNED:
        return Importance.ORDINARY
    if message.label == APPROVED_PLAN or PIN_MARK.match(message.head):  # That is an `unpin:`.
        return Importance.RULE
    return importance_of(message.text)


def _fitting(
    ranked: list[tuple[Importance, Message]], room: int, measure: Measure
) -> list[Message]:
    taken, left = [], room
    for _, message in ranked:
        if (left := left - _size([message.within(_SHORTEST_PASTE)], measure)) < 0:
            break
        taken.append(message)
    fitted = _shortened(taken, room, measure)
    weighty = [m for importance, m in ranked[: len(taken)] if importance > Importance.BARE]
    if len(weighty) < len(taken) and any(map(_loses_a_rule, taken, fitted)):
        return _shortened(weighty, room, measure)
    return fitted


def _loses_a_rule(whole: Message, shown: Message) -> bool:
    return shown is not whole and any(rule not in shown.text for rule in whole.all_rules)


def _shortened(messages: list[Message], room: int, measure: Measure) -> list[Message]:
    """Plans stay whole while shortening the pastes makes enough room."""
    short = [m for m in messages if len(m.head) <= _SHORTEST_PASTE and not m.cut]
    long = [m for m in messages if len(m.head) > _SHORTEST_PASTE or m.cut]
    room -= _size(short, measure)

    def within(pastes: int, plans: int) -> list[Message]:
        return [m.within(plans if m.label == APPROVED_PLAN else pastes) for m in long]

    least = _SHORTEST_PASTE
    plans = max(_largest(lambda n: _size(within(least, n), measure), room), least)
    pastes = max(_largest(lambda n: _size(within(n, plans), measure), room), least)
    fitted = {message.anchor: message for message in within(pastes, plans)}
    return [fitted.get(message.anchor, message) for message in messages]


def _size(messages: Sequence[Message], measure: Measure) -> int:
    return sum(measure(str(message)) + 2 for message in messages)


def _largest(size: Callable[[int], int], room: int) -> int:
    """The longest that a message may be, for all of them to fit in `room`."""
    if size(room) <= room:
        return room
    return max(bisect_right(range(max(room, 0) + 1), room, key=size) - 1, 0)
