"""The cut, and the stubs that a heavy tail needs in order to fit."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ..claude.topology import Conversation
from ..claude.topology.cut import (
    FLOOR_YIELDED,
    Partition,
    TargetNotReached,
    partition,
    shortest_tail,
)
from ..claude.transcript import Record
from ..claude.transcript.spans import Edit
from ..options import Cut
from .trim.removal import Removal, RemovalKind, edits_by_line, just_enough
from .trim.survey import survey


@dataclass(frozen=True, slots=True)
class Division:
    partition: Partition
    trimmed: dict[int, Sequence[Edit] | None] = field(default_factory=dict)  # By source line.


def tail_weight(record: Record, cut: Cut) -> int:
    return record.tokens - record.thinking_tokens if cut.drop_thinking else record.tokens


def divide(
    conversation: Conversation,
    cut: Cut,
    round_: int,
    *,
    at: int | None = None,
    for_recap: bool = False,
) -> Division:
    """The cut. With --trim-tail, a tail whose floor does not fit gets just enough stubs."""

    def weight(record: Record) -> int:
        return tail_weight(record, cut)

    cut_by = partial(partition, conversation, cut, at=at, for_recap=for_recap)
    if not cut.trim_tail:
        return Division(cut_by(weight))
    with suppress(TargetNotReached):
        plain = cut_by(weight)
        yielded = any(note.code == FLOOR_YIELDED.code for note in plain.notes)
        if plain.tail_tokens <= plain.tail_room and not yielded:
            return Division(plain)

    # Stubs make room for the floor; they are no reason to summarize less than that allows.
    savings: Counter[int] = Counter()
    floor = conversation.records[at or -shortest_tail(conversation, cut) :]
    for removal in _removals(conversation, floor, round_):
        savings[removal.record.line] += max(removal.tokens, 0)
    parts = cut_by(lambda record: weight(record) - savings[record.line])

    within, whole = _removals(conversation, parts.tail, round_), sum(map(weight, parts.tail))
    taken = just_enough(within, whole - max(parts.tail_tokens, parts.tail_room))
    tokens = whole - sum(removal.tokens for removal in taken)
    return Division(replace(parts, tail_tokens=tokens), edits_by_line(taken))


def _removals(conversation: Conversation, end: list[Record], round_: int) -> list[Removal]:
    found = survey(conversation, end, round_, sparing=False)
    return [removal for removal in found if removal.kind is not RemovalKind.LISTING]
