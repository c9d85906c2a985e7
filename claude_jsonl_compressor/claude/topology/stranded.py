"""Turns that nobody rewound, and that the client does not load all the same."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, pairwise
from operator import not_
from typing import NamedTuple

from ...findings import Finding
from ...text import one_line
from ..transcript import Flag, Record, Role
from . import finding_kinds as kinds
from .gaps import marks_a_rewind
from .graph import Graph


class Shortcut(NamedTuple):
    """The chain leads from `record` up through a late progress record, past `skipped`."""

    record: Record
    skipped: list[Record]


def turns_before(graph: Graph, line: int) -> int:
    """On the branch that was written last before this line, across its gaps."""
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
    loaded = bytearray(len(graph.transcript.records) + 1)  # A set of them would be the peak.
    for record in live:
        loaded[record.line] = True
    branches = _branches(graph, loaded, chain[0].line)
    openings = (_first_spoken(branch) for _, branch in branches)
    if any(first and first.response for first in openings):
        for record, skipped in shortcuts(graph, chain, live):
            turns, replies = sum(r.is_prompt for r in skipped), {r.response for r in skipped} - {""}
            detail = f"Turns stranded: {turns}. Replies: {len(replies)}."
            yield kinds.PROGRESS_FORK.at(record.line, detail)
    for fork, branch in branches:
        if _outlived_its_fork(graph, fork, branch, loaded):
            leaf = shlex.quote(one_line(branch[-1].uuid, 80))
            command = f"cjc repair --rule rewrite-pointer --resume-leaf {leaf} SESSION --fork"
            kind = replace(kinds.TWO_WRITERS, remedy=f"`{command}` makes a session of that branch.")
            turns = sum(record.is_prompt for record in branch)
            yield kind.at(branch[0].line, f"Turns stranded: {turns}. Their leaf: {leaf}.")


def _branches(graph: Graph, loaded: bytearray, after: int) -> list[tuple[Record, list[Record]]]:
    """Each that hangs off a live record, with that record. `loaded` is by line."""
    branch_of: dict[str | None, list[Record]] = {}
    found = []
    for record in compress(graph.records[after:], map(not_, loaded[after + 1 :])):
        if not record.is_on_thread or graph.nodes[record.uuid] is not record:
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
    replies = (r for r in reversed(branch) if r.response and not r.flags & Flag.SYNTHETIC)
    if not (last := next(replies, None)):
        return False
    meanwhile = graph.records[fork.line : graph.first_line(last)]
    prompts = {r for r in meanwhile if loaded[r.line] and r.is_prompt}
    if not prompts or not any(record.is_prompt for record in branch):
        return False
    return not prompts.issubset(graph.chain_to(fork).records)  # One may be written late.


def shortcuts(graph: Graph, chain: list[Record], live: list[Record]) -> Iterator[Shortcut]:
    """A rewind leaves a prompt behind first; this leaves the rest of a turn."""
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
    """Oldest first. Empty unless it hangs off `fork`, or off the rest of that reply."""
    unseen = {record.uuid: record for record in between if record not in loaded}
    branch, uuid = [], next(reversed(unseen), None)
    while record := unseen.pop(uuid or "", None):
        branch.append(record)
        uuid = graph.parent_of(record)
    top = graph.nodes.get(uuid or "")
    return branch[::-1] if top and top in loaded and top.line >= fork.line else []
