"""The wording of a stub: the text that stands in place of a result, an input or an image."""

from ..claude.transcript.anchors import Anchor
from ..claude.transcript.parts import CallPart, MediumInfo, ResultPart
from ..claude.transcript.tool_output import handle_lines
from ..history.rounds import stub
from ..text import counted, one_line

_MOST_HANDLES = 20  # Lines that name a commit, a task or a saved output stay, up to this many.
_LONGEST_CAPTION = 160  # A text of up to this many characters stays beside a stubbed image.


def text_stub(text: str, anchor: Anchor, *, handles: bool = True) -> str:
    kept = _handles(text) if handles else []
    return "\n".join([*kept, stub(_size_of(text), anchor)])


def excerpt_stub(text: str, anchor: Anchor, length: int) -> str:
    """Keep `length` characters from both ends, where a report or an error says the most."""
    if len(text) <= length:
        return text
    start, end = length * 3 // 5, len(text) - length * 2 // 5
    head, middle, tail = text[:start], text[start:end], text[end:]
    kept = [line for line in _handles(text) if line not in head and line not in tail]
    return "\n".join([head, *kept, stub(f"{_size_of(middle)} here", anchor), tail])


def medium_stub(medium: MediumInfo, anchor: Anchor) -> str:
    pixels = medium.pixels
    return stub(f"image {pixels[0]}x{pixels[1]}" if pixels else medium.kind, anchor)


def result_stub(result: ResultPart, tool: str, anchor: Anchor, excerpt: int) -> str:
    """Word the stub of a result. `excerpt` is how many characters of its text stay."""
    text = result.text_beside_media
    if excerpt:
        text = excerpt_stub(text, anchor, excerpt)
    elif len(text) > _LONGEST_CAPTION or not result.media:
        text = text_stub(text, anchor, handles=tool != "Read")
    media = dict.fromkeys(medium_stub(medium, anchor) for medium in result.media)
    return "\n".join(filter(None, [text, *media]))


def input_stub(call: CallPart, removed: list[str], anchor: Anchor) -> str:
    """Word the note on the arguments that are removed from a call."""
    names = one_line(", ".join(removed), 60)
    if len(removed) == 1 and (text := call.text_argument(removed[0])) is not None:
        if removed == ["command"] and not call.is_described:
            return stub(f"command that began {one_line(text, 60)}", anchor)
        return stub(f"{names}, {_size_of(text)}", anchor)
    return stub(names, anchor)


def _size_of(text: str) -> str:
    lines = text.count("\n") + 1
    return counted(lines, "line") if lines > 2 else f"{len(text):,} chars"


def _handles(text: str) -> list[str]:
    return handle_lines(text)[:_MOST_HANDLES]
