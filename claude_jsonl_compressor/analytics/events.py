"""Compactions as they are reported: with their time, their figures and the lines before them."""

from dataclasses import dataclass, replace
from itertools import chain

from ..claude.topology import load
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Record
from ..claude.transcript.record_types import Role
from ..claude.transcript.times import epoch_seconds
from ..history.compactions import earlier_history
from ..history.secrets import records_with_secrets
from ..masking import Masker
from .compactions import Basis, Compaction, CompactionKind, Marker

_EXCERPT_CHARACTERS = 160


@dataclass(frozen=True, slots=True)
class LeadUp:
    line: int
    type: str
    text: str | None
    """The start of the record; null unless it is known to have been live."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    kind: CompactionKind
    counted: bool
    """False for a legacy summary that is only a title."""
    trigger: str | None
    session_id: str
    line_number: int
    last_reply_line: int | None
    timestamp: str | None
    timestamp_inferred: bool
    turn_index: int
    """How many prompts a person had given in this session."""
    tokens_before: int | None
    tokens_after: int | None
    tokens_after_basis: Basis | None
    """`usage` is the next reply's whole context; the others cover the messages alone."""
    delta: int | None
    retention_pct: float | None
    messages_since_previous: int
    compaction_summary: str | None
    leaf_uuid: str | None
    preceding_lines: list[LeadUp]


def describe(transcript: Transcript, compactions: list[Compaction]) -> list[Event]:
    """Describe compactions that are in file order. The preceding lines get no text here."""
    times = _Times(transcript)
    return [_event(transcript, entry, times) for entry in compactions]


def _event(transcript: Transcript, entry: Compaction, times: "_Times") -> Event:
    marker, before, after = entry.marker, entry.before, entry.after
    legacy = RecordContent.of(transcript, entry.legacy) if entry.legacy else None
    own = RecordContent.of(transcript, marker.record).time
    inferred = epoch_seconds(own) is None
    timestamp = times.near(entry.line) if inferred else own
    return Event(
        kind=entry.kind,
        counted=entry.counted,
        trigger=entry.trigger,
        session_id=marker.session,
        line_number=entry.line,
        last_reply_line=entry.last_reply and _last_fragment(transcript, entry.last_reply, marker),
        timestamp=timestamp,
        timestamp_inferred=inferred and timestamp is not None,
        turn_index=marker.turns,
        tokens_before=before,
        tokens_after=after,
        tokens_after_basis=entry.basis if after else None,
        delta=before - after if before and after else None,
        retention_pct=round(100 * after / before, 1) if before and after else None,
        messages_since_previous=entry.messages_since_previous,
        compaction_summary=(legacy.legacy_summary or None) if legacy else None,
        leaf_uuid=(legacy.leaf_uuid or None) if legacy else None,
        preceding_lines=[LeadUp(n, transcript.records[n - 1].type, None) for n in marker.lead_up],
    )


def _last_fragment(transcript: Transcript, reply: Record, marker: Marker) -> int:
    between = transcript.records[reply.line - 1 : marker.record.line]
    return max(record.line for record in between if record.response == reply.response)


class _Times:
    """Dates a line by the last dated record before it, else by the next. Lines must ascend."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript, self._searched = transcript, 0
        self._found: str | None = None

    def near(self, line: int) -> str | None:
        records = self._transcript.records
        self._found = self._first(records[self._searched : line][::-1]) or self._found
        if self._found is None and not self._searched:
            self._found = self._first(records[line:])
        self._searched = line
        return self._found

    def _first(self, records: list[Record]) -> str | None:
        stamps = (RecordContent.of(self._transcript, record).time for record in records)
        return next((stamp for stamp in stamps if epoch_seconds(stamp) is not None), None)


def with_lead_up_text(events: list[Event], transcript: Transcript, masker: Masker) -> list[Event]:
    """Give the lines before each event their text, where that text was never rewound."""
    # A `History` would refuse some of the files that `compactions` must answer for.
    if not events or not any(record.role is Role.NODE for record in transcript.records):
        return events
    conversation = load(transcript)
    if conversation.errors:  # What is live is ambiguous, so any line may be a rewound one.
        return events
    wanted = {entry.line for event in events for entry in event.preceding_lines}
    known = chain(conversation.records, chain.from_iterable(earlier_history(conversation)))
    for record in records_with_secrets(transcript, transcript.records):
        masker.learn(RecordContent.of(transcript, record).full_text)
    texts = {
        line: masker.line(RecordContent.of(transcript, record).full_text, _EXCERPT_CHARACTERS)
        for record in known
        if (line := conversation.graph.first_line(record)) in wanted
    }
    return [
        replace(
            event,
            preceding_lines=[
                LeadUp(entry.line, entry.type, texts.get(entry.line))
                for entry in event.preceding_lines
            ],
        )
        for event in events
    ]
