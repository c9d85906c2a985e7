"""When a session was being worked in, from the times of its messages."""

from typing import NamedTuple

from .clock import seconds

IDLE_SECONDS = 30 * 60
# Spans end on this grid of the clock, so that a copy of part of a session has the same spans.
_SPAN_SECONDS = 10 * 60
_UP_TO_TENS_OF_MINUTES = len("2026-01-31T23:5")


class Span(NamedTuple):
    """A stretch of work, with the uuids of its first and last messages."""

    start: float
    end: float
    first: str
    last: str


class Activity:
    """Collects spans. The time between two messages is active unless it is a long pause."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self._start = self._end = self._limit = 0.0
        self._first = self._last = self._stamp = ""
        self._same_span: tuple[str, ...] = ()  # How a time within the present span begins.

    def note(self, stamp: object, uuid: str) -> None:
        if type(stamp) is not str:
            return
        if stamp.startswith(self._same_span) and stamp >= self._stamp:  # Most need no parsing.
            self._stamp, self._last = stamp, uuid
            return
        self._end = seconds(self._stamp) or self._end
        time = seconds(stamp)
        if time is None or self._end - IDLE_SECONDS <= time < self._end:  # A little out of order.
            return
        if not self._end <= time < self._limit:
            self.close()
            self._start = self._end if 0 <= time - self._end <= IDLE_SECONDS else time
            self._first, self._limit = uuid, (time // _SPAN_SECONDS + 1) * _SPAN_SECONDS
        self._end, self._stamp, self._last = time, stamp, uuid
        self._same_span = (stamp[:_UP_TO_TENS_OF_MINUTES],) if stamp.endswith("Z") else ()

    def close(self) -> None:
        if self._limit:
            end = seconds(self._stamp) or self._end
            self.spans.append(Span(self._start, end, self._first, self._last))
