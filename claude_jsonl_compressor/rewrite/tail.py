"""The raw tail: kept records, their parent links, and what the options take out of them."""

from dataclasses import dataclass

from ..options import Cut, Selection
from ..plan import Step
from ..topology import Mode
from ..topology.cut import Partition
from ..transcript import Flag, Record, Transcript
from ..transcript.content import THINKING_BLOCKS, blocks
from ..transcript.spans import DELETE, Edit


@dataclass(frozen=True, slots=True)
class Tail:
    steps: list[Step]
    loaded: list[str]  # The uuids for the preserved list.
    edited: set[int]  # Source lines whose content changes.


def tail_weight(record: Record, cut: Cut) -> int:
    return record.tokens - record.thinking_tokens if cut.drop_thinking else record.tokens


def thinking_edits(transcript: Transcript, record: Record) -> list[Edit] | None:
    """The edits that take a record's thinking out, or None if nothing would be left of it."""
    if not record.flags & Flag.THINKING:
        return []
    if record.tokens == record.thinking_tokens:
        return None
    content = enumerate(blocks(transcript.body(record)))
    return [
        Edit(("message", "content", index), DELETE)
        for index, block in content
        if block.get("type") in THINKING_BLOCKS
    ]


def plan_tail(partition: Partition, cut: Cut, selection: Selection, first_parent: str) -> Tail:
    conversation = partition.conversation
    as_it_lies = conversation.mode is Mode.PHYSICAL_TAIL
    steps: list[Step] = []
    edited: set[int] = set()
    parents: dict[str, str | None] = {}
    stand_ins: dict[str | None, str | None] = {}  # For a dropped record, its own parent.
    previous = first_parent
    for record in partition.tail:
        parent = conversation.graph.parent_of(record)
        if parent in stand_ins:
            parent = stand_ins[parent]
        elif parent not in parents:
            stays_a_root = as_it_lies and bool(steps) and not selection.single_resume_chain
            parent = None if stays_a_root and parent is None else previous
        edits = thinking_edits(conversation.transcript, record) if cut.drop_thinking else []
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
