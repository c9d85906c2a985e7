"""Ways back to history that the client loses: `apply-compaction`, `undo-compaction`, and the part
of `relink-parent` that mends a link which is there, but wrong."""

from collections.abc import Iterator

from ..claude.topology import Conversation
from ..claude.topology import finding_kinds as kinds
from ..claude.topology.failed_compactions import (
    bypassing,
    end_of_compaction,
    renamed_by_a_fork,
    without_summary,
)
from ..claude.topology.soundness import looping_copies
from ..claude.topology.stranded import shortcuts
from ..claude.transcript import Record
from ..claude.transcript.boundary import METADATA, PRESERVED_LIST, PRESERVED_SEGMENT, Boundary
from ..claude.transcript.parsing import as_list, as_object, as_text
from ..claude.transcript.spans import Edit
from ..findings import FindingKind
from .job import Change, Job


def _chain_if(conversation: Conversation, *named: FindingKind) -> list[Record]:
    """The chain, where the conversation has one of these findings."""
    codes = {kind.code for kind in named}
    if conversation.leaf and any(finding.code in codes for finding in conversation.findings):
        return conversation.graph.chain_to(conversation.leaf).records
    return []


def _linked(record: Record, parent: str | None, *mends: str) -> Change:
    return Change(record, mends, [Edit(("parentUuid",), parent)])


def rejoin_skipped_turns(job: Job) -> Iterator[Change]:
    conversation = job.conversation
    chain = _chain_if(conversation, kinds.PROGRESS_FORK)
    for record, skipped in shortcuts(conversation.graph, chain, conversation.records):
        yield _linked(record, skipped[-1].uuid, kinds.PROGRESS_FORK.code)


def undo_loop(job: Job) -> Iterator[Change]:
    """The last copy of a uuid wins, so the children of the earlier ones go to where those hung."""
    graph = job.conversation.graph
    chain = _chain_if(job.conversation, kinds.LOOP)
    if not (copies := chain and looping_copies(graph, chain[0])):
        return
    last, above = graph.nodes[copies[0].uuid], copies[0].parent
    for record in graph.records[copies[0].line - 1 : last.line - 1]:
        if record in copies:
            above = above if record.parent == last.uuid else record.parent
            yield Change(record, [kinds.LOOP.code], lines=())
        elif record.uuid and record.parent == last.uuid:
            yield _linked(record, above)


def apply_compaction(job: Job) -> Iterator[Change]:
    graph = job.conversation.graph
    if not (chain := _chain_if(job.conversation, kinds.PRESERVED_STALE, kinds.BOUNDARY_BYPASSED)):
        return
    if renamed := renamed_by_a_fork(graph, chain):
        boundary = graph.boundaries[-1]
        metadata = as_object(job.transcript.body(boundary).get(METADATA))
        edits = [
            Edit((METADATA, holder, name), _renamed(value, renamed))
            for holder in (PRESERVED_LIST, PRESERVED_SEGMENT)
            for name, value in as_object(metadata.get(holder)).items()
            if _renamed(value, renamed) != value
        ]
        yield Change(boundary, [kinds.PRESERVED_STALE.code], edits)
    elif (record := bypassing(graph, chain)) and (end := end_of_compaction(graph, record)):
        yield _linked(record, end.uuid, kinds.BOUNDARY_BYPASSED.code)


def _renamed(value: object, renamed: dict[str, str]) -> object:
    if items := as_list(value):
        return [renamed.get(as_text(item), item) for item in items]
    return renamed.get(as_text(value), value)


def undo_compaction(job: Job) -> Iterator[Change]:
    """The boundary goes, since the client relinks only for the last one in the file."""
    conversation, graph = job.conversation, job.conversation.graph
    damage = [f.code for f in conversation.findings if f.rule == kinds.SUMMARY_UNWRITTEN.rule]
    if not damage or not (boundary := without_summary(graph, conversation.records)):
        return
    stated = Boundary.of(job.transcript.body(boundary))
    end = graph.nodes.get(graph.resolve(stated.logical_parent) or "")
    if end is None or stated.summarizes_onward:
        end = next(r for r in reversed(graph.records[: boundary.line - 1]) if r.is_on_thread)
    root = conversation.records[0]
    gone = {boundary.uuid} | ({graph.parent_of(root)} - {None})
    for copy in (*graph.earlier_copies.get(boundary.uuid, ()), boundary):
        yield Change(copy, damage[:1] if copy is boundary else (), lines=())
    above = end.uuid
    for record in graph.records[boundary.line :]:
        if record.uuid and record.uuid != boundary.uuid and record.parent in gone:
            yield _linked(record, above)
    if (pointer := conversation.pointer) and pointer.leaf in gone:
        yield Change(pointer.record, edits=[Edit(("leafUuid",), above)])
