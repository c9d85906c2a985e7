"""Rules that decide what is live: `relink-parent` and `rewrite-pointer`."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace

from ..claude.topology import Conversation, load
from ..claude.topology import finding_kinds as kinds
from ..claude.topology.loading import refusal
from ..claude.topology.pointer import ZERO_UUID
from ..claude.transcript import Flag, Record, Role
from ..claude.transcript.parsing import as_text
from ..claude.transcript.spans import Edit
from ..errors import UsageError
from ..findings import Finding, FindingKind
from ..options import Selection
from .job import Change, Job
from .references import pointer_to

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


class _Declined(Exception):
    """Says why a gap must not be bridged."""


OTHER_LEAF = FindingKind(
    "other-leaf",
    "note",
    "--resume-leaf names another leaf than the client would take.",
    rule="rewrite-pointer",
)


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
        yield Change(root, [finding.code], [Edit(("parentUuid",), parent.uuid if parent else None)])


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
