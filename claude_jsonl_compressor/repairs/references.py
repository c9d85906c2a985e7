"""What must follow a change: copies of the record, and everything that names it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..claude.topology import Conversation
from ..claude.topology.conversation import newest_session
from ..claude.topology.graph import Graph
from ..claude.topology.pointer import Pointer
from ..claude.transcript import Flag, Record, Role
from ..claude.transcript.boundary import LOGICAL_PARENT, METADATA, PRESERVED_LIST, PRESERVED_SEGMENT
from ..claude.transcript.parsing import Json, as_list, as_object, as_text, encode
from ..claude.transcript.spans import DELETE, Edit
from .job import Change

_LISTED, _SEGMENT = (METADATA, PRESERVED_LIST), (METADATA, PRESERVED_SEGMENT)


class Detour:
    """The way around records that leave the chain."""

    def __init__(self, graph: Graph, changes: list[Change]) -> None:
        self._graph = graph
        self.gone = {c.record.uuid: c.record for c in changes if c.bypassed and c.record}
        self.dropped = {c.record.uuid for c in changes if c.bypassed and c.record and c.lines == ()}
        self.implied = graph.copied_results | graph.bridges  # Parents that no member names.

    def around(self, uuid: str, *, relinked: bool = True) -> Any:
        """The nearest ancestor that stays. `relinked` follows the preserved list's order."""
        parent: Any = uuid
        for _ in self.gone:
            if not isinstance(parent, str) or (record := self.gone.get(parent)) is None:
                break
            if relinked and record.uuid in self._graph.relinked:
                parent = self._graph.parent_of(record)
            elif record.uuid in self.implied:
                parent = self.implied[record.uuid]
            elif record.flags & (Flag.BAD_PARENT | Flag.NO_PARENT_MEMBER):
                # A broken link is handed on: null would hide that history is stranded.
                return self._graph.transcript.body(record).get("parentUuid", DELETE)
            else:
                parent = record.parent
        return parent


def consequences(conversation: Conversation, changes: list[Change]) -> Iterator[Change]:
    graph = conversation.graph
    yield from _in_copies(graph, changes)
    detour = Detour(graph, changes)
    if not detour.gone:
        return
    boundary = graph.boundary.line if graph.boundary else 0
    for record in graph.records:
        above = detour.implied.get(record.uuid, record.parent)
        if record.uuid and above in detour.gone and record.uuid not in detour.gone:
            parent = detour.around(above, relinked=record.line > boundary)
            yield Change(record, edits=[Edit(("parentUuid",), parent)])
        if record.flags & Flag.BOUNDARY:
            if edits := list(_in_boundary(graph, graph.transcript.body(record), detour)):
                yield Change(record, edits=edits)
    pointer = conversation.pointer
    if pointer and (edits := list(_in_pointer(conversation, pointer, detour))):
        yield Change(pointer.record, edits=edits)


def _in_pointer(conversation: Conversation, pointer: Pointer, detour: Detour) -> Iterator[Edit]:
    staying = [record for record in conversation.records if record.uuid not in detour.gone]
    if pointer.leaf in detour.gone:
        leaf = detour.around(pointer.leaf)
        if not (isinstance(leaf, str) and leaf in conversation.graph.nodes):  # The first record.
            leaf = staying[0].uuid if staying else None
        yield Edit(("leafUuid",), leaf)
    session = newest_session([r for r in conversation.records if r.uuid not in detour.dropped])
    if session and pointer.record.session == conversation.session_id != session:
        yield Edit(("sessionId",), session)  # Its own id leaves with the records.


def _in_copies(graph: Graph, changes: list[Change]) -> Iterator[Change]:
    """An earlier copy left as it was would come back, or contradict the mended one."""
    for change in changes:
        if change.record and (change.edits or change.bypassed):
            for copy in graph.earlier_copies.get(change.record.uuid, ()):
                if _content(graph, copy) == _content(graph, change.record):
                    body = graph.transcript.body(copy)
                    edits = [edit for edit in change.edits if _has_holder(body, edit)]
                    yield replace(change, record=copy, mends=(), edits=edits)


def _content(graph: Graph, record: Record) -> object:
    return as_object(graph.transcript.body(record).get("message")).get("content")


def _has_holder(value: Any, edit: Edit) -> bool:
    try:
        for key in edit.path[:-1]:
            value = value[key]
    except (LookupError, TypeError):
        return False
    last = edit.path[-1]
    return isinstance(value, dict) if isinstance(last, str) else last < len(as_list(value))


def _in_boundary(graph: Graph, body: Json, detour: Detour) -> Iterator[Edit]:
    """One absent uuid in a preserved list makes the client drop all of its records."""
    metadata = as_object(body.get(METADATA))
    listed, segment = as_object(metadata.get(_LISTED[1])), as_object(metadata.get(_SEGMENT[1]))
    for name in ("uuids", "allUuids"):
        for index, uuid in enumerate(as_list(listed.get(name))):
            if as_text(uuid) in detour.gone:
                yield Edit((*_LISTED, name, index), DELETE)
    links = [((LOGICAL_PARENT,), body), ((*_LISTED, "anchorUuid"), listed)]
    ends = [as_text(segment.get(name)) for name in ("headUuid", "tailUuid")]
    if not any(uuid in detour.gone for uuid in ends):
        links.append(((*_SEGMENT, "anchorUuid"), segment))
    elif staying := [uuid for uuid in _spanned(graph, listed, *ends) if uuid not in detour.gone]:
        yield Edit((*_SEGMENT, "headUuid"), staying[0])
        yield Edit((*_SEGMENT, "tailUuid"), staying[-1])
        links.append(((*_SEGMENT, "anchorUuid"), segment))
    else:
        yield Edit(_SEGMENT, DELETE)
    for path, holder in links:
        if (uuid := as_text(holder.get(path[-1]))) in detour.gone:
            yield Edit(path, detour.around(uuid, relinked=False))


def _spanned(graph: Graph, listed: Json, head: str, tail: str) -> list[str]:
    return [*map(as_text, as_list(listed.get("uuids")))] or graph.span(head, tail)


def pointer_to(conversation: Conversation, leaf: Record, session: str, *, pinned: bool) -> Change:
    """Rewrite the last pointer, or add one. A pin holds only where no record follows it.

    `session` is the branch's id, not always the leaf's: a parallel result may be written after it.
    """
    pointer, newest = conversation.pointer, conversation.graph.newest
    members: Json = {"leafUuid": leaf.uuid}
    if pinned:
        members["explicit"] = True
    if session:
        members["sessionId"] = session
    if pointer is None or pointer.record.role is not Role.POINTER:
        return Change(None, lines=[encode({"type": "last-prompt", **members})])
    if pinned and newest and newest.line > pointer.record.line:
        return Change(None, lines=[encode({"type": "last-prompt", **members})])
    return Change(pointer.record, edits=[Edit((name,), value) for name, value in members.items()])
