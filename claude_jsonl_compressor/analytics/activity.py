"""When a session was being worked in, from the times of its messages."""

from typing import NamedTuple

from .clock import seconds

IDLE_SECONDS = 30 * 60
# Spans end on this grid of the clock, so that a copy of part of a session has the same spans.
_SPAN_SECONDS = 10 * 60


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
        self._first = self._last = ""

    def note(self, timestamp: object, uuid: str) -> None:
        if (time := seconds(timestamp)) is None:
            return
        if self._end <= time < self._limit:
            self._end, self._last = time, uuid
        elif not self._end - IDLE_SECONDS <= time < self._end:  # Else a little out of order.
            self.close()
            self._start = self._end if 0 <= time - self._end <= IDLE_SECONDS else time
            self._end, self._first, self._last = time, uuid, uuid
            self._limit = (time // _SPAN_SECONDS + 1) * _SPAN_SECONDS

    def close(self) -> None:
        if self._limit:
            self.spans.append(Span(self._start, self._end, self._first, self._last))
