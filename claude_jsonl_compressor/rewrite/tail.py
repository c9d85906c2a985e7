"""The raw tail: kept records, their parent links, and what the options take out of them."""

from dataclasses import dataclass

from ..claude.topology import Mode
from ..claude.transcript import Flag, Record
from ..claude.transcript.spans import Edit
from ..options import Cut, Selection
from ..plan import Step
from .division import Division
from .huge_copies import huge_copy_edits
from .trim.survey import thinking_edits


@dataclass(frozen=True, slots=True)
class Tail:
    steps: list[Step]
    loaded: list[str]  # The uuids for the preserved list.
    edited: set[int]  # Source lines whose content changes.


def _content_edits(division: Division, record: Record, cut: Cut) -> list[Edit] | None:
    """None where the record goes altogether."""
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
    as_it_lies = conversation.mode is Mode.PHYSICAL_TAIL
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
            stays_a_root = as_it_lies and bool(steps) and not selection.single_resume_chain
            parent = None if stays_a_root and parent is None else previous
        edits = _content_edits(division, record, cut)
        if edits is None:
            stand_ins[record.uuid] = parent
            continue
        if edits:
            edited.add(record.line)
        if parent != record.parent or record.flags & (Flag.BAD_PARENT | Flag.NO_PARENT_MEMBER):
            edits.append(Edit(("parentUuid",), parent))
        steps.append(Step(record, edits))
        parents[record.uuid], previous = parent, record.uuid
    loaded = _last_branch(steps, parents) if as_it_lies else list(parents)
    return Tail(steps, loaded, edited)


def _last_branch(steps: list[Step], parents: dict[str, str | None]) -> list[str]:
    """Of a tail kept as it lies: the last record's chain, with the rest of its replies."""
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
