"""Finding a file's compactions. One counts once, however many markers it left.

This reads the physical file, rewound lines and other sessions included, and refuses nothing.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.boundary import Boundary, plausible_count
from ..claude.transcript.parsing import as_text

LEAD_UP_LINES = 5
MICRO = "microcompact_boundary"
_MESSAGES = ("user", "assistant")  # With or without a uuid.

DEFAULT_THRESHOLD = 0.5
_LONGEST_TITLE = 200
_NEAR = 50  # Lines from a boundary to its summary, at most.
_SILENT = Boundary.of({})

CompactionKind = Literal[
    "native", "in-session", "other-plugin", "offline", "micro", "legacy-summary", "inferred"
]
Basis = Literal["usage", "boundary", "estimate"]


class Sign(NamedTuple):
    """A marker, or a reply whose usage fell, with its session's counts up to there."""

    record: Record
    session: str
    turns: int
    messages: int
    replies: int
    lead_up: tuple[int, ...]


class Gap(NamedTuple):
    """The signs between two replies that state their usage."""

    signs: list[Sign]
    before: Record | None
    after: Record | None  # None unless it follows on from the signs, with no rewind.
    replies: int  # The session's count of replies, up to `after`.
    messages: int
    fell: bool


@dataclass(slots=True)
class _Thread:
    """Where one session of the file stands."""

    session: str
    turns: int = 0
    messages: int = 0
    replies: int = 0
    response: str = ""
    measured: Record | None = None
    following: set[str | None] = field(default_factory=set)  # Descends from the last reply or sign.
    stale: frozenset[str] = frozenset()  # Preserved: their usage is from before the compaction.
    signs: list[Sign] = field(default_factory=list)
    recent: deque[int] = field(default_factory=lambda: deque(maxlen=LEAD_UP_LINES))

    def sign(self, record: Record) -> None:
        counts = (self.turns, self.messages, self.replies)
        self.signs.append(Sign(record, self.session, *counts, tuple(self.recent)))


class Walk:
    """Hands over each gap that has a sign. `measured` has each reply that states live usage."""

    def __init__(self, source: Transcript, threshold: float, on_gap: Callable[[Gap], None]) -> None:
        self.measured: list[Record] = []
        self._source, self._threshold, self._on_gap = source, threshold, on_gap
        self._threads: dict[str, _Thread] = {}
        self._run(source.records)
        for thread in self._threads.values():
            self._close(thread, None)

    def _run(self, records: list[Record]) -> None:
        # A subagent's own file has nothing but sidechain records.
        has_main = any(r.type in _MESSAGES and not r.flags & Flag.SIDECHAIN for r in records)
        skipped = Flag.SIDECHAIN if has_main else 0
        thread = self._thread(next((r.session for r in records if r.session), ""))
        seen: set[str] = set()
        boundary, summary, unlinked = Flag.BOUNDARY, Flag.SUMMARY, Flag.NO_PARENT_MEMBER
        built = Flag.BUILT
        for record in records:
            kind, flags, uuid = record.type, record.flags, record.uuid
            if flags & skipped or uuid in seen:
                continue
            if uuid:
                seen.add(uuid)
            elif kind not in ("user", "assistant", "system", "summary"):
                continue
            if record.session != thread.session and record.session:
                thread = self._thread(record.session)
            if record.copy_of in seen or (flags & built and not flags & summary):
                thread.following.add(uuid)  # A plugin wrote it again at a compaction.
                continue
            follows = record.parent in thread.following or flags & unlinked != 0
            if kind == "assistant" and not flags & Flag.SYNTHETIC:
                self._reply(thread, record, follows)
                continue
            if follows:
                thread.following.add(uuid)
            if flags & boundary:
                self._boundary(thread, record)
            elif flags & summary or kind == "summary" or record.subtype == MICRO:
                thread.sign(record)
                thread.following.add(uuid)
            elif kind == "user" and not flags & Flag.META:
                thread.messages += 1
                if flags & Flag.PERSON and not record.results:
                    thread.turns += 1
                thread.recent.append(record.line)

    def _thread(self, session: str) -> _Thread:
        return self._threads.setdefault(session, _Thread(session))

    def _boundary(self, thread: _Thread, record: Record) -> None:
        boundary = Boundary.of(self._source.body(record))
        thread.sign(record)
        thread.stale = frozenset([*(boundary.listed or ()), *(boundary.segment or ())[1:]]) - {""}
        thread.following = {record.uuid, *thread.stale}

    def _reply(self, thread: _Thread, record: Record, follows: bool) -> None:
        last = thread.measured
        same_reply = last is not None and last.response == record.response
        if record.context > 0 and not same_reply and record.uuid not in thread.stale:
            fell = follows and last is not None and record.context < last.context * self._threshold
            if fell:
                thread.sign(record)
            if thread.signs:
                self._close(thread, record if follows else None, fell)
            thread.measured, thread.following = record, {record.uuid}
            self.measured.append(record)
        elif follows or same_reply:
            thread.following.add(record.uuid)
        if record.response != thread.response:
            thread.response = record.response
            thread.messages += 1
            thread.replies += record.uuid not in thread.stale
        thread.recent.append(record.line)

    def _close(self, thread: _Thread, after: Record | None, fell: bool = False) -> None:
        if thread.signs:
            counts = (thread.replies, thread.messages)
            self._on_gap(Gap(thread.signs, thread.measured, after, *counts, fell))
            thread.signs = []


@dataclass(slots=True)
class Compaction:
    """Filled in as its signs are weighed. Light, since an odd file can have thousands."""

    sign: Sign
    kind: CompactionKind
    counted: bool = True
    stated: Boundary = _SILENT
    legacy: Record | None = None  # The `summary` record that goes with it.
    before: int | None = None
    after: int | None = None
    basis: Basis | None = None
    last_reply: Record | None = None
    messages_since_previous: int = 0

    @property
    def line(self) -> int:
        return self.sign.record.line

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


def find_compactions(source: Transcript, threshold: float = DEFAULT_THRESHOLD) -> CompactionLog:
    listed: list[Compaction] = []
    walk = Walk(source, threshold, lambda gap: listed.extend(_resolved(source, gap)))
    listed.sort(key=lambda entry: entry.line)
    at_previous: dict[str, int] = {}
    for entry in listed:
        session, messages = entry.sign.session, entry.sign.messages
        entry.messages_since_previous = messages - at_previous.get(session, 0)
        if entry.counted:
            at_previous[session] = messages
    return CompactionLog(listed, walk.measured)


def _resolved(source: Transcript, gap: Gap) -> list[Compaction]:
    """Signs with no reply between them may be of one compaction."""
    markers = gap.signs[:-1] if gap.fell else gap.signs
    found: list[Compaction] = []
    for replies, group in groupby(markers, key=lambda sign: sign.replies):
        # One reply without usage is a blip. Past more, as after a trim, the next figure is late.
        near = replies == markers[-1].replies and gap.replies - replies <= 1
        own = gap if near else gap._replace(after=None, fell=False)
        merged = _merged([_of_marker(sign, source) for sign in group], own)
        merged.sort(key=lambda entry: entry.line)
        _measure([entry for entry in merged if entry.counted], own)
        found += merged
    if gap.fell and not (found and any(entry.counted for entry in found)):
        found.append(Compaction(gap.signs[-1], "inferred"))
        _measure(found[-1:], gap)
    return found


def _merged(marked: list[Compaction], gap: Gap) -> list[Compaction]:
    legacy = [entry for entry in marked if entry.kind == "legacy-summary"]
    whole = [entry for entry in marked if entry.sign.record.flags & Flag.BOUNDARY]
    micro = [entry for entry in marked if entry.kind == "micro"]
    summaries = [entry for entry in marked if entry.kind == "inferred"]
    if not legacy:
        return micro + (whole or summaries)
    chosen = next((entry for entry in reversed(legacy) if entry.counted), legacy[-1])
    amid_work = chosen.sign.messages > 0
    if whole and (chosen.counted or amid_work):
        whole[-1].legacy = chosen.legacy
        legacy.remove(chosen)
    elif not whole:
        # With no usage to judge by, a summary in the midst of a conversation is believed.
        unmeasured = amid_work and gap.before is None and gap.after is None
        goes_on = gap.messages > chosen.sign.messages
        chosen.counted |= bool(summaries) or (gap.fell and not micro) or (unmeasured and goes_on)
    return micro + whole + legacy


def _of_marker(sign: Sign, source: Transcript) -> Compaction:
    record, body = sign.record, source.body(sign.record)
    if record.type == "summary":
        text = as_text(body.get("summary")).strip()
        is_title = len(text) <= _LONGEST_TITLE and "\n" not in text
        return Compaction(sign, "legacy-summary", not is_title, legacy=record)
    stated = Boundary.of(body)
    if record.subtype == MICRO:
        return Compaction(sign, "micro", stated=stated)
    if not record.flags & Flag.BOUNDARY:
        return Compaction(sign, "inferred")
    if stated.ours and stated.ours.get("operation") != "trim":
        return Compaction(sign, "offline", stated=stated)
    return Compaction(
        sign, _maker(source.records[record.line : record.line + _NEAR]), stated=stated
    )


def _maker(following: list[Record]) -> CompactionKind:
    """The client writes the boundary for a plugin too, so only the rows after it tell."""
    kind: CompactionKind = "native"
    for record in takewhile(lambda record: not record.flags & Flag.BOUNDARY, following):
        if record.flags & Flag.SUMMARY:
            return "in-session" if record.flags & Flag.OURS else "native"
        if record.flags & Flag.BUILT or record.copy_of:
            kind = "other-plugin"
    return kind


def _measure(run: list[Compaction], gap: Gap) -> None:
    """Of compactions in quick succession, only the first and the last touch a reply."""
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
