"""The page's chart of context over time.

Lines are SVG, stretched to any width. Text is HTML, so that it stays legible.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..claude.topology import Conversation
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.record import Record
from ..claude.transcript.times import epoch_seconds
from .analysis import Analysis
from .compactions import Compaction, CompactionLog
from .formatting import day_and_minute, event_name, minute, short
from .markup import Html, css_percent, tag

_MOST_POINTS = 600
_LONGEST_PAUSE = 300  # Seconds that any longer pause takes up, so that a night is not the chart.

_SIZE = 1000  # Of the SVG's own square of coordinates.
_HEADROOM = 1.03
_LABELLED_EVENTS = 12
_LABEL_ROOM = 0.035  # The share of the width that a compaction's number takes.
_MOST_MARKS = 200
# The limit is drawn once the session has come this close; else it would flatten the curve.
_LIMIT_IN_VIEW = 0.5


class Point(NamedTuple):
    line: int
    tokens: int
    time: float | None
    position: float  # From 0 to 1.


@dataclass(frozen=True, slots=True)
class Timeline:
    points: list[Point]  # In file order.
    estimated: bool  # Too few replies state their usage, so the live messages are added up.


def build_timeline(conversation: Conversation, compactions: CompactionLog) -> Timeline:
    series = [(reply, reply.context) for reply in compactions.measured]
    if estimated := len(series) < 2:
        live = sorted(record for record in conversation.records if record.is_message)
        sent = sorted(conversation.records)
        totals = dict(zip((r.line for r in sent), accumulate(r.tokens for r in sent), strict=True))
        series = [(record, totals[record.line]) for record in live]
    kept = _thinned(series)
    transcript = conversation.transcript
    times = [epoch_seconds(RecordContent.of(transcript, series[index][0]).time) for index in kept]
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
    """Return the indexes of the ends, and of each bucket's peak and trough."""
    if len(series) <= _MOST_POINTS:
        return list(range(len(series)))
    width = -(-2 * len(series) // _MOST_POINTS)
    kept = {0, len(series) - 1}
    for start in range(0, len(series), width):
        bucket = range(start, min(start + width, len(series)))
        kept |= {pick(bucket, key=lambda index: series[index][1]) for pick in (min, max)}
    return sorted(kept)


@dataclass(frozen=True, slots=True)
class _Axes:
    points: list[Point]
    top: int

    def x_of_line(self, line: int) -> float:
        at = bisect_left(self.points, line, key=lambda point: point.line)
        return self.points[min(at, len(self.points) - 1)].position

    def up(self, tokens: int) -> str:
        return f"bottom:{css_percent(tokens / self.top)}"


def chart(analysis: Analysis, timeline: Timeline) -> Html:
    points, limit = timeline.points, analysis.gauge.auto_compact_at
    peak = max(point.tokens for point in points)
    shows_limit = peak >= limit * _LIMIT_IN_VIEW
    reach = int((max(peak, limit) if shows_limit else peak) * _HEADROOM) + 1
    step = _step(reach)
    axes = _Axes(points, -(-reach // step) * step)
    layers = [
        tag("div.grid", tag("span", short(level)), style=axes.up(level))
        for level in range(0, axes.top + 1, step)
    ]
    keys = [_key("curve", "Estimated messages" if timeline.estimated else "Context in use")]
    if first_kept := analysis.savings.compress_keeps_from_line:
        layers.append(tag("div.kept", style=f"left:{css_percent(axes.x_of_line(first_kept))}"))
        keys.append(_key("kept", "Compress keeps this word for word"))
    layers.append(_curve(axes))
    if shows_limit:
        layers.append(tag("div.limit", style=axes.up(limit)))
        keys.append(_key("limit", f"{analysis.gauge.limit_name.capitalize()}, near {short(limit)}"))
    if events := analysis.compactions.counted:
        layers += _marks(events, axes)
        keys.append(_key("mark", "Compaction"))
    summary = f"Context over time, peaking at {short(peak)} tokens; compactions: {len(events)}."
    plot = tag("div.plot", *layers, *_probes(axes), role="img", aria_label=summary)
    return tag("figure", plot, _time_axis(points), tag("figcaption.keys", *keys))


def _step(reach: int) -> int:
    steps = (digit * 10**power for power in range(1, 30) for digit in (1, 2, 5))
    return int(next(step for step in steps if step * 6 >= reach))


def _key(name: str, text: str) -> Html:
    return tag("span", tag(f"i.key-{name}"), text)


def _curve(axes: _Axes) -> Html:
    corners = []
    for earlier, point in pairwise([axes.points[0], *axes.points]):
        # A fall happens at once; a slope would read as a gradual loss.
        falls = point.tokens < earlier.tokens * 0.8
        levels = [earlier.tokens, point.tokens] if falls else [point.tokens]
        x = point.position * _SIZE
        corners += [f"{x:.1f},{_SIZE * (1 - level / axes.top):.1f}" for level in levels]
    line = " ".join(corners)
    return tag(
        "svg",
        tag("polygon", points=f"0,{_SIZE} {line} {_SIZE},{_SIZE}"),
        tag("polyline", points=line),
        viewBox=f"0 0 {_SIZE} {_SIZE}",
        preserveAspectRatio="none",
    )


def _marks(events: list[Compaction], axes: _Axes) -> list[Html]:
    """Mark each compaction, with its number in the table where there is room."""
    marks, last_label = [], -1.0
    for number, event in list(enumerate(events, 1))[-_MOST_MARKS:]:
        x, labels = axes.x_of_line(event.line), []
        if len(events) <= _LABELLED_EVENTS and x - last_label >= _LABEL_ROOM:
            change = f"{short(event.before)} → {short(event.after)}"
            labels, last_label = [tag("b", str(number), title=f"{event_name(event)}: {change}")], x
        marks.append(tag("div.mark", *labels, style=f"left:{css_percent(x)}"))
    return marks


def _probes(axes: _Axes) -> list[Html]:
    """Make a column for each point, which shows its figures under the pointer."""
    ends = [*(point.position for point in axes.points[1:]), 1.0]
    return [
        tag(
            "div.probe.flip" if point.position > 0.6 else "div.probe",
            tag("i", style=axes.up(point.tokens)),
            tag("p", tag("b", f"{point.tokens:,}"), f"line {point.line:,}\n{minute(point.time)}"),
            style=f"left:{css_percent(point.position)};width:{css_percent(end - point.position)}",
        )
        for point, end in zip(axes.points, ends, strict=True)
    ]


def _time_axis(points: list[Point]) -> Html:
    labels = []
    for quarter in range(5):
        point = min(points, key=lambda p: abs(p.position - quarter / 4))
        labels.append(
            tag("span", day_and_minute(point.time) if point.time else f"line {point.line}")
        )
    return tag("div.times", *labels)
