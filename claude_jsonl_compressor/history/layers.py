"""The records of each round that were never rewound, and their merging into one list."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, count, groupby, islice, takewhile
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from ..claude.topology import Conversation, Mode, load
from ..claude.topology.graph import stands_for_history
from ..claude.transcript.anchors import STUB_OPENING
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.queued import with_queued_messages
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..options import Selection
from .compactions import whole_history
from .rounds import COMPACT, UNCOMPACT, Round, next_round_number, read_rounds
from .sources import Places

_UUID = attrgetter("uuid")
_REMEMBERED_BYTES, _LONGEST_REMEMBERED = 6_000_000, 100_000


class _RecentContents:
    """Each part of a recap reads the same records, and so does the next compaction."""

    def __init__(self) -> None:
        self.by_line: dict[int, RecordContent] = {}
        self._records: deque[Record] = deque()
        self._bytes = 0

    def add(self, record: Record, content: RecordContent) -> RecordContent:
        if record.length <= _LONGEST_REMEMBERED:
            self.by_line[record.line] = content
            self._records.append(record)
            self._bytes += record.length
        while self._bytes > _REMEMBERED_BYTES:
            oldest = self._records.popleft()
            del self.by_line[oldest.line]
            self._bytes -= oldest.length
        return content


@dataclass(frozen=True, eq=False)
class Source:
    """The file of one round. In an earlier round's, the records have no `tokens`."""

    round: int
    path: Path
    transcript: Transcript
    records: list[Record]  # The live ones, oldest first.
    older: "Source | None" = None  # Where given, what a trim took out is read from there.

    def anchor(self, record: Record) -> str:
        return f"R{self.round}:L{record.line}"

    def content(self, record: Record) -> RecordContent:
        """Parse a record as it was before any trim, as far as the older sources reach."""
        recent = self.transcript.memo.texts.of("contents", _RecentContents)
        if known := recent.by_line.get(record.line):
            return known
        source, raw = self, self.transcript.whole_line(record)
        if STUB_OPENING not in raw:
            return recent.add(record, RecordContent.of_line(raw))
        while source.older and STUB_OPENING in raw:
            source = source.older
            older = source._by_uuid.get(record.uuid)
            if older and (older.calls, older.results) == (record.calls, record.results):
                raw = source.transcript.whole_line(older)
        return RecordContent.of_line(raw)

    @cached_property
    def _by_uuid(self) -> dict[str, Record]:
        return {record.uuid: record for record in self.records}


class Layers:
    """The session and then each round's source. A file is opened when iteration gets to it."""

    def __init__(self, conversation: Conversation, places: Places, files: ExitStack) -> None:
        transcript = conversation.transcript
        self.conversation = conversation
        self.rounds = _rounds_with_those_of_parents(transcript, places)
        self.present = next_round_number(self.rounds, transcript, conversation.records)
        self.passed_over: list[Round] = []  # The rounds so far whose source is gone.
        # `cut_off` says whether the oldest source so far lacks its beginning.
        records, self.cut_off = _with_history(conversation, conversation.records)
        self.session = Source(self.present, places.session, transcript, records)
        self.places, self._files = places, files
        self._opened, self._unopened = [self.session], list(self.rounds)
        self._standing: set[str] = set()  # The uuids that are known not to be rewound.
        if self.rounds:
            self._standing = {uuid for record in records for uuid in (record.uuid, record.copy_of)}
        self._linked = bool(self.rounds) and _leads_back(records)

    def __iter__(self) -> Iterator[Source]:
        for at in count():
            while at == len(self._opened) and self._unopened:
                self._open(self._unopened[-1])
                self._unopened.pop()
            if at == len(self._opened):
                return
            yield self._opened[at]

    def open_all(self) -> list[Source]:
        """Return every source that can be found, newest first."""
        return list(self)

    def narrow(self, kept: Callable[[Source], list[Record]]) -> None:
        """Leave in each source only the records that `kept` returns for it."""
        self._opened = [replace(source, records=kept(source)) for source in self]
        self.session = self._opened[0]

    def _open(self, round_: Round) -> None:
        last_summarized = round_.last_summarized if self._linked else ""
        self._standing.add(last_summarized)
        if not (found := self.places.open(round_, self._files, self.session.transcript.thread)):
            # A branch that has copied the whole history does not miss its parent.
            if round_.operation != COMPACT or self.cut_off:
                self.passed_over.append(round_)
            return
        path, transcript = found
        conversation = _as_it_was(transcript, round_)
        self._standing.add(_whole_uuid(transcript, last_summarized))
        if round_.operation == UNCOMPACT:  # A rewind can now reach behind the source's summary.
            whole, self.cut_off = _with_history(conversation, conversation.records)
            records = _not_rewound_since(whole, self._standing)
        elif records := _not_rewound_since(conversation.records, self._standing):
            records, self.cut_off = _with_history(conversation, records)
        self._opened.append(Source(round_.number, path, transcript, records))
        self._standing.update(record.uuid for record in records)
        self._linked = self._linked and (not records or _leads_back(records))


def _as_it_was(transcript: Transcript, round_: Round) -> Conversation:
    if round_.mode == Mode.PHYSICAL_TAIL:
        return load(transcript, Selection(preserve_physical_tail=True))
    return load(transcript, Selection(resume_leaf=_whole_uuid(transcript, round_.leaf)))


def _whole_uuid(transcript: Transcript, ending: str) -> str:
    named = (r.uuid for r in reversed(transcript.records) if r.uuid.endswith(ending))
    return next(named, ending) if ending else ""


def _rounds_with_those_of_parents(transcript: Transcript, places: Places) -> list[Round]:
    """A label names only the session that a branch came from. That one knows its own past."""
    pending = read_rounds(transcript)
    known = {round_.number: round_ for round_ in pending}
    while pending:
        round_ = pending.pop()
        if round_.operation == COMPACT and round_.number > 1 and round_.number - 1 not in known:
            with ExitStack() as files:
                found = places.open(round_, files, transcript.thread)
                earlier = read_rounds(found[1]) if found else []
            for each in earlier:
                if each.number < round_.number and each.number not in known:
                    known[each.number] = each
                    pending.append(each)
    return [known[number] for number in sorted(known)]


def _leads_back(records: list[Record]) -> bool:
    """Return False after a rewind to before the record that carries the earlier rounds."""
    opening = takewhile(lambda record: not record.response, records)
    return any(r.flags & (Flag.BUILT | Flag.SUMMARY) for r in opening) or any(
        r.flags & Flag.LINEAGE for r in records
    )


def _with_history(conversation: Conversation, live: list[Record]) -> tuple[list[Record], bool]:
    """Return `live` with all before it, and whether that is cut off."""
    rewound = {record.uuid for record in conversation.records[len(live) :]}
    summarized = not rewound or any(map(stands_for_history, live))
    was_summarized = bool(live and live[0].flags & Flag.BOUNDARY)
    reaches_back = summarized or not was_summarized
    stretches, cut_off = whole_history(conversation, live) if reaches_back else ([live], False)
    if len(stretches) > 1:
        joined = list(chain.from_iterable(reversed(stretches)))

        def extend(unique: dict[str, Record], start: int) -> None:
            unique.update((record.uuid, record) for record in joined[start:])

        unique = conversation.transcript.memo.fold("unique", joined, dict[str, Record], extend)
        live = (
            [r for r in unique.values() if r.uuid not in rewound] if rewound else [*unique.values()]
        )
    if conversation.transcript.has(Flag.BLOCKED):
        live = [record for record in live if not record.flags & Flag.BLOCKED]
    return with_queued_messages(conversation.transcript, live), cut_off


def _not_rewound_since(live: list[Record], standing: set[str]) -> list[Record]:
    """A rewind takes the end off, so all stands up to the last record known to.

    Absence proves nothing by itself: a round drops records, and /branch drops the rewound ones.
    """
    end = next((at + 1 for at in range(len(live) - 1, -1, -1) if live[at].uuid in standing), 0)
    lost = next((record for record in live[end:] if not _may_be_dropped(record)), None)
    if lost is None:
        return live
    while end and _may_be_dropped(live[end]):
        if live[end].response and live[end].response == lost.response:
            break
        end += 1
    return live[:end]


def _may_be_dropped(record: Record) -> bool:
    if record.type == "attachment":
        return not record.flags & Flag.PERSON
    return bool(record.flags & Flag.THINKING) and not (record.calls or record.flags & Flag.TEXT)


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

    def less(self, uuids: Set[str]) -> "Merged":
        """Each uuid stands once, so the search ends when all are found."""
        sources, records = list(self.sources), list(self.records)
        # From the end, and a run at a time: what goes is mostly the newest records.
        is_gone = map(uuids.__contains__, map(_UUID, reversed(records)))
        gone = list(islice(compress(count(len(records) - 1, -1), is_gone), len(uuids)))
        for _, run in groupby(enumerate(gone), sum):
            places = [at for _, at in run]
            del sources[places[-1] : places[0] + 1], records[places[-1] : places[0] + 1]
        return Merged(sources, records)


def is_plain(sources: list[Source]) -> bool:
    """Whether there is only one version of each record."""
    return len(sources) == 1 and not sources[0].transcript.has(Flag.BUILT | Flag.COPY)


def newest_versions(sources: list[Source]) -> Merged:
    """Merge the sources, given oldest first, with each record in the newest file that has it.

    What a mod copied or made up only stands for other records, and is left out. Its summary stays.
    """
    if is_plain(sources):
        return Merged(sources * len(sources[0].records), sources[0].records)
    merged, older = Merged([], []), None
    for source in sources:
        linked = older = replace(source, older=older)
        own = (r for r in source.records if not r.flags & Flag.BUILT or r.flags & Flag.SUMMARY)
        merged = _interleaved(merged, ((linked, record) for record in own))
    if copied := {record.copy_of for record in merged.records if record.copy_of}:
        copied.intersection_update(record.uuid for record in merged.records)
        return Merged.of(pair for pair in merged.pairs() if pair[1].copy_of not in copied)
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
        for record in source.transcript.among(source.records, Flag.COPY):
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
