"""Turns that nobody rewound, and that the client does not load all the same."""

import shlex
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ..findings import Finding
from ..text import one_line
from ..transcript import Flag, Record, Role
from . import finding_kinds as kinds
from .gaps import is_main, marks_a_rewind
from .graph import Graph


class Shortcut(NamedTuple):
    """The chain leads from `record` up through a late progress record, past `skipped`."""

    record: Record
    skipped: list[Record]


def turns_before(graph: Graph, line: int) -> int:
    """On the branch that was written last before this line, across its gaps."""
    turns, wanted = 0, None
    for record in reversed(graph.records[: line - 1]):
        if is_main(record) and wanted in (None, record.uuid):
            turns += record.is_prompt
            if (parent := graph.resolve(record.parent)) is None:
                break
            above = graph.nodes.get(parent)
            wanted = parent if above and graph.first_line(above) < record.line else None
    return turns


def stranded_findings(graph: Graph, chain: list[Record], live: list[Record]) -> Iterator[Finding]:
    if len(live) == len(graph.nodes):
        return
    loaded = bytearray(len(graph.records) + 1)
    for record in live:
        loaded[record.line] = True
    unloaded = [
        record
        for record in graph.records[chain[0].line :]
        if not loaded[record.line] and is_main(record) and graph.nodes[record.uuid] is record
    ]
    if not any(record.response for record in unloaded):
        return
    for record, skipped in shortcuts(graph, chain, live):
        prompts, replies = sum(r.is_prompt for r in skipped), {r.response for r in skipped} - {""}
        detail = f"Turns stranded: {prompts}. Replies: {len(replies)}."
        yield kinds.PROGRESS_FORK.at(record.line, detail)
    yield from _other_writers(graph, live, unloaded)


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
        skipped = _last_branch_beside(graph, [r for r in between if is_main(r)], above, loaded)
        first = next((r for r in skipped if r.response or r.is_prompt), None)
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


def _other_writers(graph: Graph, live: list[Record], unloaded: list[Record]) -> Iterator[Finding]:
    """A rewound branch stops before the live one goes on. Another writer's keeps growing."""
    roots: dict[str, Record] = {}
    branches: dict[Record, list[Record]] = {}
    for record in unloaded:
        root = roots[record.uuid] = roots.get(graph.parent_of(record) or "", record)
        branches.setdefault(root, []).append(record)
    positions = {record.uuid: at for at, record in enumerate(live)}
    prompts = [at for at, record in enumerate(live) if record.is_prompt]
    for root, branch in branches.items():
        fork = positions.get(graph.parent_of(root) or "")
        if fork is None or (following := bisect(prompts, fork)) == len(prompts):
            continue
        went_on = graph.first_line(live[prompts[following]])
        turns = sum(record.is_prompt for record in branch)
        replies = (r for r in branch if r.response and not r.flags & Flag.SYNTHETIC)
        if turns and any(graph.first_line(reply) > went_on for reply in replies):
            leaf = shlex.quote(one_line(branch[-1].uuid, 80))
            command = f"repair --rule rewrite-pointer --resume-leaf {leaf} --fork"
            kind = replace(kinds.TWO_WRITERS, remedy=f"`{command}` makes a session of that branch.")
            yield kind.at(root.line, f"Turns stranded: {turns}. Their leaf: {leaf}.")
