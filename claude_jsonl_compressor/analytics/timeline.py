"""Context over time, thinned to what a chart can show."""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ..claude.topology import Conversation
from ..claude.transcript import Record
from .clock import seconds
from .compactions import History

_MOST_POINTS = 600
_LONGEST_PAUSE = 300  # Seconds that any longer pause takes up, so that a night is not the chart.


class Point(NamedTuple):
    line: int
    tokens: int
    time: float | None
    position: float  # From 0 to 1.


@dataclass(frozen=True, slots=True)
class Timeline:
    points: list[Point]  # In file order.
    estimated: bool  # Too few replies state their usage, so the live messages are added up.


def build_timeline(conversation: Conversation, history: History) -> Timeline:
    series = [(reply, reply.context) for reply in history.measured]
    if estimated := len(series) < 2:
        live = sorted(record for record in conversation.records if record.is_message)
        sent = sorted(conversation.records)
        totals = dict(zip((r.line for r in sent), accumulate(r.tokens for r in sent), strict=True))
        series = [(record, totals[record.line]) for record in live]
    kept = _thinned(series)
    body = conversation.transcript.body
    times = [seconds(body(series[index][0]).get("timestamp")) for index in kept]
    steps = [0.0]
    for at in range(1, len(kept)):
        earlier, later, skipped = times[at - 1], times[at], kept[at] - kept[at - 1]
        passed = 0 if earlier is None or later is None else later - earlier
        steps.append(min(max(passed, skipped), _LONGEST_PAUSE * skipped))
    total = sum(steps) or 1
    points = [
        Point(series[index][0].line, series[index][1], time, reached / total)
        for index, time, reached in zip(kept, times, accumulate(steps), strict=False)
    ]
    return Timeline(points, estimated)


def _thinned(series: list[tuple[Record, int]]) -> list[int]:
    """Indexes of the ends, and of each bucket's peak and trough."""
    if len(series) <= _MOST_POINTS:
        return list(range(len(series)))
    width = -(-2 * len(series) // _MOST_POINTS)
    kept = {0, len(series) - 1}
    for start in range(0, len(series), width):
        bucket = range(start, min(start + width, len(series)))
        kept |= {pick(bucket, key=lambda index: series[index][1]) for pick in (min, max)}
    return sorted(kept)
