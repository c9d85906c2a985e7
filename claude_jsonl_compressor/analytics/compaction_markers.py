"""One walk over a file's records that collects every sign of a compaction, between its replies."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.boundary import Boundary

LEAD_UP_LINES = 5
MICRO = "microcompact_boundary"
_MESSAGES = ("user", "assistant")  # With or without a uuid.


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
