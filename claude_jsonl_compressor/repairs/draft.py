"""The session as repaired so far: the source's index with changed lines laid over it.

Each rule sees what the earlier ones did, and the file is neither written nor read again for it.
`consequences` adds what must follow a change: in copies of the record, and in all that names it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from ..claude.topology import Conversation
from ..claude.topology.conversation import newest_session
from ..claude.topology.graph import Graph
from ..claude.topology.pointer import Pointer
from ..claude.transcript.boundary import LOGICAL_PARENT, METADATA, PRESERVED_LIST, PRESERVED_SEGMENT
from ..claude.transcript.indexing import Indexer
from ..claude.transcript.parsing import Json, as_list, as_object, as_text, parse_line
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role
from ..claude.transcript.spans import DELETE, Edit, splice
from ..plan import Fate, Plan, Step
from .job import Change

_INSERTED = 0
_LISTED, _SEGMENT = (METADATA, PRESERVED_LIST), (METADATA, PRESERVED_SEGMENT)


@dataclass(frozen=True, slots=True)
class Draft(Transcript):
    source: Transcript
    origins: list[int]  # For each line, the source line that it came from.
    patches: list[bytes]  # A changed line has the offset `~index`.

    @classmethod
    def of(cls, source: Transcript) -> Self:
        origins = [record.line for record in source.records]
        index = (source.records, source.fingerprint, source.estimator, source.questions)
        return cls(source.file, *index, source, origins, [])

    def whole_line(self, record: Record) -> bytes:
        return self.patches[~record.offset] if record.offset < 0 else self.source.whole_line(record)

    def origin_of(self, line: int | None) -> int | None:
        return (self.origins[line - 1] or None) if line else None

    def changed(self, changes: Iterable[Change]) -> Self:
        by_line: defaultdict[int, list[Change]] = defaultdict(list)
        for change in changes:
            by_line[change.record.line if change.record else _INSERTED].append(change)
        index = ([], self.fingerprint, self.estimator, self.questions)  # type: ignore[var-annotated]
        new = type(self)(self.file, *index, self.source, [], self.patches)
        for record, origin in zip(self.records, self.origins, strict=True):
            if record.line in by_line:
                for data in self._lines(record, by_line[record.line]):
                    new._add(data, origin)
            else:
                line = len(new.records) + 1
                new.records.append(record if line == record.line else record._replace(line=line))
                new.origins.append(origin)
        for change in by_line[_INSERTED]:
            for data in change.lines or ():
                new._add(data, _INSERTED)
        return new

    def _lines(self, record: Record, changes: list[Change]) -> Iterable[bytes]:
        for change in changes:
            if change.lines is not None:
                return change.lines
        return [splice(self.raw(record), [edit for change in changes for edit in change.edits])]

    def _add(self, data: bytes, origin: int) -> None:
        line, offset = len(self.records) + 1, ~len(self.patches)
        body, flags = parse_line(data, origin or line)
        if body is None:
            self.records.append(Record(line, offset, len(data) + 1, Role.UNREADABLE))
        else:
            indexer = Indexer(self.estimator)
            self.records.append(indexer.index(body, line, offset, len(data) + 1, flags))
        self.patches.append(data)
        self.origins.append(origin)

    def plan(self, loads: list[str]) -> Plan:
        lines = self.source.records
        if self.records is lines:
            fates = [Fate.KEPT] * len(lines)
            return Plan(self.source, [*map(Step, lines)], fates, loads, keeps_line_ends=True)
        fates = [Fate.UNREADABLE if r.role is Role.UNREADABLE else Fate.REMOVED for r in lines]
        steps = []
        for record, origin in zip(self.records, self.origins, strict=True):
            data = self.patches[~record.offset] if record.offset < 0 else None
            steps.append(Step(lines[origin - 1] if origin else None, (), data))
            if origin:
                fates[origin - 1] = Fate.KEPT if data is None else Fate.EDITED
        staying = {record.uuid for record in self.records if record.uuid}
        for record in lines:
            if fates[record.line - 1] is Fate.REMOVED and record.uuid in staying:
                fates[record.line - 1] = Fate.REPEAT
        return Plan(self.source, steps, fates, loads, keeps_line_ends=True)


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
