"""`pin:` and `unpin:`, with which the user marks what must never be cut."""

import re
from collections.abc import Iterable

from ..claude.transcript.speech import PIN_MARK

# The first prompt is as safe as a pin. It is among so many messages, since commands may precede it.
LONGEST_OPENING = 12


def is_pin(message: str) -> bool:
    return bool((found := PIN_MARK.match(message)) and not found[1])


def standing_pins(messages: Iterable[str]) -> list[int]:
    """Return the places of the pins that no later `unpin: WORDS` names."""
    pins: dict[int, str] = {}
    for place, message in enumerate(messages):
        if not (found := PIN_MARK.match(message)):
            continue
        text = message[found.end() :].strip().casefold()
        if not found[1]:
            pins[place] = text
        elif words := re.findall(r"\w+", text.partition("\n")[0]):
            named = [at for at, pin in pins.items() if _has(pin, words, in_a_row=True)]
            for at in named or [at for at, pin in pins.items() if _has(pin, words)]:
                del pins[at]
    return list(pins)


def _has(pin: str, words: list[str], *, in_a_row: bool = False) -> bool:
    """Whether the pin has the words. They must be whole, but in scripts that have no spaces."""
    patterns = [rf"\b{word}\b" if word < "\u0e00" else word for word in words]
    return all(re.search(p, pin) for p in ([r"\W*".join(patterns)] if in_a_row else patterns))
