"""A compaction as it is reported, with what only its records' bodies tell."""

from dataclasses import dataclass

from ..claude.transcript import Record, Transcript
from ..claude.transcript.parsing import as_text
from .clock import seconds
from .compaction_markers import Sign
from .compactions import Basis, Compaction, CompactionKind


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


def describe(source: Transcript, compactions: list[Compaction]) -> list[Event]:
    """For compactions in file order. The preceding lines get no text here."""
    times = _Times(source)
    return [_event(source, entry, times) for entry in compactions]


def _event(source: Transcript, entry: Compaction, times: "_Times") -> Event:
    sign, before, after = entry.sign, entry.before, entry.after
    legacy = source.body(entry.legacy) if entry.legacy else {}
    own = source.body(sign.record).get("timestamp")
    inferred = seconds(own) is None
    timestamp = times.near(entry.line) if inferred else own
    return Event(
        kind=entry.kind,
        counted=entry.counted,
        trigger=entry.trigger,
        session_id=sign.session,
        line_number=entry.line,
        last_reply_line=entry.last_reply and _last_fragment(source, entry.last_reply, sign),
        timestamp=timestamp,
        timestamp_inferred=inferred and timestamp is not None,
        turn_index=sign.turns,
        tokens_before=before,
        tokens_after=after,
        tokens_after_basis=entry.basis if after else None,
        delta=before - after if before and after else None,
        retention_pct=round(100 * after / before, 1) if before and after else None,
        messages_since_previous=entry.messages_since_previous,
        compaction_summary=as_text(legacy.get("summary")) or None,
        leaf_uuid=as_text(legacy.get("leafUuid")) or None,
        preceding_lines=[LeadUp(n, source.records[n - 1].type, None) for n in sign.lead_up],
    )


def _last_fragment(source: Transcript, reply: Record, sign: Sign) -> int:
    between = source.records[reply.line - 1 : sign.record.line]
    return max(record.line for record in between if record.response == reply.response)


class _Times:
    """The time of the last timestamped record before a line, else of the next. Lines ascend."""

    def __init__(self, source: Transcript) -> None:
        self._source, self._searched = source, 0
        self._found: str | None = None

    def near(self, line: int) -> str | None:
        records = self._source.records
        self._found = self._first(records[self._searched : line][::-1]) or self._found
        if self._found is None and not self._searched:
            self._found = self._first(records[line:])
        self._searched = line
        return self._found

    def _first(self, records: list[Record]) -> str | None:
        stamps = (self._source.body(record).get("timestamp") for record in records)
        return next((stamp for stamp in stamps if seconds(stamp) is not None), None)
