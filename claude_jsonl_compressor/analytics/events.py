"""From signs to events. One compaction is one event, however many signs it left."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from ..transcript import Flag, Record
from ..transcript.indexing import LINEAGE_KEY
from ..transcript.parsing import Json, as_object, as_text
from .clock import seconds
from .signs import MICRO, Gap, Sign, Source, Walk

DEFAULT_THRESHOLD = 0.5
_LONGEST_TITLE = 200

Kind = Literal["native", "offline", "micro", "legacy-summary", "inferred"]
Basis = Literal["usage", "boundary", "estimate"]


@dataclass(frozen=True, slots=True)
class LeadUp:
    line: int
    type: str
    text: str | None
    """The start of the record; null unless it is known to have been live."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    kind: Kind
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


@dataclass(slots=True)
class _Draft:
    sign: Sign
    body: Json
    kind: Kind
    counted: bool = True
    legacy: Json | None = None
    before: int | None = None
    after: int | None = None
    basis: Basis | None = None
    last_reply: Record | None = None

    @property
    def metadata(self) -> Json:
        return as_object(self.body.get("compactMetadata") or self.body.get("microcompactMetadata"))


@dataclass(frozen=True, slots=True)
class History:
    events: list[Event]  # In file order, with no text in their preceding lines.
    measured: list[Record]  # Each reply that states its usage.

    @property
    def compactions(self) -> list[Event]:
        return [event for event in self.events if event.counted]


def find_history(source: Source, threshold: float = DEFAULT_THRESHOLD) -> History:
    walk = Walk(source, threshold)
    drafts = [draft for gap in walk.gaps for draft in _drafts(source, gap)]
    drafts.sort(key=lambda draft: draft.sign.record.line)
    times, events = _Times(source), []
    messages_at_previous: dict[str, int] = {}
    for draft in drafts:
        sign = draft.sign
        since = sign.messages - messages_at_previous.get(sign.session, 0)
        events.append(_event(source, draft, times, since))
        if draft.counted:
            messages_at_previous[sign.session] = sign.messages
    return History(events, walk.measured)


def identity(source: Source, event: Event) -> str:
    """The same for each copy of an event, in whichever file."""
    body = source.body(source.records[event.line_number - 1])
    uuid = as_text(as_object(body.get("forkedFrom")).get("messageUuid") or body.get("uuid"))
    marks = (event.leaf_uuid or event.session_id, event.compaction_summary or event.line_number)
    return hashlib.sha256(ascii(uuid or marks).encode()).hexdigest()[:24]


def _drafts(source: Source, gap: Gap) -> Iterator[_Draft]:
    """Signs with no reply between them may be of one compaction."""
    markers = gap.signs[:-1] if gap.fell else gap.signs
    explained = False
    for replies, group in groupby(markers, key=lambda sign: sign.replies):
        # One reply without usage is a blip. Past more, as after a trim, the next figure is late.
        near = replies == markers[-1].replies and gap.replies - replies <= 1
        own = gap if near else replace(gap, after=None, fell=False)
        drafts = _merged(source, list(group), own)
        counted = [draft for draft in drafts if draft.counted]
        _measure(counted, own)
        explained |= bool(counted)
        yield from drafts
    if gap.fell and not explained:
        draft = _Draft(gap.signs[-1], source.body(gap.signs[-1].record), "inferred")
        _measure([draft], gap)
        yield draft


def _merged(source: Source, signs: list[Sign], gap: Gap) -> list[_Draft]:
    drafts = [_draft(sign, source.body(sign.record)) for sign in signs]
    legacy = [draft for draft in drafts if draft.kind == "legacy-summary"]
    whole = [draft for draft in drafts if draft.kind in ("native", "offline")]
    micro = [draft for draft in drafts if draft.kind == "micro"]
    summaries = [draft for draft in drafts if draft.kind == "inferred"]
    if not legacy:
        return _in_order(micro + (whole or summaries))
    chosen = next((draft for draft in reversed(legacy) if draft.counted), legacy[-1])
    amid_work = chosen.sign.messages > 0
    if whole and (chosen.counted or amid_work):
        whole[-1].legacy = chosen.body
        legacy.remove(chosen)
    elif not whole:
        # With no usage to judge by, a summary in the midst of a conversation is believed.
        unmeasured = amid_work and gap.before is None and gap.after is None
        goes_on = gap.messages > chosen.sign.messages
        chosen.counted |= bool(summaries) or (gap.fell and not micro) or (unmeasured and goes_on)
    return _in_order(micro + whole + legacy)


def _in_order(drafts: list[_Draft]) -> list[_Draft]:
    return sorted(drafts, key=lambda draft: draft.sign.record.line)


def _draft(sign: Sign, body: Json) -> _Draft:
    record = sign.record
    if record.type == "summary":
        text = as_text(body.get("summary")).strip()
        is_title = len(text) <= _LONGEST_TITLE and "\n" not in text
        return _Draft(sign, body, "legacy-summary", not is_title, body)
    if record.subtype == MICRO:
        return _Draft(sign, body, "micro")
    if not record.flags & Flag.BOUNDARY:
        return _Draft(sign, body, "inferred")
    ours = as_object(as_object(body.get("compactMetadata")).get(LINEAGE_KEY))
    return _Draft(sign, body, "offline" if ours and ours.get("operation") != "trim" else "native")


def _count(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None


def _measure(drafts: list[_Draft], gap: Gap) -> None:
    """Of compactions in quick succession, only the first and the last touch a reply."""
    before = gap.before.context if gap.before else None
    for index, draft in enumerate(drafts):
        metadata, later = draft.metadata, drafts[index + 1 : index + 2]
        draft.last_reply = gap.before
        draft.before = _count(metadata.get("preTokens")) or before
        stated = _count(metadata.get("postTokens"))
        if draft.before and (saved := _count(metadata.get("tokensSaved"))):
            stated = stated or _count(draft.before - saved)
        if draft.kind == "offline":  # Both sides are estimates, so that they compare.
            draft.after, draft.basis = stated, "estimate"
        elif gap.after and not later:
            draft.after, draft.basis = gap.after.context, "usage"
        else:
            next_stated = _count(later[0].metadata.get("preTokens")) if later else None
            draft.after, draft.basis = stated or next_stated, "boundary"
        before = draft.after


def _event(source: Source, draft: _Draft, times: "_Times", since: int) -> Event:
    sign, before, after, legacy = draft.sign, draft.before, draft.after, draft.legacy or {}
    own = draft.body.get("timestamp")
    inferred = seconds(own) is None
    timestamp = times.near(sign.record.line) if inferred else own
    trigger = as_text(draft.metadata.get("trigger"))[:40]
    return Event(
        kind=draft.kind,
        counted=draft.counted,
        trigger=trigger if trigger and draft.kind != "offline" else None,
        session_id=sign.session,
        line_number=sign.record.line,
        last_reply_line=draft.last_reply and _last_fragment(source, draft.last_reply, sign),
        timestamp=timestamp,
        timestamp_inferred=inferred and timestamp is not None,
        turn_index=sign.turns,
        tokens_before=before,
        tokens_after=after,
        tokens_after_basis=draft.basis if after else None,
        delta=before - after if before and after else None,
        retention_pct=round(100 * after / before, 1) if before and after else None,
        messages_since_previous=since,
        compaction_summary=as_text(legacy.get("summary")) or None,
        leaf_uuid=as_text(legacy.get("leafUuid")) or None,
        preceding_lines=[LeadUp(n, source.records[n - 1].type, None) for n in sign.lead_up],
    )


def _last_fragment(source: Source, reply: Record, sign: Sign) -> int:
    between = source.records[reply.line - 1 : sign.record.line]
    return max(record.line for record in between if record.response == reply.response)


class _Times:
    """The time of the last timestamped record before a line, else of the next. Lines ascend."""

    def __init__(self, source: Source) -> None:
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
