"""The user's own words, put into the summary by code and carried from round to round."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Self

from ..text import fenced
from ..transcript import Flag, Record, Transcript
from ..transcript.parsing import Json, as_list, as_object, as_text
from ..transcript.speech import person_words

HEADING = (
    "## The user's own words\n\nVerbatim and in order. A later message overrides an earlier one."
)
_SHORTEST_PASTE = 600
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
    left_out: int = 0  # Those between the first message and the second.

    @property
    def shortened(self) -> int:
        return sum(message.cut > 0 for message in self.messages)

    def __str__(self) -> str:
        parts = [str(message) for message in self.messages]
        if self.left_out:
            gap = f"[… {self.left_out} messages cut, after {self.messages[0].anchor}"
            parts.insert(1, f"{gap}; recall finds them …]")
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
        first = self._read(sources[0], room)
        first_share = _longest_fitting([first], room // 3, 0, measure)
        newest_first, left = [], room - measure(str(first.within(first_share))) - 2
        for message in self._newest_first(sources[1:], room):
            left -= measure(str(message.within(_SHORTEST_PASTE))) + 2
            if left < 0:
                break
            newest_first.append(message)
        kept = [first, *reversed(newest_first)]
        limit = _longest_fitting(kept, room, first_share, measure)
        messages = (first.within(max(limit, first_share)), *(m.within(limit) for m in kept[1:]))
        return Words(messages, self.earlier.left_out + len(sources) - len(kept))

    def _newest_first(self, sources: list[Message | Record], room: int) -> Iterator[Message]:
        return (self._read(source, room) for source in reversed(sources))

    def _read(self, source: Message | Record, room: int) -> Message:
        if isinstance(source, Record):
            source = Message(
                f"R{self.round}:L{source.line}", person_words(self.transcript.body(source))
            )
        return source.within(max(room, _SHORTEST_PASTE))


def _longest_fitting(
    messages: list[Message], room: int, first_share: int, measure: Callable[[str], int]
) -> int:
    """The largest length to which all may be shortened, the first to no less than its share."""

    def size(limit: int) -> int:
        limits = [max(limit, first_share)] + [limit] * (len(messages) - 1)
        return sum(measure(str(m.within(n))) + 2 for m, n in zip(messages, limits, strict=True))

    return max(bisect_right(range(max(room, 0) + 1), room, key=size) - 1, 0)
