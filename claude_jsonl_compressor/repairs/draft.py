"""The session as repaired so far: the source's index with changed lines laid over it.

Each rule sees what the earlier ones did, and the file is neither written nor read again for it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ..claude.transcript import Record, Role, Transcript
from ..claude.transcript.indexing import Indexer
from ..claude.transcript.parsing import parse_line
from ..claude.transcript.spans import splice
from ..plan import Fate, Plan, Step
from .job import Change

_INSERTED = 0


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
