"""The session and each round's source, newest first, with the records that were never rewound."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path

from ..claude.topology import Conversation, Mode, load
from ..claude.topology.graph import stands_for_history
from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.parsing import Json, parse_line
from ..claude.transcript.queued import with_queued_messages
from ..options import Selection
from .compactions import whole_history
from .rounds import COMPACT, STUB_OPENING, Round, next_round_number, read_rounds
from .sources import Places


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
        return RecordContent(self.body(record))

    def body(self, record: Record) -> Json:
        """Parse a record as it was before any trim, as far as the older sources reach."""
        source, raw = self, self.transcript.whole_line(record)
        while source.older and STUB_OPENING in raw:
            source = source.older
            older = source._by_uuid.get(record.uuid)
            if older and (older.calls, older.results) == (record.calls, record.results):
                raw = source.transcript.whole_line(older)
        return parse_line(raw)[0] or {}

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
        self._places, self._files = places, files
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
        return list(self)

    def _open(self, round_: Round) -> None:
        last_summarized = round_.last_summarized if self._linked else ""
        self._standing.add(last_summarized)
        if not (found := self._places.open(round_, self._files, self.session.transcript.thread)):
            # A branch that has copied the whole history does not miss its parent.
            if round_.operation != COMPACT or self.cut_off:
                self.passed_over.append(round_)
            return
        path, transcript = found
        conversation = _as_it_was(transcript, round_)
        self._standing.add(_whole_uuid(transcript, last_summarized))
        if records := _not_rewound_since(conversation.records, self._standing):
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
    """False after a rewind to before the record that carries the earlier rounds."""
    opening = takewhile(lambda record: not record.response, records)
    return any(r.flags & (Flag.BUILT | Flag.SUMMARY) for r in opening) or any(
        r.flags & Flag.LINEAGE for r in records
    )


def _with_history(conversation: Conversation, live: list[Record]) -> tuple[list[Record], bool]:
    """`live` is the conversation, or what a later rewind left of it. With whether it is cut off."""
    rewound = {record.uuid for record in conversation.records[len(live) :]}
    summarized = not rewound or any(map(stands_for_history, live))
    was_summarized = bool(live and live[0].flags & Flag.BOUNDARY)
    reaches_back = summarized or not was_summarized
    stretches, cut_off = whole_history(conversation, live) if reaches_back else ([live], False)
    if len(stretches) > 1:
        unique = {record.uuid: record for stretch in reversed(stretches) for record in stretch}
        live = [record for record in unique.values() if record.uuid not in rewound]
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
