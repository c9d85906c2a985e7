"""Figures, times and names as the terminal and the page both show them."""

from datetime import UTC, datetime

from ..text import counted
from .compactions import Compaction
from .events import Event
from .gauge import Gauge

REPEAT_REASONS = {"same-result": "same result", "same-read": "read again", "same-text": "same text"}


def short(tokens: int | None) -> str:
    """Write a number in three digits at most: 940, 9.4k, 94k, 1.2M."""
    if tokens is None:
        return "-"
    for unit, suffix in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if abs(tokens) >= unit * 0.9995:
            value = tokens / unit
            decimals = 1 if abs(value) < 9.95 else 0
            return f"{value:.{decimals}f}".removesuffix(".0") + suffix
    return str(tokens)


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def kind_name(kind: str) -> str:
    return "earlier summary" if kind == "summary" else kind.replace("-", " ")


def tool_name(tool: str) -> str:
    """An MCP tool's own name tells more than the server's name before it."""
    return tool.rpartition("__")[2] or tool if tool.startswith("mcp__") else tool


def event_name(event: Event | Compaction) -> str:
    return f"{event.kind} {event.trigger}" if event.trigger else event.kind


def turns_left(gauge: Gauge) -> str:
    if gauge.turns_left is None:
        return "unknown"
    if gauge.turns_left > 999:
        return "over 999 turns"
    return f"about {counted(gauge.turns_left, 'turn')}" if gauge.turns_left else "under one turn"


def minute(time: float | None) -> str:
    return "-" if time is None else datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M")


def day_and_minute(time: float) -> str:
    moment = datetime.fromtimestamp(time, UTC)
    return f"{moment.day} {moment:%b %H:%M}"
