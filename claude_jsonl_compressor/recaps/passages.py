"""What a recap may tell: the parts of each record that are worth a reader's time."""

from dataclasses import dataclass
from enum import Enum


class Telling(Enum):
    """What a passage is, and how much one character of it is worth."""

    LAST_WORDS = "last words", 3.0
    CONCLUSION = "conclusion", 1.0  # The reply that ends a turn.
    FINDING = "finding", 0.8  # Said between two tool calls.
    REPORT = "report", 0.6
    PLAN = "plan", 0.55
    ERROR = "error", 0.7
    SUBJECT = "subject", 0.6  # Fetched from what the user pointed at.
    COMMIT = "commit", 0.5
    OUTCOME = "outcome", 0.45  # How a command ended.
    USED = "used", 0.4  # Has a name or a figure that the assistant went on to use.
    SOURCE = "source", 0.28  # The same in a file that was read, or what an edit added.
    DOCUMENT = "document", 0.35  # Prose that the assistant wrote to a file.
    OTHER = "other", 0.22  # How a command's output began: told where there is room to spare.

    @property
    def worth(self) -> float:
        return self.value[1]

    @property
    def is_speech(self) -> bool:
        return self in (Telling.LAST_WORDS, Telling.CONCLUSION, Telling.FINDING)


@dataclass(frozen=True, slots=True)
class Turn:
    """From one message of the user's to the next."""

    number: int
    anchor: str
    cue: str


@dataclass(frozen=True, slots=True)
class Passage:
    place: int  # In the whole history.
    turn: Turn
    telling: Telling
    anchor: str
    speaker: str
    text: str
    spans: list[tuple[int, int]]  # The pieces of `text` that may be shown, the best first.
    sequel: str = ""  # For an error: what cured it.
