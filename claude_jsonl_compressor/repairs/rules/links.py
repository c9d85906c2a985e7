"""Rules that decide what is live, by mending links and compactions.

They are `relink-parent`, `rewrite-pointer`, `apply-compaction` and `undo-compaction`.
"""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace

from ...claude.topology import Conversation, load
from ...claude.topology import finding_kinds as kinds
from ...claude.topology.conversation import refusal
from ...claude.topology.soundness import looping_copies
from ...claude.topology.stranded import (
    bypassing,
    end_of_compaction,
    renamed_by_a_fork,
    shortcuts,
    without_summary,
)
from ...claude.transcript.boundary import METADATA, PRESERVED_LIST, PRESERVED_SEGMENT, Boundary
from ...claude.transcript.parsing import as_list, as_object, as_text
from ...claude.transcript.record import Flag, Record
from ...claude.transcript.record_types import ZERO_UUID, Role
from ...claude.transcript.spans import Edit
from ...errors import UsageError
from ...findings import Finding, FindingKind
from ...options import Selection
from ..job import Change, Job, pointer_to, relinked

RELINK_DECLINED = FindingKind(
    "relink-declined",
    "warning",
    "The missing parent was not bridged.",
    "`backups` lists any earlier state; `compress --preserve-physical-tail` keeps the file's end.",
)
_OF_A_COMPACTION = re.compile(
    rb'"subtype":\s*"compact_boundary"|"isCompactSummary":\s*true|"logicalParentUuid"'
    rb'|"content":\s*"This session is being continued'
)
_PARENT = re.compile(rb'"parentUuid":\s*(?:null|"([\w-]+)")')
OTHER_LEAF = FindingKind(
    "other-leaf",
    "note",
    "--resume-leaf names another leaf than the client would take.",
    rule="rewrite-pointer",
)


class _Declined(Exception):
    """Says why a gap must not be bridged."""


def broken_root(conversation: Conversation) -> Finding | None:
    return next((f for f in conversation.findings if f.code in kinds.BROKEN_CHAIN), None)


def relink_parent(job: Job) -> Iterator[Change]:
    bridges = job.conversation.graph.bridges
    for record in job.conversation.records if bridges else ():
        if record.uuid in bridges:  # Written out, the link holds for older clients too.
            link = Edit(("parentUuid",), bridges[record.uuid])
            yield Change(record, [kinds.GAP_BRIDGED.code], [link], stales=False)
    if not (finding := broken_root(job.conversation)):
        return
    root = job.conversation.records[0]
    try:
        parent = _stand_in(job.conversation, root)
    except _Declined as why:
        job.left.append(RELINK_DECLINED.at(root.line, str(why)))
    else:
        yield relinked(root, parent.uuid if parent else None, finding.code)


def _stand_in(conversation: Conversation, root: Record) -> Record | None:
    """The preceding record of the root's branch, or None where the root should stay one."""
    graph = conversation.graph
    if root.flags & (Flag.BOUNDARY | Flag.SUMMARY):
        return None
    if named := _above_unloaded_type(conversation, root):
        return named
    wanted = graph.parent_of(root)
    if root.uuid in graph.preserved or (wanted and wanted == graph.anchor):
        raise _Declined("The lost record is a compaction's summary.")
    # Records between the lost one's first child and the root descend from it, and were rewound.
    first = next(
        r for r in graph.records if r is root or (wanted and r.uuid and r.parent == wanted)
    )
    live = {record.uuid for record in conversation.records}
    earlier = (r for r in reversed(graph.records[: first.line - 1]) if r.uuid not in live)
    preceding = next((r for r in earlier if r.is_on_thread), None)
    gap = graph.records[preceding.line if preceding else 0 : first.line - 1]
    torn = [graph.transcript.raw(r) for r in gap if r.role is Role.UNREADABLE]
    if preceding and (preceding.flags & Flag.BOUNDARY or any(map(_OF_A_COMPACTION.search, torn))):
        raise _Declined("The lost record is part of a compaction.")
    for raw in torn:  # A torn record starts with its own parent.
        if found := _PARENT.search(raw):
            if found[1] is None:
                return None
            named = graph.nodes.get(graph.resolve(found[1].decode()) or "")
            if named and named.is_on_thread and named.uuid not in live:
                return named
    return preceding and _unless_doubtful(conversation, preceding, gap)


def _above_unloaded_type(conversation: Conversation, root: Record) -> Record | None:
    """Old clients put records into the chain that new ones do not load, often under one uuid."""
    graph = conversation.graph
    wanted = graph.parent_of(root)
    for record in reversed(graph.records[: root.line - 1]):
        if record.role is Role.UNKNOWN:
            body = graph.transcript.body(record)
            if wanted and body.get("uuid") == wanted:
                wanted = graph.resolve(as_text(body.get("parentUuid")))
                if (named := graph.nodes.get(wanted or "")) and named.is_on_thread:
                    return None if named in conversation.records else named
    return None


def _unless_doubtful(conversation: Conversation, preceding: Record, gap: list[Record]) -> Record:
    graph, live = conversation.graph, conversation.records
    for record in gap:
        if record.role is Role.POINTER:
            leaf = as_text(graph.transcript.body(record).get("leafUuid"))
            named = graph.nodes.get(graph.resolve(leaf) or "")
            if leaf == ZERO_UUID:
                raise _Declined("A rewind lies in the gap, so the preceding record is a dead one.")
            if named and named.is_on_thread and graph.transcript.body(record).get("explicit"):
                preceding = named
    chain = graph.chain_to(preceding).records
    if live[0] in chain:
        raise _Declined("The preceding record descends from the one that lacks its parent.")
    if preceding.session and live[0].session and preceding.session != live[0].session:
        raise _Declined("The preceding record is of another session.")
    before = next((r.context for r in reversed(chain) if r.context), 0)
    after = next((r.context for r in live if r.context), before)
    if after < before // 2:
        raise _Declined("Context use falls by half across the gap, as after a compaction.")
    return preceding


def rewrite_pointer(job: Job) -> Iterator[Change]:
    conversation, wanted = job.conversation, job.options.resume_leaf
    damage = [f.code for f in conversation.errors if f.rule == "rewrite-pointer"]
    if wanted is None:
        if damage:
            raise _leaf_needed(conversation)
        return
    chosen = load(job.transcript, Selection(resume_leaf=wanted))
    if (leaf := chosen.leaf) is None:
        raise refusal(chosen)
    if damage or conversation.leaf is not leaf:
        pinned = leaf is not conversation.graph.newest
        change = pointer_to(conversation, leaf, chosen.session_id, pinned=pinned)
        yield replace(change, mends=damage[:1] or [OTHER_LEAF.code], stales=False)


def _leaf_needed(conversation: Conversation) -> UsageError:
    leaves = conversation.candidate_leaves()
    listed = "; ".join(map(str, leaves))
    return UsageError(
        f"--rule rewrite-pointer needs --resume-leaf UUID. Candidate leaves: {listed}.",
        candidate_leaves=[asdict(leaf) for leaf in leaves],
    )


def _chain_if(conversation: Conversation, *named: FindingKind) -> list[Record]:
    """Return the live chain if the conversation has one of these findings, or else nothing."""
    codes = {kind.code for kind in named}
    if conversation.leaf and any(finding.code in codes for finding in conversation.findings):
        return conversation.graph.chain_to(conversation.leaf).records
    return []


def rejoin_skipped_turns(job: Job) -> Iterator[Change]:
    conversation = job.conversation
    chain = _chain_if(conversation, kinds.PROGRESS_FORK)
    for record, skipped in shortcuts(conversation.graph, chain, conversation.records):
        yield relinked(record, skipped[-1].uuid, kinds.PROGRESS_FORK.code)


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
            yield relinked(record, above)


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
        yield relinked(record, end.uuid, kinds.BOUNDARY_BYPASSED.code)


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
            yield relinked(record, above)
    if (pointer := conversation.pointer) and pointer.leaf in gone:
        yield Change(pointer.record, edits=[Edit(("leafUuid",), above)])
