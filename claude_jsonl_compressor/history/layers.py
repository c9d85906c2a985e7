"""The session and each round's source, newest first, with the records that were never rewound."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from ..claude.topology import Conversation, Mode, load
from ..claude.topology.graph import stands_for_history
from ..claude.transcript import Flag, Record, Transcript
from ..options import Selection
from .compactions import whole_history
from .queued import with_queued_messages
from .rounds import COMPACT, Round, next_round_number, read_rounds
from .sources import Places

Holder = TypeVar("Holder")


@dataclass(frozen=True, slots=True)
class Layer:
    """One file, open only until the next layer is asked for. Its records may have no `tokens`."""

    round: int
    path: Path
    transcript: Transcript
    records: list[Record]  # Oldest first.


class Past:
    """The session itself counts as the next round, whose source it would be."""

    def __init__(self, session: Conversation, places: Places) -> None:
        self.session = session
        self.rounds = _with_those_of_parents(read_rounds(session.transcript), places)
        self.present = next_round_number(self.rounds, session.transcript, session.records)
        self.missing: list[Round] = []  # Those that `layers` has passed over.
        self.cut_off = False  # Whether the oldest layer so far lacks its beginning.
        self._places = places

    def layers(self, kept_open: ExitStack | None = None) -> Iterator[Layer]:
        """With `kept_open`, the files stay open as long as that does."""
        records = self._history(self.session, self.session.records)
        yield Layer(self.present, self._places.session, self.session.transcript, records)
        if not self.rounds:
            return
        standing = {uuid for record in records for uuid in (record.uuid, record.copy_of)}
        linked = _leads_back(records)
        for round_ in reversed(self.rounds):
            last_summarized = round_.last_summarized if linked else ""
            standing.add(last_summarized)
            with ExitStack() as own:
                if not (found := self._places.open(round_, kept_open or own)):
                    # A branch that has copied the whole history does not miss its parent.
                    if round_.operation != COMPACT or self.cut_off:
                        self.missing.append(round_)
                    continue
                path, transcript = found
                source = _as_it_was(transcript, round_)
                standing.add(_whole_uuid(transcript, last_summarized))
                kept = _not_rewound_since(source.records, standing)
                records = self._history(source, kept) if kept else []
                yield Layer(round_.number, path, transcript, records)
                standing.update(record.uuid for record in records)
                linked = linked and (not records or _leads_back(records))

    def _history(self, conversation: Conversation, live: list[Record]) -> list[Record]:
        records, self.cut_off = _with_history(conversation, live)
        return records


def interleaved(
    older: list[tuple[Holder, Record]], newer: Iterable[tuple[Holder, Record]]
) -> list[tuple[Holder, Record]]:
    """A shared record keeps its place. New ones go before the next shared one, or at the end."""
    known = {record.uuid for _, record in older}
    runs: dict[str, list[tuple[Holder, Record]]] = {}
    run: list[tuple[Holder, Record]] = []
    for pair in newer:
        run.append(pair)
        if pair[1].uuid in known:
            runs[pair[1].uuid], run = run, []
    return [each for pair in older for each in runs.get(pair[1].uuid, (pair,))] + run


def _as_it_was(transcript: Transcript, round_: Round) -> Conversation:
    if round_.mode == Mode.PHYSICAL_TAIL:
        return load(transcript, Selection(preserve_physical_tail=True))
    return load(transcript, Selection(resume_leaf=_whole_uuid(transcript, round_.leaf)))


def _whole_uuid(transcript: Transcript, ending: str) -> str:
    named = (r.uuid for r in reversed(transcript.records) if r.uuid.endswith(ending))
    return next(named, ending) if ending else ""


def _with_those_of_parents(rounds: list[Round], places: Places) -> list[Round]:
    """A label names only the session that a branch came from. That one knows its own past."""
    known = {round_.number: round_ for round_ in rounds}
    pending = list(rounds)
    while pending:
        round_ = pending.pop()
        if round_.operation == COMPACT and round_.number > 1 and round_.number - 1 not in known:
            with ExitStack() as files:
                found = places.open(round_, files)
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
