"""What is shown of a record."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..claude.transcript.speech import Speaker
from .originals import Originals, label_of
from .passages import Span, both_ends, excerpt, focus, window
from .ranking import Match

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
    label: str | None = None
    """What the record is, where its speaker does not say: an approved plan, or a file."""


@dataclass(frozen=True, slots=True)
class Hit(Excerpt):
    rank: int = 1
    """The place among all matches, whether removed or still in the session."""
    paired: tuple[Excerpt, ...] = ()
    """A call's result, a result's call, or for a reply that matches, what came of it."""


def outline(originals: Originals, at: int, size: int) -> Hit:
    """Of a record that no query points into."""
    return hit(originals, at, both_ends(originals.text(at), size), size)


def matching(originals: Originals, match: Match, needles: Mapping[str, float], size: int) -> Hit:
    text = matching_text(originals.text(match.at), match.shown, needles, size)
    room = max(size // 2, size - len(text))
    others = originals.partners(match.at) or _sequel(originals, match.at)
    return _hit(originals, match.at, text, others, room)


def matching_text(text: str, passages: list[Span], needles: Mapping[str, float], size: int) -> str:
    each = size if len(passages) == 1 else size * 3 // 5
    middles = [focus(text, span, needles, each) if needles else span.start for span in passages]
    return excerpt(text, [window(text, middle, each) for middle in middles])


def hit(originals: Originals, at: int, text: str, room: int) -> Hit:
    """`room` is for its call or its result."""
    return _hit(originals, at, text, originals.partners(at), room)


def _hit(originals: Originals, at: int, text: str, others: list[int], room: int) -> Hit:
    others = others[:_MOST_PAIRED]
    # A call says little in many words, so a result gets more of the room.
    shares = [1 if originals.records[other].calls else 3 for other in others]
    paired = tuple(
        Excerpt(
            *_head(originals, other),
            both_ends(
                originals.words(other) or originals.text(other), room * share // max(2, sum(shares))
            ),
            originals.failed(other),
            label_of(originals.body(other)),
        )
        for other, share in zip(others, shares, strict=True)
    )
    label = label_of(originals.body(at))
    return Hit(*_head(originals, at), text, originals.failed(at), label, paired=paired)


def _head(originals: Originals, at: int) -> tuple[str, Speaker, str | None, str, int]:
    who = originals.anchor(at), originals.speaker(at), originals.tool(at)
    return *who, originals.time(at), len(originals.text(at))


def _sequel(originals: Originals, at: int) -> list[int]:
    """What came of a reply, which seldom repeats its words: "the second", or a test's output."""
    if originals.speaker(at) == "assistant":
        for later in range(at + 1, min(at + _SEQUEL_REACH, len(originals.records))):
            if (speaker := originals.speaker(later)) == "user":
                return [later]
            if speaker == "tool-call":
                return [later, *originals.partners(later)]
            if speaker != "system":
                break
    return []
