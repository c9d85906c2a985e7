"""One thing that a trim may take out, and which of them to take."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

from ...claude.transcript import Record
from ...claude.transcript.spans import Edit


class RemovalKind(StrEnum):
    THINKING = "thinking"
    ATTACHMENT = "attachments"
    LISTING = "listings"  # Those of one type go all together, or not at all.
    RESULT = "results"
    INPUT = "inputs"
    IMAGE = "images"
    NOTICE = "notices"
    COPY = "copies"  # Stored beside a result, and never sent.


class Rank(IntEnum):
    """The order in which things go, where not all must."""

    STALE = 0
    SUPERSEDED = 1  # The same text, or the same file, stands later in the session.
    ORDINARY = 2
    PASTED = 3
    PRECIOUS = 4  # Errors, subagent reports and plans.


class Removal(NamedTuple):
    record: Record
    kind: RemovalKind
    rank: Rank
    tokens: int  # Saved.
    characters: int  # Saved, but for those of thinking.
    edits: Sequence[Edit] | None  # None drops the record.


def just_enough(removals: Iterable[Removal], tokens: int) -> list[Removal]:
    """Of removals given newest first, those that save `tokens`: by rank, then oldest first."""
    useful = [removal for removal in removals if removal.tokens > 0]
    useful.reverse()
    taken = []
    for removal in sorted(useful, key=lambda removal: removal.rank):
        if tokens <= 0:
            break
        taken.append(removal)
        tokens -= removal.tokens
    # The last may overshoot by enough to spare some earlier ones.
    needed = []
    for removal in reversed(taken):
        if removal.rank >= Rank.ORDINARY and removal.tokens <= -tokens:
            tokens += removal.tokens
        else:
            needed.append(removal)
    return needed


def edits_by_line(removals: Iterable[Removal]) -> dict[int, Sequence[Edit] | None]:
    found: dict[int, Sequence[Edit] | None] = {}
    for removal in removals:
        edits, earlier = removal.edits, found.get(removal.record.line, ())
        if edits is None or earlier is None:
            found[removal.record.line] = None
        else:
            found[removal.record.line] = (*earlier, *edits) if earlier else edits
    return found
