"""Follows parent links as the client does: past progress records, compactions and gaps."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice

from ..transcript.boundary import Boundary
from ..transcript.memo import Memo
from ..transcript.parsing import as_text
from ..transcript.reader import Transcript
from ..transcript.record import Flag, Record
from ..transcript.record_types import LINKED_ROLES, Role


@dataclass(frozen=True, slots=True)
class Chain:
    records: list[Record]  # Root first.
    missing_parent: bool = False
    loops: bool = False


def stands_for_history(record: Record) -> bool:
    """A summary, or a row that a mod's compaction kept or built."""
    return bool(record.flags & (Flag.SUMMARY | Flag.BUILT) or record.copy_of)


class _Nodes:
    """The linked records by uuid, while they are entered in order."""

    def __init__(self) -> None:
        self.by_uuid: dict[str, Record] = {}
        self.earlier_copies: dict[str, list[Record]] = {}
        self.boundaries: list[Record] = []
        self.newest: Record | None = None
        # Results after a compaction that may be a mod's copies: each with the record that was
        # written before it, and with that compaction.
        self.loose_results: list[tuple[Record, Record, Record]] = []

    def extend(self, records: Iterable[Record]) -> None:
        nodes, previous, boundaries = self.by_uuid, self.newest, self.boundaries
        for record in records:
            if record.is_on_thread:
                if record.flags & Flag.BOUNDARY:
                    boundaries.append(record)
                elif record.results and boundaries and previous:
                    if record.copy_of or record.parent != previous.uuid:
                        self.loose_results.append((record, previous, boundaries[-1]))
                previous = record
            elif record.role not in LINKED_ROLES:
                continue
            if (earlier := nodes.setdefault(record.uuid, record)) is not record:
                self.earlier_copies.setdefault(record.uuid, []).append(earlier)
                nodes[record.uuid] = record
        self.newest = previous


@dataclass
class Graph:
    """The links between a transcript's records, or those of a slice. A uuid's last copy wins."""

    transcript: Transcript
    start: int = 0
    end: int | None = None
    # A resume misses a rewind to before a compaction. Given a leaf, this graph does not.
    rewound_to: str = ""
    records: list[Record] = field(init=False)
    nodes: dict[str, Record] = field(default_factory=dict, init=False)
    earlier_copies: dict[str, list[Record]] = field(default_factory=dict, init=False)
    boundaries: list[Record] = field(default_factory=list, init=False)
    newest: Record | None = field(default=None, init=False)
    newest_message: Record | None = field(default=None, init=False)
    preserved: list[str] = field(default_factory=list, init=False)
    preserved_incomplete: bool = field(default=False, init=False)
    anchor: str = field(default="", init=False)
    relinked: dict[str, str] = field(default_factory=dict, init=False)  # The preserved ones.
    # Parents that the client puts in: of a mod's copied results, and at the gaps walked so far.
    copied_results: dict[str, str] = field(default_factory=dict, init=False)
    bridges: dict[str, str] = field(default_factory=dict, init=False)
    unbridged: set[str] = field(default_factory=set, init=False)  # Gaps that it does not get to.

    def __post_init__(self) -> None:
        whole = self.transcript.records
        self.records = whole if self.end is None else whole[self.start : self.end]
        memo = self.transcript.memo if self.end is None else Memo()
        nodes = memo.fold(
            "nodes", self.records, _Nodes, lambda n, at: n.extend(islice(self.records, at, None))
        )
        self.nodes, self.earlier_copies = nodes.by_uuid, nodes.earlier_copies
        self.boundaries, self.newest = list(nodes.boundaries), nodes.newest
        self.newest_message = next(
            (r for r in reversed(self.records) if r.is_message and r.is_on_thread),
            None,
        )
        while self.boundary and self.rewound_to and self._was_undone(self.boundary):
            self.boundaries.pop()
        if self.boundary:
            self._relink_copied_results(nodes)
            self._relink(Boundary.of(self.transcript.body(self.boundary)))

    @property
    def boundary(self) -> Record | None:
        """The boundary that was written last."""
        return self.boundaries[-1] if self.boundaries else None

    @cached_property
    def first_orphans(self) -> dict[str | None, Record]:
        """For each parent that is missing, its first child."""
        nodes = self.nodes
        loose = (r for r in reversed(self.records) if r.role is Role.NODE)
        return {parent: r for r in loose if (parent := self.resolve(r.parent)) not in nodes}

    def time_of(self, record: Record) -> datetime | None:
        try:
            moment = datetime.fromisoformat(as_text(self.transcript.body(record).get("timestamp")))
        except ValueError:
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def resolve(self, uuid: str | None) -> str | None:
        """The uuid itself, or for a progress record its nearest real ancestor."""
        hops = 0
        while uuid and (record := self.nodes.get(uuid)) and record.role is Role.PROGRESS:
            uuid, hops = record.parent, hops + 1
            if hops > len(self.nodes):
                return record.uuid
        return uuid

    def parent_of(self, record: Record) -> str | None:
        uuid = record.uuid
        if record.flags & Flag.BOUNDARY:
            return None  # /branch links it to the history before it, which is still not sent.
        if uuid in self.relinked:
            return self.relinked[uuid]
        parent = self.copied_results.get(uuid) or self.resolve(record.parent)
        if uuid in self.bridges:
            return self.bridges[uuid]
        if self.preserved and (parent == self.anchor or self._crosses_boundary(record, parent)):
            return self.preserved[-1]
        return parent

    def _was_undone(self, boundary: Record) -> bool:
        """Whether the links pass the compaction by, after a rewind, to what it had summarized."""
        record = self.nodes.get(self.rewound_to)
        if record is None or record.line < boundary.line:
            return False
        for _ in self.nodes:  # The links may form a loop.
            if record is None or record.line <= boundary.line:
                break
            record = self.nodes.get(record.parent or "")
        if record is None or record.line >= boundary.line:
            return False
        kept = Boundary.of(self.transcript.body(boundary)).listed
        since = (later for later in self.records if later.line > boundary.line)
        is_summarized = bool(kept) and record.uuid not in (kept or ())
        return is_summarized and any(marks_a_rewind(self, later) for later in since)

    def _crosses_boundary(self, record: Record, parent: str | None) -> bool:
        """Relinking drops what was not preserved, and moves its later children."""
        if parent not in self.nodes or parent in self.relinked:
            return False
        return self.nodes[parent].line < self.boundaries[-1].line < record.line

    def first_line(self, record: Record) -> int:
        copies = self.earlier_copies.get(record.uuid)
        return copies[0].line if copies else record.line

    def chain_to(self, leaf: Record) -> Chain:
        records, seen = [leaf], bytearray(len(self.transcript.records) + 1)
        seen[leaf.line] = True
        nodes, progress, record = self.nodes, Role.PROGRESS, leaf
        relinks = bool(self.preserved or self.copied_results)
        while True:
            parent = nodes.get(record.parent or "")
            if parent is None or parent.role is progress or relinks or record.flags & Flag.BOUNDARY:
                if (uuid := self.parent_of(record)) is None:
                    return Chain(records[::-1])
                if (parent := nodes.get(uuid) or self._bridge(record, seen)) is None:
                    return Chain(records[::-1], missing_parent=True)
            if seen[parent.line] or parent.role is progress:
                return Chain(records[::-1], loops=True)
            seen[parent.line] = True
            records.append(record := parent)

    def _bridge(self, orphan: Record, walked: bytearray) -> Record | None:
        target = None if orphan.uuid in self.unbridged else harmless_bridge(self, orphan, walked)
        if target:
            self.bridges[orphan.uuid] = target.uuid
        return target

    def leaves(self) -> list[Record]:
        """Return the ends of the thread's branches, newest first."""
        main = [record for record in self.nodes.values() if record.is_on_thread]
        parents = {self.parent_of(record) for record in main}
        return sorted((record for record in main if record.uuid not in parents), reverse=True)

    def _relink_copied_results(self, nodes: _Nodes) -> None:
        """A result that a mod's compaction kept still names the old call, behind the boundary."""
        for result, previous, boundary in nodes.loose_results:
            call = self.nodes.get(result.parent or "")
            suspect = result.copy_of or not call or call.line < boundary.line
            if suspect and self._is_copy(result, boundary):
                self.copied_results[result.uuid] = previous.uuid

    def _is_copy(self, result: Record, boundary: Record) -> bool:
        """The client goes by the time, not by `copyOf`."""
        body = self.transcript.body
        if not result.parent or body(result).get("sourceToolAssistantUUID") != result.parent:
            return False
        written, compacted = self.time_of(result), self.time_of(boundary)
        if not (written and compacted and written <= compacted):
            return False
        stated = Boundary.of(body(boundary))
        return not (stated.listed or stated.segment or result.uuid in self.earlier_copies)

    def _relink(self, boundary: Boundary) -> None:
        uuids = boundary.listed
        if uuids is None:
            uuids = (self.span(*boundary.segment) or [""]) if boundary.segment else []
        if any(uuid not in self.nodes or self.nodes[uuid].role is not Role.NODE for uuid in uuids):
            self.preserved_incomplete = True
        elif uuids:
            self.anchor, self.preserved = boundary.anchor, uuids
            self.relinked = dict(zip(uuids, [self.anchor, *uuids], strict=False))

    def span(self, head: str, tail: str) -> list[str]:
        """Return the uuids from `head` down to `tail`, or none where that is no chain."""
        uuids = (
            [r.uuid for r in self.chain_to(self.nodes[tail]).records] if tail in self.nodes else []
        )
        return uuids[uuids.index(head) :] if head in uuids else []


# A missing parent, which the client replaces by the nearest record of the last five seconds.

_SECONDS = 5
_NEIGHBOURS = 40  # Each way. Records are written in about the order of their times.


def harmless_bridge(graph: "Graph", orphan: Record, walked: bytearray) -> Record | None:
    """Return the client's stand-in parent, unless it loses history or revives a dead branch."""
    if orphan.flags & (Flag.BOUNDARY | Flag.SUMMARY) or orphan.uuid in graph.relinked:
        return None
    target = _nearest_in_time(graph, orphan, walked)
    message = target and _message_at_or_above(graph, target)
    if not message or message.line > orphan.line:
        return None
    between = graph.transcript.records[message.line : orphan.line - 1]
    if any(_interrupts(graph, record, message) for record in between if not walked[record.line]):
        return None
    # An earlier child of the lost record starts a branch that the orphan has rewound.
    first = graph.first_orphans.get(graph.parent_of(orphan))
    return target if first and first.line > message.line else None


def marks_a_rewind(graph: "Graph", record: Record) -> bool:
    return record.role is Role.POINTER and graph.transcript.body(record).get("explicit") is True


def _neighbours(graph: "Graph", lines: Iterable[int], most: int) -> Iterable[Record]:
    records = (graph.transcript.records[line - 1] for line in lines)
    return islice((r for r in records if r.is_on_thread and graph.nodes.get(r.uuid) is r), most)


def _nearest_in_time(graph: "Graph", orphan: Record, walked: bytearray) -> Record | None:
    before = [*_neighbours(graph, range(orphan.line - 1, graph.start, -1), _NEIGHBOURS)]
    if not before or (now := graph.time_of(orphan)) is None:
        return None
    after = _neighbours(graph, range(orphan.line + 1, graph.records[-1].line + 1), _NEIGHBOURS)
    ages = (
        ((now - then).total_seconds(), graph.first_line(record), record)
        for record in (*before, *after)
        if not walked[record.line] and (then := graph.time_of(record))
    )
    nearest = min((age for age in ages if 0 <= age[0] <= _SECONDS), default=None)
    return nearest[2] if nearest else None


def _message_at_or_above(graph: "Graph", record: Record) -> Record | None:
    found: Record | None = record
    for _ in range(_NEIGHBOURS):
        if found is None or found.is_message:
            return found
        found = graph.nodes.get(graph.parent_of(found) or "")
    return None


def _interrupts(graph: "Graph", record: Record, message: Record) -> bool:
    """Return whether this record, in the gap, shows that `message` is not what came before."""
    if not record.is_on_thread:
        return record.role is Role.UNREADABLE or marks_a_rewind(graph, record)
    if record.response:
        return record.response != message.response
    return bool(record.flags & (Flag.BOUNDARY | Flag.SUMMARY | Flag.PERSON)) and not record.results
