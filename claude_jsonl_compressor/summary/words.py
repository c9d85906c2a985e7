"""The user's own words, put into the summary by code and carried from round to round."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from ..text import fenced
from ..transcript import Flag, Record, Transcript
from ..transcript.parsing import Json, as_list, as_object, as_text

HEADING = (
    "## The user's own words\n\nVerbatim and in order. A later message overrides an earlier one."
)
_SHORTEST_PASTE = 600
_LONGEST_OPENING = 12
_CUT_MARK_LENGTH = 60
_LEFT_OUT_MARK_LENGTH = 130


@dataclass(frozen=True, slots=True)
class Message:
    anchor: str
    head: str
    cut: int = 0  # Characters missing between head and tail.
    tail: str = ""

    def within(self, limit: int) -> Self:
        length = len(self.head) + len(self.tail)
        if length <= limit + _CUT_MARK_LENGTH:
            return self
        head, ending = self.head[: limit * 2 // 3], self.tail if self.cut else self.head
        tail = ending[len(ending) - min(len(ending), limit // 3) :]
        return replace(self, head=head, tail=tail, cut=self.cut + length - len(head) - len(tail))

    def __str__(self) -> str:
        text = self.head
        if self.cut:
            text += f"\n[… {self.cut} characters cut; recall {self.anchor} …]\n{self.tail}"
        return f"[{self.anchor}]\n{fenced(text)}" if "\n" in text else f"[{self.anchor}] {text}"


@dataclass(frozen=True, slots=True)
class Words:
    messages: tuple[Message, ...] = ()
    left_out: int = 0  # Those that came after the opening.

    @property
    def shortened(self) -> int:
        return sum(message.cut > 0 for message in self.messages)

    def __str__(self) -> str:
        parts = [str(message) for message in self.messages]
        if self.left_out and parts:
            opening = _opening_length(self.messages)
            gap = f"[… {self.left_out} messages cut, after {self.messages[opening - 1].anchor}"
            parts.insert(opening, f"{gap}; recall finds them …]")
        return "\n\n".join([HEADING, *parts]) if parts else ""

    def to_json(self) -> Json:
        return {
            "words": [asdict(message) for message in self.messages],
            "wordsLeftOut": self.left_out,
        }

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        messages = tuple(
            Message(
                as_text(m.get("anchor")),
                as_text(m.get("head")),
                _count(m.get("cut")),
                as_text(m.get("tail")),
            )
            for m in map(as_object, as_list(stored.get("words")))
        )
        return cls(messages, _count(stored.get("wordsLeftOut")))


def _opening_length(messages: Sequence[Message]) -> int:
    """Up to the first prompt, which commands such as /clear or /model may precede."""
    prompts = (n for n, m in enumerate(messages[:_LONGEST_OPENING], 1) if m.head[:1] not in "/!")
    return next(prompts, 1)


def _count(value: object) -> int:
    return value if type(value) is int else 0


@dataclass(frozen=True, slots=True)
class Spoken:
    """All that the user said in the summarized part. Read lazily: most may never fit."""

    earlier: Words
    transcript: Transcript
    records: list[Record]
    round: int

    def fitted(self, room: int, measure: Callable[[str], int]) -> Words:
        """Long pastes are shortened first; then older messages go, but never the first."""
        sources: list[Message | Record] = [*self.earlier.messages]
        sources += [record for record in self.records if record.flags & Flag.PERSON]
        if not sources:
            return Words()
        room -= measure(HEADING) + _LEFT_OUT_MARK_LENGTH
        opening = [self._read(source, room) for source in sources[:_LONGEST_OPENING]]
        del opening[_opening_length(opening) :]

        def size(messages: list[Message], limit: int) -> int:
            return sum(measure(str(message.within(limit))) + 2 for message in messages)

        share = _largest(lambda limit: size(opening, limit), room // 3)
        later, left = list[Message](), room - size(opening, share)
        for source in reversed(sources[len(opening) :]):
            message = self._read(source, room)
            if (left := left - size([message], _SHORTEST_PASTE)) < 0:
                break
            later.insert(0, message)
        limit = _largest(lambda n: size(opening, max(n, share)) + size(later, n), room)
        kept = [m.within(max(limit, share)) for m in opening] + [m.within(limit) for m in later]
        return Words(tuple(kept), self.earlier.left_out + len(sources) - len(kept))

    def _read(self, source: Message | Record, room: int) -> Message:
        if isinstance(source, Record):
            source = Message(f"R{self.round}:L{source.line}", self.transcript.words(source))
        return source.within(max(room, _SHORTEST_PASTE))


def _largest(size: Callable[[int], int], room: int) -> int:
    """The longest that a message may be, for all of them to fit in `room`."""
    return max(bisect_right(range(max(room, 0) + 1), room, key=size) - 1, 0)
