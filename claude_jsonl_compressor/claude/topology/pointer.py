"""Choosing the leaf from the last `last-prompt` pointer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from ...findings import Finding
from ...options import Selection
from ..transcript.record import Flag, Record
from ..transcript.record_types import ZERO_UUID, Role
from . import finding_kinds as kinds
from .graph import Chain, Graph, marks_a_rewind, stands_for_history
from .parallel import with_parallel_siblings
from .stranded import without_summary


@dataclass(frozen=True, slots=True)
class Pointer:
    record: Record
    leaf: str | None  # None where it is malformed or null.
    explicit: bool = False
    null: bool = False


@dataclass(frozen=True, slots=True)
class Choice:
    chain: Chain
    finding: Finding | None = None
    pointer_decided: bool = False  # The pointer is on the chain.


def last_pointer(graph: Graph) -> Pointer | None:
    """The last pointer that speaks of a leaf. Old clients write ones that don't."""
    transcript = graph.transcript
    for record in reversed(graph.records):
        if record.role is Role.POINTER:
            body = transcript.body(record)
            leaf, explicit = body.get("leafUuid"), body.get("explicit") is True
            if leaf is not None or (explicit and "leafUuid" in body):
                usable = leaf if leaf and isinstance(leaf, str) else None
                return Pointer(record, usable, explicit, null=leaf is None)
        elif record.role is Role.UNREADABLE and record.line < len(transcript.records):
            if b'"last-prompt"' in transcript.whole_line(record)[:40]:
                return Pointer(record, None)
    return None


def choose(graph: Graph, newest: Record, pointer: Pointer | None) -> Choice:
    """Choose the leaf as the client does, with an error finding where that is ambiguous."""
    choice = _by_pointer(graph, newest, pointer)
    if choice.finding and choice.finding.severity == "error":
        return choice
    return replace(choice, chain=_to_the_end_of_the_line(graph, choice.chain))


def _by_pointer(graph: Graph, newest: Record, pointer: Pointer | None) -> Choice:
    if graph.preserved and newest.uuid == graph.anchor:
        newest = graph.nodes[graph.preserved[-1]]
    chain = graph.chain_to(newest)
    if pointer is None:
        return Choice(chain, kinds.NO_POINTER.at(None))
    line = pointer.record.line
    written_after = graph.newest is not None and graph.newest.line > line
    if pointer.leaf == ZERO_UUID or (pointer.null and written_after):
        return Choice(chain, kinds.POINTER_ZERO.at(line))
    if graph.boundary and graph.boundary.line > line:
        return Choice(chain, kinds.BOUNDARY_AFTER_POINTER.at(line))
    if pointer.leaf is None:
        return Choice(chain, kinds.POINTER_MALFORMED.at(line))
    named = graph.nodes.get(graph.resolve(pointer.leaf) or "")
    if named is None or named.role is not Role.NODE:
        return Choice(chain, kinds.POINTER_DANGLING.at(line))
    if pointer.explicit and not written_after:
        return Choice(graph.chain_to(named), kinds.POINTER_PINNED.at(line), True)
    if graph.bridges:
        chain = _without_bridges_below(graph, named, chain)
    if named is newest:
        return Choice(chain, None, True)
    if any(record is named for record in reversed(chain.records)):
        return Choice(chain, kinds.POINTER_STALE.at(line), True)
    if named in with_parallel_siblings(graph, chain.records):
        return Choice(chain, kinds.POINTER_STALE.at(line), True)
    return _choose_between(graph, graph.chain_to(named), chain, line)


def _without_bridges_below(graph: Graph, named: Record, chain: Chain) -> Chain:
    """The client looks for the pointer's leaf above the newest record by the links alone."""
    gaps = [r for r in chain.records if r.line > named.line and r.uuid in graph.bridges]
    if not gaps:
        return chain
    if graph.preserved and named in chain.records:
        below = chain.records[chain.records.index(named) + 1 : chain.records.index(gaps[0])]
        if any(record.is_message for record in below):
            return chain  # Where it relinks, it heeds only a pointer to the end of a branch.
    orphan = gaps[-1]
    del graph.bridges[orphan.uuid]
    graph.unbridged.add(orphan.uuid)
    return graph.chain_to(chain.records[-1])


def _to_the_end_of_the_line(graph: Graph, chain: Chain) -> Chain:
    """Where it relinks and the messages form one line, the client goes to that line's end."""
    if not graph.preserved or (end := graph.newest_message) is None:
        return chain
    since = graph.transcript.records[graph.boundaries[-1].line : graph.records[-1].line]
    messages = [record for record in since if record.is_message]
    loaded = {record.uuid for record in chain.records}
    last = next((record for record in reversed(chain.records) if record.is_message), end)
    beside = [record for record in messages if record.uuid not in loaded]
    if not any(last.uuid == graph.parent_of(record) or record is end for record in beside):
        return chain
    if any(marks_a_rewind(graph, record) for record in since if record.line > end.line):
        return chain
    below = {graph.parent_of(r): r for r in (*since, *messages) if r.is_on_thread}
    while child := below.pop(end.uuid, None):
        end = child
    onward = graph.chain_to(end)
    linked = {record.uuid for record in onward.records if record.uuid not in graph.bridges}
    is_whole = len(linked) == len(onward.records) and not (onward.missing_parent or onward.loops)
    return onward if is_whole and all(record.uuid in linked for record in messages) else chain


def _choose_between(graph: Graph, pointed: Chain, newest: Chain, line: int) -> Choice:
    # A broken link is the cause, and the pointer only a symptom.
    root = newest.records[0]
    if newest.loops or newest.missing_parent or root.flags & Flag.BAD_PARENT:
        if root is not pointed.records[0]:
            return Choice(newest)
    loaded = {record.uuid for record in with_parallel_siblings(graph, pointed.records)}
    spoken = (r for r in newest.records if r.is_message or r.flags & Flag.PERSON)
    if all(r.uuid in loaded or _is_withdrawn(graph, r, pointed.records) for r in spoken):
        return Choice(pointed, None, True)
    return Choice(pointed, kinds.POINTER_DIVERGED.at(line), True)


def _is_withdrawn(graph: Graph, record: Record, live: list[Record]) -> bool:
    """Return whether the client went on beside this unloaded message, which has no reply."""
    if record.type != "user" or record.results:
        return False
    pointer = last_pointer(graph)
    named = pointer and graph.resolve(pointer.leaf)
    later = takewhile(lambda r: r.line > record.line, reversed(live))
    return any(r.uuid == named or r.subtype == "away_summary" for r in later)


def _newest_unloaded(graph: Graph, live: list[Record]) -> Iterator[Record]:
    """What was said after the last thing said that is live, newest first."""
    for record in reversed(graph.records):
        spoken = record.flags & Flag.PERSON or (record.is_message and not record.results)
        if spoken and record.is_on_thread and not record.flags & Flag.META:
            if record.line < live[0].line and (
                any(map(stands_for_history, live)) or without_summary(graph, live) is live[0]
            ):
                return
            if any(r.uuid == record.uuid for r in reversed(live)):
                return
            yield record


def strands_newest_message(graph: Graph, live: list[Record]) -> Record | None:
    """A stray notice as the last record makes the client load its branch, and lose newer turns."""
    unloaded = _newest_unloaded(graph, live)
    return next((record for record in unloaded if not _is_withdrawn(graph, record, live)), None)


def withdrawn_prompt(graph: Graph, live: list[Record]) -> Record | None:
    newest = next(_newest_unloaded(graph, live), None)
    return newest if newest and _is_withdrawn(graph, newest, live) else None


def strictness_finding(
    graph: Graph, pointer: Pointer | None, live: list[Record], selection: Selection
) -> Finding | None:
    uuids = [record.uuid for record in live]
    leaf = graph.resolve(pointer.leaf) if pointer else None
    if pointer is None or leaf not in uuids:
        line = pointer.record.line if pointer else None
        return kinds.POINTER_NOT_STRICT.at(line, "No pointer names a live record.")
    split = uuids.index(leaf) + 1
    later = live[split:]
    if not later:
        return None
    answered = {call for record in live[:split] for call in record.results}
    last_reply = next((r.response for r in reversed(live[:split]) if r.response), None)
    waiting = {c for r in live[:split] if r.response == last_reply for c in r.calls} - answered
    closes_calls = waiting == {call for record in later for call in record.results} and all(
        record.results
        and not record.flags & (Flag.TEXT | Flag.PERSON)
        and record.session == live[split - 1].session
        for record in later
    )
    if closes_calls and len(later) <= (selection.max_post_last_prompt_extension or 0):
        return None
    return kinds.POINTER_NOT_STRICT.at(later[0].line, f"Live records after it: {len(later)}.")
