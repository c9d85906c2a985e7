"""What is shown of a record."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..claude.transcript.speech import Speaker
from .corpus import Corpus, label_of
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


def outline(corpus: Corpus, at: int, size: int) -> Hit:
    """Of a record that no query points into."""
    return hit(corpus, at, both_ends(corpus.text(at), size), size)


def matching(corpus: Corpus, match: Match, needles: Mapping[str, float], size: int) -> Hit:
    text = matching_text(corpus.text(match.at), match.shown, needles, size)
    room = max(size // 2, size - len(text))
    others = corpus.partners(match.at) or _sequel(corpus, match.at)
    return _hit(corpus, match.at, text, others, room)


def matching_text(text: str, passages: list[Span], needles: Mapping[str, float], size: int) -> str:
    each = size if len(passages) == 1 else size * 3 // 5
    middles = [focus(text, span, needles, each) if needles else span.start for span in passages]
    return excerpt(text, [window(text, middle, each) for middle in middles])


def hit(corpus: Corpus, at: int, text: str, room: int) -> Hit:
    """`room` is for its call or its result."""
    return _hit(corpus, at, text, corpus.partners(at), room)


def _hit(corpus: Corpus, at: int, text: str, others: list[int], room: int) -> Hit:
    others = others[:_MOST_PAIRED]
    # A call says little in many words, so a result gets more of the room.
    shares = [1 if corpus.records[other].calls else 3 for other in others]
    paired = tuple(
        Excerpt(
            *_head(corpus, other),
            both_ends(
                corpus.words(other) or corpus.text(other), room * share // max(2, sum(shares))
            ),
            corpus.failed(other),
            label_of(corpus.content(other)),
        )
        for other, share in zip(others, shares, strict=True)
    )
    label = label_of(corpus.content(at))
    return Hit(*_head(corpus, at), text, corpus.failed(at), label, paired=paired)


def _head(corpus: Corpus, at: int) -> tuple[str, Speaker, str | None, str, int]:
    who = str(corpus.anchor(at)), corpus.speaker(at), corpus.tool(at)
    return *who, corpus.time(at), len(corpus.text(at))


def _sequel(corpus: Corpus, at: int) -> list[int]:
    """What came of a reply, which seldom repeats its words: "the second", or a test's output."""
    if corpus.speaker(at) == "assistant":
        for later in range(at + 1, min(at + _SEQUEL_REACH, len(corpus.records))):
            if (speaker := corpus.speaker(later)) == "user":
                return [later]
            if speaker == "tool-call":
                return [later, *corpus.partners(later)]
            if speaker != "system":
                break
    return []
