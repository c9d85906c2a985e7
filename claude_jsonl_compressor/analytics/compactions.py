"""Finding a file's compactions. One counts once, however many markers it left.

This reads the physical file, rewound lines and other sessions included, and refuses nothing.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from ..claude.transcript.boundary import Boundary, plausible_count
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record

_LEAD_UP_LINES = 5
_MICRO = "microcompact_boundary"
_MESSAGES = ("user", "assistant")  # With or without a uuid.

DEFAULT_THRESHOLD = 0.5  # Usage that falls below this share of the last reply's is a compaction.
_LONGEST_TITLE = 200  # A legacy summary of one line, and no longer than this, is a title.
_SUMMARY_DISTANCE = 50  # Lines from a boundary to its summary, at most.
_NO_BOUNDARY = Boundary.of({})

CompactionKind = Literal[
    "native", "in-session", "other-plugin", "offline", "micro", "legacy-summary", "inferred"
]
Basis = Literal["usage", "boundary", "estimate"]


class Marker(NamedTuple):
    """A record that suggests a compaction, with its session's counts up to there.

    It is a boundary, a summary, or a reply whose usage fell.
    """

    record: Record
    session: str
    turns: int
    messages: int
    replies: int
    lead_up: tuple[int, ...]


@dataclass(slots=True)
class Compaction:
    """One compaction. It is filled in as its markers are weighed."""

    marker: Marker
    kind: CompactionKind
    counted: bool = True
    stated: Boundary = _NO_BOUNDARY
    legacy: Record | None = None  # The `summary` record that goes with it.
    before: int | None = None
    after: int | None = None
    basis: Basis | None = None
    last_reply: Record | None = None
    messages_since_previous: int = 0

    @property
    def line(self) -> int:
        return self.marker.record.line

    @property
    def trigger(self) -> str | None:
        stated = self.stated.trigger[:40]
        return stated if stated and self.kind != "offline" else None


@dataclass(frozen=True, slots=True)
class CompactionLog:
    listed: list[Compaction]  # In file order, legacy titles included.
    measured: list[Record]  # Each reply that states its usage.

    @property
    def counted(self) -> list[Compaction]:
        return [entry for entry in self.listed if entry.counted]


def find_compactions(transcript: Transcript, threshold: float = DEFAULT_THRESHOLD) -> CompactionLog:
    listed: list[Compaction] = []
    scan = _MarkerScan(transcript, threshold, lambda gap: listed.extend(_resolved(transcript, gap)))
    listed.sort(key=lambda entry: entry.line)
    at_previous: dict[str, int] = {}
    for entry in listed:
        session, messages = entry.marker.session, entry.marker.messages
        entry.messages_since_previous = messages - at_previous.get(session, 0)
        if entry.counted:
            at_previous[session] = messages
    return CompactionLog(listed, scan.measured)


class _Gap(NamedTuple):
    """The markers between two replies that state their usage."""

    markers: list[Marker]
    before: Record | None
    after: Record | None  # None unless it follows on from the markers, with no rewind.
    replies: int  # The session's count of replies, up to `after`.
    messages: int
    fell: bool


@dataclass(slots=True)
class _SessionState:
    """Where one session of the file stands."""

    session: str
    turns: int = 0
    messages: int = 0
    replies: int = 0
    response: str = ""
    measured: Record | None = None
    # The uuids that descend from the last reply or marker.
    following: set[str | None] = field(default_factory=set)
    stale: frozenset[str] = frozenset()  # Preserved: their usage is from before the compaction.
    markers: list[Marker] = field(default_factory=list)
    recent: deque[int] = field(default_factory=lambda: deque(maxlen=_LEAD_UP_LINES))

    def mark(self, record: Record) -> None:
        counts = (self.turns, self.messages, self.replies)
        self.markers.append(Marker(record, self.session, *counts, tuple(self.recent)))


class _MarkerScan:
    """One walk over a file, which hands over each gap that has a marker.

    Afterwards, `measured` has each reply that states live usage.
    """

    def __init__(
        self, transcript: Transcript, threshold: float, on_gap: Callable[[_Gap], None]
    ) -> None:
        self.measured: list[Record] = []
        self._transcript, self._threshold, self._on_gap = transcript, threshold, on_gap
        self._states: dict[str, _SessionState] = {}
        self._run(transcript.records)
        for state in self._states.values():
            self._close(state, None)

    def _run(self, records: list[Record]) -> None:
        # A subagent's own file has nothing but sidechain records.
        has_main = any(r.type in _MESSAGES and not r.flags & Flag.SIDECHAIN for r in records)
        skipped = Flag.SIDECHAIN if has_main else 0
        state = self._state_of(next((r.session for r in records if r.session), ""))
        seen: set[str] = set()
        for record in records:
            kind, flags, uuid = record.type, record.flags, record.uuid
            if flags & skipped or uuid in seen:
                continue
            if uuid:
                seen.add(uuid)
            elif kind not in ("user", "assistant", "system", "summary"):
                continue
            if record.session != state.session and record.session:
                state = self._state_of(record.session)
            if record.copy_of in seen or (flags & Flag.BUILT and not flags & Flag.SUMMARY):
                state.following.add(uuid)  # A plugin wrote it again at a compaction.
                continue
            follows = record.parent in state.following or bool(flags & Flag.NO_PARENT_MEMBER)
            if kind == "assistant" and not flags & Flag.SYNTHETIC:
                self._reply(state, record, follows)
                continue
            if follows:
                state.following.add(uuid)
            if flags & Flag.BOUNDARY:
                self._boundary(state, record)
            elif flags & Flag.SUMMARY or kind == "summary" or record.subtype == _MICRO:
                state.mark(record)
                state.following.add(uuid)
            elif kind == "user" and not flags & Flag.META:
                state.messages += 1
                if flags & Flag.PERSON and not record.results:
                    state.turns += 1
                state.recent.append(record.line)

    def _state_of(self, session: str) -> _SessionState:
        return self._states.setdefault(session, _SessionState(session))

    def _boundary(self, state: _SessionState, record: Record) -> None:
        boundary = RecordContent.of(self._transcript, record).boundary
        state.mark(record)
        state.stale = frozenset([*(boundary.listed or ()), *(boundary.segment or ())[1:]]) - {""}
        state.following = {record.uuid, *state.stale}

    def _reply(self, state: _SessionState, record: Record, follows: bool) -> None:
        last = state.measured
        same_reply = last is not None and last.response == record.response
        if record.context > 0 and not same_reply and record.uuid not in state.stale:
            fell = follows and last is not None and record.context < last.context * self._threshold
            if fell:
                state.mark(record)
            if state.markers:
                self._close(state, record if follows else None, fell)
            state.measured, state.following = record, {record.uuid}
            self.measured.append(record)
        elif follows or same_reply:
            state.following.add(record.uuid)
        if record.response != state.response:
            state.response = record.response
            state.messages += 1
            if record.uuid not in state.stale:
                state.replies += 1
        state.recent.append(record.line)

    def _close(self, state: _SessionState, after: Record | None, fell: bool = False) -> None:
        if state.markers:
            counts = (state.replies, state.messages)
            self._on_gap(_Gap(state.markers, state.measured, after, *counts, fell))
            state.markers = []


def _resolved(transcript: Transcript, gap: _Gap) -> list[Compaction]:
    """Turn a gap's markers into compactions. Those with no reply between them may be of one."""
    markers = gap.markers[:-1] if gap.fell else gap.markers
    found: list[Compaction] = []
    for replies, group in groupby(markers, key=lambda marker: marker.replies):
        # One reply without usage is a blip. Past more, as after a trim, the next figure is late.
        near = replies == markers[-1].replies and gap.replies - replies <= 1
        own = gap if near else gap._replace(after=None, fell=False)
        merged = _merged([_of_marker(marker, transcript) for marker in group], own)
        merged.sort(key=lambda entry: entry.line)
        _measure([entry for entry in merged if entry.counted], own)
        found += merged
    if gap.fell and not (any(entry.counted for entry in found)):
        found.append(Compaction(gap.markers[-1], "inferred"))
        _measure(found[-1:], gap)
    return found


def _merged(marked: list[Compaction], gap: _Gap) -> list[Compaction]:
    """Drop the summaries that belong to a boundary, and decide whether a legacy one counts."""
    legacy = [entry for entry in marked if entry.kind == "legacy-summary"]
    whole = [entry for entry in marked if entry.marker.record.flags & Flag.BOUNDARY]
    micro = [entry for entry in marked if entry.kind == "micro"]
    summaries = [entry for entry in marked if entry.kind == "inferred"]
    if not legacy:
        return micro + (whole or summaries)
    chosen = next((entry for entry in reversed(legacy) if entry.counted), legacy[-1])
    amid_work = chosen.marker.messages > 0
    if whole and (chosen.counted or amid_work):
        whole[-1].legacy = chosen.legacy
        legacy.remove(chosen)
    elif not whole:
        # With no usage to judge by, a summary in the midst of a conversation is believed.
        unmeasured = amid_work and gap.before is None and gap.after is None
        goes_on = gap.messages > chosen.marker.messages
        chosen.counted |= bool(summaries) or (gap.fell and not micro) or (unmeasured and goes_on)
    return micro + whole + legacy


def _of_marker(marker: Marker, transcript: Transcript) -> Compaction:
    record, content = marker.record, RecordContent.of(transcript, marker.record)
    if record.type == "summary":
        text = content.legacy_summary.strip()
        is_title = len(text) <= _LONGEST_TITLE and "\n" not in text
        return Compaction(marker, "legacy-summary", not is_title, legacy=record)
    stated = content.boundary
    if record.subtype == _MICRO:
        return Compaction(marker, "micro", stated=stated)
    if not record.flags & Flag.BOUNDARY:
        return Compaction(marker, "inferred")
    if stated.is_our_compression:
        return Compaction(marker, "offline", stated=stated)
    return Compaction(
        marker,
        _maker(transcript.records[record.line : record.line + _SUMMARY_DISTANCE]),
        stated=stated,
    )


def _maker(following: list[Record]) -> CompactionKind:
    """Tell who compacted from the records after a boundary, which is always the client's."""
    kind: CompactionKind = "native"
    for record in takewhile(lambda record: not record.flags & Flag.BOUNDARY, following):
        if record.flags & Flag.SUMMARY:
            return "in-session" if record.flags & Flag.OURS else "native"
        if record.flags & Flag.BUILT or record.copy_of:
            kind = "other-plugin"
    return kind


def _measure(run: list[Compaction], gap: _Gap) -> None:
    """Fill in the tokens. Of compactions in a row, only the first and the last touch a reply."""
    before = gap.before.context if gap.before else None
    for entry, following in zip(run, [*run[1:], None], strict=False):
        entry.last_reply = gap.before
        entry.before = entry.stated.tokens_before or before
        if entry.kind == "offline":  # Both sides are estimates, so that they compare.
            entry.after, entry.basis = entry.stated.tokens_after, "estimate"
        elif gap.after and not following:
            entry.after, entry.basis = gap.after.context, "usage"
        else:
            entry.after, entry.basis = _stated_outcome(entry, following), "boundary"
        before = entry.after


def _stated_outcome(entry: Compaction, following: Compaction | None) -> int | None:
    if entry.before and (saved := entry.stated.tokens_saved):
        return plausible_count(entry.before - saved)
    return entry.stated.tokens_after or (following.stated.tokens_before if following else None)
