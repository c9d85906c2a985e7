"""The tail that `compress` keeps word for word: where it begins, its stubs and its links."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ..claude.topology import Conversation, Mode
from ..claude.topology.cut import (
    FLOOR_YIELDED,
    Partition,
    TargetNotReached,
    partition,
    shortest_tail,
)
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.spans import Edit
from ..claude.transcript.writing import parent_edits
from ..options import Cut, Selection
from ..plan import Step
from ..recaps.budget import planned_tokens
from .removals import (
    Removal,
    RemovalKind,
    edits_by_line,
    huge_copy_edits,
    just_enough,
    survey,
    thinking_edits,
)


@dataclass(frozen=True, slots=True)
class Division:
    """Where the cut lies, and the stubs that a heavy tail needs in order to fit."""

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
    """Choose the cut. With --trim-tail, a tail whose floor does not fit gets just enough stubs."""

    def weight(record: Record) -> int:
        return tail_weight(record, cut)

    plan_summary = partial(planned_tokens, conversation, cut, for_recap)
    cut_by = partial(partition, conversation, cut, plan_summary, at=at, for_recap=for_recap)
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


@dataclass(frozen=True, slots=True)
class Tail:
    steps: list[Step]
    loaded: list[str]  # The uuids for the preserved list.
    edited: set[int]  # Source lines whose content changes.


def _content_edits(division: Division, record: Record, cut: Cut) -> list[Edit] | None:
    """Return the edits of a kept record's content, or None where it goes altogether."""
    if record.flags & Flag.BLOCKED:
        return None
    transcript = division.partition.conversation.transcript
    stubs = division.trimmed.get(record.line, ())
    thinking: list[Edit] | None = []
    if cut.drop_thinking and record.flags & Flag.THINKING:
        thinking = thinking_edits(transcript, record)
    if stubs is None or thinking is None:
        return None
    return [*stubs, *thinking, *huge_copy_edits(transcript, record, stubs)]


def plan_tail(division: Division, cut: Cut, selection: Selection, first_parent: str) -> Tail:
    conversation = division.partition.conversation
    is_physical = conversation.mode is Mode.PHYSICAL_TAIL
    steps: list[Step] = []
    edited: set[int] = set()
    parents: dict[str, str | None] = {}
    stand_ins: dict[str | None, str | None] = {}  # For a dropped record, its own parent.
    previous = first_parent
    for record in division.partition.tail:
        parent = conversation.graph.parent_of(record)
        if parent in stand_ins:
            parent = stand_ins[parent]
        elif parent not in parents:
            stays_a_root = is_physical and bool(steps) and not selection.single_resume_chain
            parent = None if stays_a_root and parent is None else previous
        edits = _content_edits(division, record, cut)
        if edits is None:
            stand_ins[record.uuid] = parent
            continue
        if edits:
            edited.add(record.line)
        edits += parent_edits(record, parent)
        steps.append(Step(record, edits))
        parents[record.uuid], previous = parent, record.uuid
    loaded = _last_branch(steps, parents) if is_physical else list(parents)
    return Tail(steps, loaded, edited)


def _last_branch(steps: list[Step], parents: dict[str, str | None]) -> list[str]:
    """Return what the client loads of a physical tail: the last chain, with its whole replies."""
    records = [step.source for step in steps if step.source]
    chain: set[str] = set()
    uuid = records[-1].uuid if records else None
    while uuid is not None and uuid in parents:
        chain.add(uuid)
        uuid = parents[uuid]
    replies = {r.response for r in records if r.uuid in chain} - {""}
    calls = {call for r in records if r.response in replies for call in r.calls}
    return [
        r.uuid
        for r in records
        if r.uuid in chain or r.response in replies or not calls.isdisjoint(r.results)
    ]
