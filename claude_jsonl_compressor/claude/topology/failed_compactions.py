"""A compaction that the file records, and that a resume does not load as it was meant."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from ...findings import Finding
from ..transcript import Flag, Record, Role
from ..transcript.boundary import Boundary
from ..transcript.parsing import as_object, as_text
from . import finding_kinds as kinds
from .gaps import marks_a_rewind
from .graph import Graph, stands_for_history
from .stranded import turns_before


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
            kind = replace(kind, rule=None, remedy="`compress` summarizes the history anew.")
        stranded = f" Turns stranded: {turns}." if turns else " No turn is stranded."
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
    """What the bypassing record should follow. None where that would lose other records."""
    boundary = graph.boundaries[-1]
    if graph.preserved_incomplete or (record.results and not record.copy_of):
        return None
    return next((r for r in reversed(_between(graph, boundary, record)) if r.is_on_thread), None)


def _between(graph: Graph, earlier: Record, later: Record) -> list[Record]:
    return graph.records[earlier.line : later.line - 1]
