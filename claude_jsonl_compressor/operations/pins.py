"""`/pin` and `/unpin`: what each answers, and the line that the mod is to store for it."""

from collections.abc import Mapping
from typing import NamedTuple

from ..claude.transcript.speech import PIN_MARK
from ..claude.transcript.tokens import utf8_size
from ..errors import UsageError
from ..history import History
from ..history.pins import standing_pins
from ..history.words import Quote, Words
from ..recaps.budget import Budget
from ..recaps.spoken import Spoken
from ..text import counted, fenced

_NO_PINS = "Nothing is pinned. /pin TEXT keeps a rule word for word through every compaction."
_LONGEST_ANCHOR = "R100:L1000000"


class PinAnswer(NamedTuple):
    text: str
    stored: str = ""  # A `pin:` or `unpin:` line. Without one, nothing changes.


def current_pins(history: History | None, held: Mapping[str, str]) -> list[str]:
    """Return the pins that stand, each as its `pin:` line.

    `held` are the lines that the client holds from our commands, by uuid. The file may lack them.
    """
    lines, written = [], set()
    if history:
        lines = [pin.head for pin in Spoken.of(history).pins]
        written = {record.uuid for record in history.records}
    lines += [line for uuid, line in held.items() if uuid not in written]
    return _standing(lines)


def pin(text: str, pins: list[str], budget: Budget) -> PinAnswer:
    """Add a pin, or with no text list them. `budget` is that of the session's largest recap."""
    if not text:
        listed = f"{counted(len(pins), 'pin')}:\n{_listed(pins)}"
        return PinAnswer(listed if pins else _NO_PINS)
    if text in map(_text, pins):
        return PinAnswer("That is pinned already.")
    line = f"pin: {text}"
    quotes = tuple(Quote(_LONGEST_ANCHOR, each) for each in [*pins, line])
    # A recap's opening and closing may take the last third.
    if (excess := utf8_size(str(Words(quotes))) - budget.size * 2 // 3) > 0:
        other = ", /unpin another" if pins else ""
        raise UsageError(
            f"Not pinned: that is about {excess:,} characters more than a recap has room for. "
            f"Shorten it{other}, or put it in a file and pin the file's path."
        )
    return PinAnswer(f"Pinned, and it holds until you unpin it:\n{fenced(text)}", line)


def unpin(words: str, pins: list[str]) -> PinAnswer:
    if not pins:
        return PinAnswer(_NO_PINS)
    line = f"unpin: {words}"
    left = _standing([*pins, line])
    if gone := [each for each in pins if each not in left]:
        return PinAnswer(f"Unpinned, so this no longer holds:\n{_listed(gone)}", line)
    why = "No pin has those words." if words else "Give some words of the pin: /unpin WORDS."
    return PinAnswer(f"{why} These stand:\n{_listed(pins)}")


def _standing(lines: list[str]) -> list[str]:
    return [lines[at] for at in standing_pins(lines)]


def _text(line: str) -> str:
    return PIN_MARK.sub("", line, count=1).strip()


def _listed(pins: list[str]) -> str:
    """The client draws an answer as Markdown, which would take a pin's `*` and `_` for its own."""
    return fenced("\n".join("- " + _text(each).replace("\n", "\n  ") for each in pins))
