"""Finds turns that nobody rewound and a resume does not load, also after a failed compaction."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import NamedTuple

from ...findings import Finding
from ...text import one_line
from ..transcript.boundary import Boundary
from ..transcript.parsing import as_object, as_text
from ..transcript.record import Flag, Record
from ..transcript.record_types import Role
from . import finding_kinds as kinds
from .graph import Graph, marks_a_rewind, stands_for_history

_NONE_STRANDED = "No turn is stranded."
# After the other findings here, the turns lie behind a compaction, where recall reaches them.
_OUT_OF_REACH = (kinds.PROGRESS_FORK.code, kinds.TWO_WRITERS.code, kinds.BOUNDARY_BYPASSED.code)


class Shortcut(NamedTuple):
    """The chain leads from `record` up through a late progress record, past `skipped`."""

    record: Record
    skipped: list[Record]


def strands_turns(finding: Finding) -> bool:
    """Return whether a finding is of turns that neither a resume nor recall reaches."""
    return finding.code in _OUT_OF_REACH and not finding.message.endswith(_NONE_STRANDED)


def turns_before(graph: Graph, line: int) -> int:
    """Count the turns on the branch that was written last before this line, across its gaps."""
    turns, wanted = 0, None
    for record in reversed(graph.records[: line - 1]):
        if record.is_on_thread and wanted in (None, record.uuid):
            turns += record.is_prompt
            if (parent := graph.resolve(record.parent)) is None:
                break
            above = graph.nodes.get(parent)
            wanted = parent if above and graph.first_line(above) < record.line else None
    return turns


def stranded_findings(graph: Graph, chain: list[Record], live: list[Record]) -> Iterator[Finding]:
    if len(live) == len(graph.nodes):
        return
    loaded = _by_line(graph, live)
    branches = _branches(graph, loaded, chain[0].line)
    openings = (_first_spoken(branch) for _, branch in branches)
    if any(first and first.response for first in openings):
        for record, skipped in shortcuts(graph, chain, live):
            turns, replies = sum(r.is_prompt for r in skipped), {r.response for r in skipped} - {""}
            detail = f"Turns stranded: {turns}. Replies: {len(replies)}."
            yield kinds.PROGRESS_FORK.at(record.line, detail)
    yield from _other_writers(graph, branches, loaded)


def other_writers(graph: Graph, history: list[Record]) -> Iterator[Finding]:
    """Find a second client's turns beside any of these records, which may span compactions."""
    loaded = _by_line(graph, history)
    return _other_writers(graph, _branches(graph, loaded, 0), loaded)


def _by_line(graph: Graph, records: list[Record]) -> bytearray:
    loaded = bytearray(len(graph.transcript.records) + 1)  # A set of them would be the peak.
    for record in records:
        loaded[record.line] = True
    return loaded


def _other_writers(
    graph: Graph, branches: list[tuple[Record, list[Record]]], loaded: bytearray
) -> Iterator[Finding]:
    for fork, branch in branches:
        if _outlived_its_fork(graph, fork, branch, loaded):
            leaf = shlex.quote(one_line(branch[-1].uuid, 80))
            command = f"cjc repair --rule rewrite-pointer --resume-leaf {leaf} SESSION --fork"
            kind = replace(kinds.TWO_WRITERS, remedy=f"`{command}` makes a session of that branch.")
            turns = sum(record.is_prompt for record in branch)
            yield kind.at(branch[0].line, f"Turns stranded: {turns}. Their leaf: {leaf}.")


def _branches(graph: Graph, loaded: bytearray, after: int) -> list[tuple[Record, list[Record]]]:
    """Return each unloaded branch, with the live record that it hangs off. `loaded` is by line."""
    branch_of: dict[str | None, list[Record]] = {}
    found = []
    for record in graph.records[after:]:
        if loaded[record.line] or not record.is_on_thread or graph.nodes[record.uuid] is not record:
            continue
        parent = graph.parent_of(record)
        if (branch := branch_of.get(parent)) is None:
            branch = []
            if (fork := graph.nodes.get(parent or "")) and loaded[fork.line]:
                found.append((fork, branch))
        branch.append(record)
        branch_of[record.uuid] = branch
    return found


def _first_spoken(branch: list[Record]) -> Record | None:
    return next((record for record in branch if record.response or record.is_prompt), None)


def _outlived_its_fork(graph: Graph, fork: Record, branch: list[Record], loaded: bytearray) -> bool:
    """A rewound branch stops before the live one goes on. Another writer's keeps growing."""
    if not (replies := [r for r in branch if r.response and not r.flags & Flag.SYNTHETIC]):
        return False
    # A resume can bring back the prompts that this branch began by rewinding.
    opening = graph.records[branch[0].line - 2 : replies[0].line]
    start = branch[0] if any(marks_a_rewind(graph, record) for record in opening) else fork
    meanwhile = graph.records[start.line : graph.first_line(replies[-1])]
    prompts = {r for r in meanwhile if loaded[r.line] and r.is_prompt}
    if not prompts or not any(record.is_prompt for record in branch):
        return False
    return not prompts.issubset(graph.chain_to(fork).records)  # One may be written late.


def shortcuts(graph: Graph, chain: list[Record], live: list[Record]) -> Iterator[Shortcut]:
    """Find where the chain skips the rest of a turn. A rewind would leave a prompt behind first."""
    loaded = set[Record]()
    for above, record in pairwise(chain):
        progress = graph.nodes.get(record.parent or "")
        if not progress or progress.role is not Role.PROGRESS or record.uuid in graph.relinked:
            continue
        between = graph.records[above.line : record.line - 1]
        loaded = loaded or set(live)
        if not any(r.response and r not in loaded for r in between):
            continue
        skipped = _last_branch_beside(graph, [r for r in between if r.is_on_thread], above, loaded)
        first = _first_spoken(skipped)
        if first and first.response and first.line < progress.line:
            if not any(marks_a_rewind(graph, r) for r in between if r.line > skipped[-1].line):
                yield Shortcut(record, skipped)


def _last_branch_beside(
    graph: Graph, between: list[Record], fork: Record, loaded: set[Record]
) -> list[Record]:
    """Return the last unloaded branch, oldest first, if it hangs off `fork` or its reply."""
    unseen = {record.uuid: record for record in between if record not in loaded}
    branch, uuid = [], next(reversed(unseen), None)
    while record := unseen.pop(uuid or "", None):
        branch.append(record)
        uuid = graph.parent_of(record)
    top = graph.nodes.get(uuid or "")
    return branch[::-1] if top and top in loaded and top.line >= fork.line else []


# A compaction that the file records, and that a resume does not load as it was meant.


def compaction_findings(graph: Graph, chain: list[Record]) -> Iterator[Finding]:
    if (boundary := graph.boundary) is None:
        return
    if chain[0] is boundary and (unfinished := without_summary(graph, chain)):
        turns = turns_before(graph, unfinished.line)
        yield kinds.SUMMARY_UNWRITTEN.at(unfinished.line, f"Turns stranded: {turns}.")
    elif renamed := renamed_by_a_fork(graph, chain):
        detail = "The client sends the history from before it, and no summary."
        if chain[0] is boundary:
            turns = sum(graph.nodes[uuid].is_prompt for uuid in renamed.values())
            detail = f"Turns stranded: {turns}."
        yield kinds.PRESERVED_STALE.at(boundary.line, detail)
    elif record := bypassing(graph, chain):
        turns = sum(r.is_prompt for r in _between(graph, boundary, record) if not r.copy_of)
        kind = kinds.BOUNDARY_BYPASSED
        if not end_of_compaction(graph, record):
            kind = replace(kind, rule=None, remedy="`compress --fork` summarizes the history anew.")
        stranded = f" Turns stranded: {turns}." if turns else f" {_NONE_STRANDED}"
        yield kind.at(boundary.line, f"Line {record.line} passes it by.{stranded}")


def without_summary(graph: Graph, chain: list[Record]) -> Record | None:
    """The boundary at which the chain ends, if the history lies behind it and no summary does."""
    root = chain[0]
    if root.uuid in graph.relinked and graph.anchor not in graph.nodes:
        boundary = graph.boundary
    else:
        boundary = next((b for b in reversed(graph.boundaries) if b.line <= root.line), None)
    if boundary is None or not any(r.is_message for r in graph.records[: boundary.line - 1]):
        return None
    if root is not boundary and not root.parent:
        return None
    below = graph.records[boundary.line :]
    if any(map(stands_for_history, takewhile(lambda r: not r.flags & Flag.BOUNDARY, below))):
        return None
    # An earlier message under another parent shows that the gap is a later one.
    first = next((r for r in below if r.is_message and r.is_on_thread), root)
    return None if first.line < root.line and first.parent != root.parent else boundary


def renamed_by_a_fork(graph: Graph, chain: list[Record]) -> dict[str, str]:
    """The new uuid for each old one that the boundary still names. Empty unless all are found."""
    boundary, body = graph.boundary, graph.transcript.body
    if not (boundary and graph.preserved_incomplete and "forkedFrom" in body(boundary)):
        return {}
    stated = Boundary.of(body(boundary))
    wanted = {stated.anchor, *(stated.listed or ()), *(stated.segment or ())} - graph.nodes.keys()
    renamed: dict[str, str] = {}
    for record in reversed(graph.records):
        if len(renamed) < len(wanted) and record.role is Role.NODE:
            old = as_text(as_object(body(record).get("forkedFrom")).get("messageUuid"))
            if old in wanted:
                renamed[old] = record.uuid
    in_use = chain[0] is boundary or bypassing(graph, chain)
    return renamed if in_use and len(renamed) == len(wanted) else {}


def bypassing(graph: Graph, chain: list[Record]) -> Record | None:
    """The record that goes on from the old history, where no rewind led there."""
    boundary = graph.boundary
    if boundary is None or chain[0].line >= boundary.line or boundary in chain:
        return None
    at = next((at for at, r in enumerate(chain) if graph.first_line(r) > boundary.line), None)
    if not at or chain[0].uuid in graph.relinked:
        return None
    record, between = chain[at], _between(graph, boundary, chain[at])
    if not any(map(stands_for_history, between)) or any(marks_a_rewind(graph, r) for r in between):
        return None
    if record.copy_of:
        return record
    if Boundary.of(graph.transcript.body(boundary)).summarizes_onward:
        return None
    rewound = any(r.is_prompt and r.is_on_thread for r in _between(graph, chain[at - 1], boundary))
    return None if rewound else record


def end_of_compaction(graph: Graph, record: Record) -> Record | None:
    """Return what the bypassing record should follow, or None where that would lose records."""
    boundary = graph.boundaries[-1]
    if graph.preserved_incomplete or (record.results and not record.copy_of):
        return None
    return next((r for r in reversed(_between(graph, boundary, record)) if r.is_on_thread), None)


def _between(graph: Graph, earlier: Record, later: Record) -> list[Record]:
    return graph.records[earlier.line : later.line - 1]
