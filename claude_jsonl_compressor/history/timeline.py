"""The whole live history in order, with every source open at once and each record counted once."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, repeat
from operator import itemgetter
from typing import Self

from ..claude.topology import Conversation
from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.parsing import Json, parse_line
from .layers import Layer, Past, interleaved
from .rounds import STUB_OPENING, Round
from .sources import Places

_ALWAYS_TOLD = Flag.PERSON | Flag.BOUNDARY | Flag.TEXT | Flag.DEMAND


@dataclass(frozen=True)
class Source:
    """One layer, and through it the older ones."""

    layer: Layer
    older: "Source | None"

    @property
    def transcript(self) -> Transcript:
        return self.layer.transcript

    def anchor(self, record: Record) -> str:
        return f"R{self.layer.round}:L{record.line}"

    def body(self, record: Record) -> Json:
        """As it was before any trim, as far as the sources reach."""
        source, raw = self, self.transcript.whole_line(record)
        while source.older and STUB_OPENING in raw:
            source = source.older
            older = source._by_uuid.get(record.uuid)
            if older and (older.calls, older.results) == (record.calls, record.results):
                raw = source.transcript.whole_line(older)
        return parse_line(raw)[0] or {}

    @cached_property
    def _by_uuid(self) -> dict[str, Record]:
        return {record.uuid: record for record in self.layer.records}


Stretch = tuple[Source, list[Record]]


@dataclass(frozen=True, slots=True)
class Timeline:
    """Without thinking and announcements. Each record is in the newest file that has it."""

    stretches: list[Stretch]  # Oldest first.
    rounds: list[Round]
    present: int
    missing: list[Round]
    originals: dict[str, str]  # For the uuid of a mod's copy, that of the record before it.
    cut_off: bool = False  # The oldest record is not the first that there was.

    def flagged(self, flags: int) -> Iterator[tuple[Source, Record]]:
        for source, records in self.stretches:
            yield from zip(repeat(source), [record for record in records if record.flags & flags])

    @property
    def begins_at_compaction(self) -> bool:
        """Whether no file has what came before."""
        return bool(self.stretches and self.stretches[0][1][0].flags & Flag.BOUNDARY)

    def without(self, kept: Iterable[Record]) -> Self:
        """What is left to tell, where these records of the session stay as they are."""
        staying = {uuid for record in kept for uuid in (record.uuid, record.copy_of)}
        while earlier := {self.originals[u] for u in staying if u in self.originals} - staying:
            staying |= earlier
        stretches = [
            (source, [r for r in records if r.uuid not in staying])
            for source, records in self.stretches
        ]
        return replace(self, stretches=[stretch for stretch in stretches if stretch[1]])


@contextmanager
def open_timeline(session: Conversation, places: Places) -> Iterator[Timeline]:
    past = Past(session, places)
    with ExitStack() as files:
        sources: list[Source] = []
        for layer in reversed(list(past.layers(files))):
            sources.append(Source(layer, sources[-1] if sources else None))
        originals = {r.uuid: r.copy_of for s in sources for r in s.layer.records if r.copy_of}
        stretches = _stretches(sources, bool(originals))
        missing = past.missing[::-1]
        yield Timeline(stretches, past.rounds, past.present, missing, originals, past.cut_off)


def _stretches(sources: list[Source], has_copies: bool) -> list[Stretch]:
    told = [(source, _told(source.layer.records)) for source in sources]
    if len(told) > 1:
        merged: list[tuple[Source, Record]] = []
        for source, records in told:
            merged = interleaved(merged, ((source, record) for record in records))
        runs = groupby(merged, key=lambda pair: pair[0].layer.round)
        pairs = (list(run) for _, run in runs)
        told = [(run[0][0], [*map(itemgetter(1), run)]) for run in pairs]
    if has_copies:
        copied = {r.copy_of for _, records in told for r in records}
        copied.intersection_update(r.uuid for _, records in told for r in records)
        told = [(s, [r for r in records if r.copy_of not in copied]) for s, records in told]
    return [stretch for stretch in told if stretch[1]]


def _told(records: list[Record]) -> list[Record]:
    """What a mod made up only stands for other records, but for its summary, which says so."""
    return [
        r
        for r in records
        if r.calls or r.results or r.flags & _ALWAYS_TOLD or r.subtype == "queued_command"
        if not r.flags & Flag.BUILT or r.flags & Flag.SUMMARY
    ]
