"""What is shown of a record."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..transcript.speech import Speaker
from .passages import Span, both_ends, excerpt, focus, window
from .ranking import Match
from .timeline import Timeline

_MOST_PAIRED = 3
_SEQUEL_REACH = 10


@dataclass(frozen=True, slots=True)
class Excerpt:
    anchor: str
    speaker: Speaker
    tool: str | None
    timestamp: str
    characters: int
    """Of the whole record."""
    text: str
    """For a query, the parts that match. For an anchor, one page of the record, unchanged."""
    error: bool = False
    """The record is a tool's result, and says that the call failed or was refused."""


@dataclass(frozen=True, slots=True)
class Hit(Excerpt):
    rank: int = 1
    """The place among all matches, whether removed or still in the session."""
    paired: tuple[Excerpt, ...] = ()
    """A call's result, a result's call, or for a reply that matches, what came of it."""


def outline(timeline: Timeline, at: int, size: int) -> Hit:
    """Of a record that no query points into."""
    return hit(timeline, at, both_ends(timeline.text(at), size), size)


def matching(timeline: Timeline, match: Match, needles: Mapping[str, float], size: int) -> Hit:
    text = matching_text(timeline.text(match.at), match.shown, needles, size)
    room = max(size // 2, size - len(text))
    others = timeline.partners(match.at) or _sequel(timeline, match.at)
    return _hit(timeline, match.at, text, others, room)


def matching_text(text: str, passages: list[Span], needles: Mapping[str, float], size: int) -> str:
    each = size if len(passages) == 1 else size * 3 // 5
    middles = [focus(text, span, needles, each) if needles else span.start for span in passages]
    return excerpt(text, [window(text, middle, each) for middle in middles])


def hit(timeline: Timeline, at: int, text: str, room: int) -> Hit:
    """`room` is for its call or its result."""
    return _hit(timeline, at, text, timeline.partners(at), room)


def _hit(timeline: Timeline, at: int, text: str, others: list[int], room: int) -> Hit:
    others = others[:_MOST_PAIRED]
    # A call says little in many words, so a result gets more of the room.
    shares = [1 if timeline.records[other].calls else 3 for other in others]
    paired = tuple(
        Excerpt(
            *_head(timeline, other),
            both_ends(
                timeline.words(other) or timeline.text(other), room * share // max(2, sum(shares))
            ),
            timeline.failed(other),
        )
        for other, share in zip(others, shares, strict=True)
    )
    return Hit(*_head(timeline, at), text, timeline.failed(at), paired=paired)


def _head(timeline: Timeline, at: int) -> tuple[str, Speaker, str | None, str, int]:
    who = timeline.anchor(at), timeline.speaker(at), timeline.tool(at)
    return *who, timeline.time(at), len(timeline.text(at))


def _sequel(timeline: Timeline, at: int) -> list[int]:
    """What came of a reply, which seldom repeats its words: "the second", or a test's output."""
    if timeline.speaker(at) == "assistant":
        for later in range(at + 1, min(at + _SEQUEL_REACH, len(timeline.records))):
            if (speaker := timeline.speaker(later)) == "user":
                return [later]
            if speaker == "tool-call":
                return [later, *timeline.partners(later)]
            if speaker != "system":
                break
    return []
