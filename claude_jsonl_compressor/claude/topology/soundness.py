"""Findings about the shape of the live conversation. Damage on dead branches is no concern."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from ...findings import Finding
from ..transcript.boundary import Boundary
from ..transcript.parsing import as_object, as_text
from ..transcript.record import Flag, Record
from ..transcript.record_types import Role
from ..transcript.salvage import buried_records
from . import finding_kinds as kinds
from .graph import Chain, Graph
from .stranded import turns_before, without_summary


def chain_findings(graph: Graph, chain: Chain) -> Iterator[Finding]:
    root = chain.records[0]
    if chain.loops:
        if looping_copies(graph, root):
            mendable = replace(kinds.LOOP, rule="relink-parent", remedy="")
            yield mendable.at(root.line, f"Turns stranded: {turns_before(graph, root.line)}.")
        else:
            yield kinds.LOOP.at(root.line)
        return
    if chain.missing_parent or root.flags & (Flag.BAD_PARENT | Flag.NO_PARENT_MEMBER):
        yield from _broken_root(graph, chain)
    if graph.bridges and (bridged := [r for r in chain.records if r.uuid in graph.bridges]):
        yield kinds.GAP_BRIDGED.at(bridged[0].line, f"Gaps: {len(bridged)}.")
    yield from _order(graph, chain.records)
    yield from _buried_continuation(graph, chain.records[-1])


def looping_copies(graph: Graph, root: Record) -> list[Record]:
    """The earlier copies of a notice that was written again under its uuid, further down."""
    copies = graph.earlier_copies.get(root.parent or "", [])
    if any(copy.is_message or copy.flags & (Flag.PERSON | Flag.BOUNDARY) for copy in copies):
        return []
    return (
        copies if copies and copies[0].line < root.line < graph.nodes[copies[0].uuid].line else []
    )


def _buried_continuation(graph: Graph, leaf: Record) -> Iterator[Finding]:
    """The client may load a whole record that has rubbish behind it, so we must not drop one."""
    for record in graph.records[graph.newest.line if graph.newest else 0 :]:
        if record.role is Role.UNREADABLE:
            for body in buried_records(graph.transcript, record):
                if graph.resolve(as_text(body.get("parentUuid"))) == leaf.uuid:
                    is_message = body.get("type") in ("user", "assistant")
                    if is_message and graph.transcript.thread.holds(body):
                        yield kinds.RECORD_BURIED.at(record.line)
                        return


def _broken_root(graph: Graph, chain: Chain) -> Iterator[Finding]:
    root = chain.records[0]
    before = graph.records[: root.line - 1]
    stranded = sum(record.is_on_thread for record in before)
    unfinished = without_summary(graph, chain.records) if chain.missing_parent else None
    turns = turns_before(graph, (unfinished or root).line)
    detail = f"Records before it: {stranded}. Turns stranded: {turns}."
    rule = (kinds.SUMMARY_UNWRITTEN if unfinished else kinds.PARENT_MISSING).rule
    if root.flags & Flag.BAD_PARENT:
        yield kinds.PARENT_MALFORMED.at(root.line, detail)
    elif not chain.missing_parent:
        if stranded and not root.flags & Flag.BOUNDARY:
            yield kinds.PARENT_MALFORMED.at(root.line, detail)
    elif culprit := _unreadable_parent(graph, root, before):
        buried = [body.get("uuid") for body in buried_records(graph.transcript, culprit)]
        kind = kinds.CHAIN_UNREADABLE
        if graph.parent_of(root) not in buried:
            kind = replace(kind, rule=rule, remedy="It goes without the torn record.")
        yield kind.at(culprit.line, f"Line {root.line} lacks its parent. {detail}")
    elif (stranded and not _starts_on_results(graph, root)) or root.uuid in graph.preserved:
        kind = kinds.PARENT_MISSING
        if unfinished:
            kind = replace(kind, rule=rule, remedy="")
            detail = f"It was a compaction's summary. {detail}"
        yield kind.at(root.line, detail)
    else:
        yield kinds.STARTS_MIDWAY.at(root.line)


def _starts_on_results(graph: Graph, root: Record) -> bool:
    """Whether the file was cut off above a result, so that its first calls are in another file."""
    before = (r for r in graph.records[: root.line - 1] if r.is_message)
    return bool(root.results) and all(record.results for record in before)


def _unreadable_parent(graph: Graph, root: Record, before: list[Record]) -> Record | None:
    wanted = (graph.parent_of(root) or "").encode()
    adjacent = True
    for record in reversed(before):
        if record.role is Role.UNREADABLE:
            if adjacent or wanted in graph.transcript.whole_line(record):
                return record
        elif record.role is Role.NODE:
            adjacent = False
    return None


def _order(graph: Graph, chain: list[Record]) -> Iterator[Finding]:
    relinked = {*graph.preserved, graph.anchor}
    last_message = last_any = 0
    early = swapped = None
    for record in chain:
        line = graph.first_line(record) if graph.earlier_copies else record.line
        if record.uuid in relinked:
            last_message = last_any = 0
            continue
        if record.type == "user" or record.type == "assistant":
            if line < last_message:
                early = early or line
            last_message = line
        if line < last_any:
            swapped = swapped or line
        last_any = line
    if early:
        yield kinds.OUT_OF_ORDER.at(early)
    elif swapped:
        yield kinds.ATTACHMENT_ORDER.at(swapped)


def repeat_findings(graph: Graph, live: list[Record]) -> Iterator[Finding]:
    if not graph.earlier_copies:
        return
    agreeing = []
    for record in live:
        copies = graph.earlier_copies.get(record.uuid, [])
        if other := next((c for c in copies if _gist(graph, c) != _gist(graph, record)), None):
            yield kinds.UUID_CONFLICT.at(record.line, f"The other is on line {other.line}.")
        elif copies:
            agreeing.append(record)
    if agreeing:
        yield kinds.UUID_REPEATED.at(agreeing[0].line, f"Records: {len(agreeing)}.")


def _gist(graph: Graph, record: Record) -> object:
    """Return what a record says and where it hangs. Copies may differ in usage or session id."""
    body = graph.transcript.body(record)
    said = (
        as_object(body.get("message")).get("content"),
        body.get("attachment"),
        body.get("content"),
    )
    parent = None if record.uuid in graph.preserved else graph.resolve(record.parent)
    return record.type, parent, said


def session_findings(live: list[Record]) -> Iterator[Finding]:
    if len({record.session for record in live} - {""}) < 2:
        return
    # In the order of writing: preserved records are older than the boundary that they follow.
    written = (record for record in sorted(live) if record.session)
    seen = set()
    for session, run in groupby(written, key=lambda record: record.session):
        line = next(run).line
        if session in seen:
            yield kinds.SESSION_RETURNS.at(line)
            return
        seen.add(session)
    yield kinds.SESSION_IDS.at(line, f"Ids: {len(seen)}.")


def ordinary_notes(graph: Graph, live: list[Record]) -> Iterator[Finding]:
    root = live[0]
    if root is graph.boundary:
        if graph.preserved_incomplete:
            yield kinds.PRESERVED_INCOMPLETE.at(root.line)
        elif graph.preserved:
            yield kinds.PRESERVED.at(root.line, f"Records: {len(graph.preserved)}.")
            if left := set(graph.preserved).difference(record.uuid for record in live):
                yield kinds.PRESERVED_REWOUND.at(root.line, f"Records: {len(left)}.")
        logical = Boundary.of(graph.transcript.body(root)).logical_parent
        if logical and logical not in graph.nodes:
            yield kinds.LOGICAL_PARENT_DANGLING.at(root.line)
    if blank := graph.transcript.among(live, Flag.BLANK_TEXT):
        yield kinds.BLANK_TEXT.at(blank[0].line, f"Records: {len(blank)}.")
    unreadable = list(graph.transcript.unreadable)
    if unreadable and unreadable[-1].line == len(graph.records):
        yield kinds.TORN_LAST_LINE.at(unreadable.pop().line)
    if unreadable:
        yield kinds.UNREADABLE_LINES.at(unreadable[0].line, f"Lines: {len(unreadable)}.")
