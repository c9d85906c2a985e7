"""The parent links as the client sees them: last copy wins, progress passed, preserved relinked."""

from dataclasses import dataclass, field

from ..transcript import Flag, Record, Role, Transcript
from ..transcript.boundary import Boundary


@dataclass(frozen=True, slots=True)
class Chain:
    records: list[Record]  # Root first.
    missing_parent: bool = False
    loops: bool = False


@dataclass(slots=True)
class Graph:
    """Over a transcript, or a slice of its records."""

    transcript: Transcript
    start: int = 0
    end: int | None = None
    records: list[Record] = field(init=False)
    nodes: dict[str, Record] = field(default_factory=dict, init=False)
    earlier_copies: dict[str, list[Record]] = field(default_factory=dict, init=False)
    boundary: Record | None = field(default=None, init=False)  # The physically last.
    newest: Record | None = field(default=None, init=False)
    newest_message: Record | None = field(default=None, init=False)
    preserved: list[str] = field(default_factory=list, init=False)
    preserved_incomplete: bool = field(default=False, init=False)
    anchor: str = field(default="", init=False)
    _relinked: dict[str, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        whole = self.transcript.records
        self.records = whole if self.end is None else whole[self.start : self.end]
        nodes, node, progress = self.nodes, Role.NODE, Role.PROGRESS
        for record in self.records:
            if record.role is node:
                if not record.flags & Flag.SIDECHAIN:
                    self.newest = record
                    if record.flags & Flag.BOUNDARY:
                        self.boundary = record
            elif record.role is not progress:
                continue
            if record.uuid in nodes:
                self.earlier_copies.setdefault(record.uuid, []).append(nodes[record.uuid])
            nodes[record.uuid] = record
        self.newest_message = next(
            (r for r in reversed(self.records) if r.is_message and not r.flags & Flag.SIDECHAIN),
            None,
        )
        if self.boundary:
            self._relink(Boundary.of(self.transcript.body(self.boundary)))

    def resolve(self, uuid: str | None) -> str | None:
        """The uuid itself, or for a progress record its nearest real ancestor."""
        hops = 0
        while uuid and (record := self.nodes.get(uuid)) and record.role is Role.PROGRESS:
            uuid, hops = record.parent, hops + 1
            if hops > len(self.nodes):
                return record.uuid
        return uuid

    def parent_of(self, record: Record) -> str | None:
        if self._relinked and record.uuid in self._relinked:
            return self._relinked[record.uuid]
        parent = self.resolve(record.parent)
        if self.preserved and (parent == self.anchor or self._crosses_boundary(record, parent)):
            return self.preserved[-1]
        return parent

    def _crosses_boundary(self, record: Record, parent: str | None) -> bool:
        """Relinking drops what was not preserved, and moves its later children."""
        if self.boundary is None or parent not in self.nodes or parent in self._relinked:
            return False
        return self.nodes[parent].line < self.boundary.line < record.line

    def first_line(self, record: Record) -> int:
        copies = self.earlier_copies.get(record.uuid)
        return copies[0].line if copies else record.line

    def chain_to(self, leaf: Record) -> Chain:
        records, seen = [leaf], bytearray(len(self.transcript.records) + 1)
        seen[leaf.line] = True
        nodes, progress, record = self.nodes, Role.PROGRESS, leaf
        while True:
            parent = nodes.get(record.parent or "")
            if parent is None or parent.role is progress or self.preserved:
                if (uuid := self.parent_of(record)) is None:
                    return Chain(records[::-1])
                if (parent := nodes.get(uuid)) is None:
                    return Chain(records[::-1], missing_parent=True)
            if seen[parent.line] or parent.role is progress:
                return Chain(records[::-1], loops=True)
            seen[parent.line] = True
            records.append(record := parent)

    def leaves(self) -> list[Record]:
        """Ends of main-thread branches, newest first."""
        main = [
            r for r in self.nodes.values() if r.role is Role.NODE and not r.flags & Flag.SIDECHAIN
        ]
        parents = {self.parent_of(record) for record in main}
        return sorted((record for record in main if record.uuid not in parents), reverse=True)

    def _relink(self, boundary: Boundary) -> None:
        uuids = boundary.listed
        if uuids is None:
            uuids = (self.span(*boundary.segment) or [""]) if boundary.segment else []
        if any(uuid not in self.nodes or self.nodes[uuid].role is not Role.NODE for uuid in uuids):
            self.preserved_incomplete = True
        elif uuids:
            self.anchor, self.preserved = boundary.anchor, uuids
            self._relinked = dict(zip(uuids, [self.anchor, *uuids], strict=False))

    def span(self, head: str, tail: str) -> list[str]:
        """The uuids from `head` down to `tail`; none where that is no chain."""
        uuids = (
            [r.uuid for r in self.chain_to(self.nodes[tail]).records] if tail in self.nodes else []
        )
        return uuids[uuids.index(head) :] if head in uuids else []
