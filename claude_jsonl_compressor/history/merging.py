"""Merging the records of all rounds into one list, in which each stands once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from ..claude.transcript import Flag, Record
from .layers import Source
from .rounds import Round

_Pair = tuple[Source, Record]


class Merged(NamedTuple):
    """Two lists of one length, which take less memory than a list of pairs."""

    sources: list[Source]
    records: list[Record]

    @classmethod
    def of(cls, pairs: Iterable[_Pair]) -> "Merged":
        merged = cls([], [])
        for source, record in pairs:
            merged.sources.append(source)
            merged.records.append(record)
        return merged

    def pairs(self) -> Iterator[_Pair]:
        return zip(self.sources, self.records, strict=True)

    def where(self, is_wanted: Callable[[Record], bool]) -> "Merged":
        wanted = list(map(is_wanted, self.records))
        return Merged(list(compress(self.sources, wanted)), list(compress(self.records, wanted)))


def newest_versions(sources: list[Source]) -> Merged:
    """Merge the sources, given oldest first, with each record in the newest file that has it.

    What a mod copied or made up only stands for other records, and is left out. Its summary stays.
    """
    merged, older = Merged([], []), None
    for source in sources:
        linked = older = replace(source, older=older)
        own = (r for r in source.records if not r.flags & Flag.BUILT or r.flags & Flag.SUMMARY)
        merged = _interleaved(merged, ((linked, record) for record in own))
    if copied := {record.copy_of for record in merged.records if record.copy_of}:
        copied.intersection_update(record.uuid for record in merged.records)
        return merged.where(lambda record: record.copy_of not in copied)
    return merged


def first_versions(sources: list[Source], rounds: list[Round]) -> Merged:
    """Merge the sources, given oldest first, with each record where it was first written."""
    firsts = first_uuids(sources)
    repaired = {round_.number + 1 for round_ in rounds if round_.operation == "repair"}
    merged = Merged([], [])
    for source in sources:
        new = list(_new_in(source, merged.records, firsts))
        older, merged = merged, Merged(merged.sources + [source] * len(new), merged.records + new)
        if source.round in repaired:  # Only a repair brings back records from the middle.
            by_uuid = {pair[1].uuid: pair for pair in merged.pairs()}
            newer = (by_uuid[record.uuid] for record in source.records if record.uuid in by_uuid)
            merged = _interleaved(older, newer)
    return merged


def first_uuids(sources: list[Source]) -> dict[str, str]:
    """Return, for each copy that a mod made, the uuid of the record that it goes back to."""
    firsts: dict[str, str] = {}
    for source in sources:
        for record in source.records:
            if record.copy_of:
                firsts[record.uuid] = firsts.get(record.copy_of, record.copy_of)
    return firsts


def _new_in(source: Source, known: list[Record], firsts: dict[str, str]) -> Iterator[Record]:
    """A mod's compaction writes records again: copied, or rebuilt with the same tool ids."""
    seen = {firsts.get(record.uuid, record.uuid) for record in known}
    calls: set[str] = set()
    if source.transcript.has(Flag.BUILT):
        own = (record for record in (*known, *source.records) if not record.flags & Flag.BUILT)
        calls = {call for record in own for call in record.calls}
    for record in source.records:
        uuid = firsts.get(record.uuid, record.uuid)
        if record.flags & Flag.BUILT and not calls.isdisjoint(record.calls + record.results):
            continue
        if uuid not in seen:
            yield record
        if firsts:
            seen.add(uuid)


def _interleaved(older: Merged, newer: Iterable[_Pair]) -> Merged:
    """A shared record keeps its place. New ones go before the next shared one, or at the end."""
    if not older.records:
        return Merged.of(newer)
    known = {record.uuid for record in older.records}
    runs: dict[str, list[_Pair]] = {}
    run: list[_Pair] = []
    for pair in newer:
        run.append(pair)
        if pair[1].uuid in known:
            runs[pair[1].uuid], run = run, []
    shared = (each for pair in older.pairs() for each in runs.get(pair[1].uuid, (pair,)))
    merged, new = Merged.of(shared), Merged.of(run)
    return Merged(merged.sources + new.sources, merged.records + new.records)
