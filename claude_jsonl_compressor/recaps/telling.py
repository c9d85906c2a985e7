"""Laying out the chosen pieces in order, with each speaker named and each cut marked."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..text import counted, printable, quoted
from .choosing import Choice
from .passages import Passage, Turn
from .pieces import Span

_CUT = "[…]"
_WORDY = re.compile(r"\w")
_FENCE = re.compile(r"```\w*")


def tell(passages: list[Passage], choices: Iterable[Choice], by_turn: bool) -> str:
    """`by_turn` puts them under a heading for each of the user's messages."""
    spans: defaultdict[int, list[Span]] = defaultdict(list)
    for at, span in choices:
        spans[at].append(span)
    lines: list[str] = []
    told = 0
    for at in sorted(spans):
        passage = passages[at]
        if by_turn and passage.turn.number != told:
            lines += _heading(passage.turn, passage.turn.number - told - 1)
            told = passage.turn.number
        lines.append(_entry(passage, sorted(spans[at]), by_turn))
    return "\n".join(lines).strip()


def _heading(turn: Turn, skipped: int) -> Iterator[str]:
    if skipped > 0:
        yield f"\n[… {counted(skipped, 'turn')} not told …]"
    if turn.anchor:
        yield f"\n### After the user's {turn.anchor}: {turn.cue}"


def _entry(passage: Passage, spans: list[Span], by_turn: bool) -> str:
    text, opening = _excerpt(passage.text, spans), f"[{passage.anchor}] {passage.speaker}:"
    if passage.telling.is_speech:
        # Indented and without headings, so that none of it passes for the recap's own lines.
        text = re.sub(r"(?m)^( *)#+ ", r"\1", printable(text)).replace("\n", "\n  ")
        return f"{opening} {text}" if by_turn else f"- {text} [{passage.anchor}]"
    return "\n".join(filter(None, [opening, quoted(text), passage.sequel]))


def _excerpt(text: str, spans: list[Span]) -> str:
    parts, done = [], 0
    for start, end in [*spans, (len(text), len(text))]:
        between = text[done:start]
        if _WORDY.search(between if len(between) > 200 else _FENCE.sub("", between)):
            parts.append(f" {_CUT}")
        if start < end:
            parts += [
                "\n" if "\n" in between and done else " " * bool(between),
                text[start:end].rstrip(),
            ]
        done = end
    return "".join(parts).strip()
