"""How large the window is, how full, and how many turns are left before the client compacts."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..claude.store.settings import Settings
from ..claude.topology import Conversation
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.tokens import LARGE_WINDOW, SMALL_WINDOW
from ..findings import Finding, FindingKind
from ..text import one_line
from .compactions import CompactionLog

WARNING_DISTANCE = 20_000
_TURNS_AVERAGED = 10

NEAR_AUTO_COMPACTION = FindingKind(
    "near-auto-compaction", "warning", "The session is within 20k tokens of auto-compaction."
)
NEARLY_FULL = FindingKind(
    "window-nearly-full",
    "warning",
    "The session is within 20k tokens of a full window, and auto-compaction is off.",
)

_REPLY_RESERVE = 20_000  # Tokens that the client leaves free for the reply.
_COMPACTION_RESERVE = 13_000  # It compacts this much earlier still.
_LEAST_SETTING = 100_000  # The smallest window that the client's settings can give.
_PLAUSIBLE = 0.7  # An auto-compaction below this share of the window was under another one.
_WINDOW_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
_PERCENT_VARIABLE = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
_NUMBER = re.compile(r"(\d{1,12}(?:\.\d+)?(?:e\d)?)([km]?)")
_UNITS = {"": 1, "k": 10**3, "m": 10**6}


@dataclass(frozen=True, slots=True)
class Gauge:
    tokens: int
    basis: Literal["usage", "estimate"]
    """`usage`: the last reply's figure, plus an estimate for what followed.
    `estimate`: the messages alone, since no live reply states its usage."""
    window: int
    window_inferred: bool
    auto_compact_at: int
    tokens_left: int
    tokens_per_turn: int | None
    turns_left: int | None
    model: str | None = None
    auto_compact: bool = True
    """If false, `auto_compact_at` is where the window is too full for another request."""
    settings: list[str] = field(default_factory=list)
    """The client's settings and variables that moved `window` or `auto_compact_at`."""

    @property
    def risk(self) -> float:
        return round(min(1.0, self.tokens / self.auto_compact_at), 3)

    @property
    def warnings(self) -> list[Finding]:
        near = NEAR_AUTO_COMPACTION if self.auto_compact else NEARLY_FULL
        return [near.at(None)] if self.tokens_left <= WARNING_DISTANCE else []

    @property
    def limit_name(self) -> str:
        return "auto-compaction" if self.auto_compact else "a full window"


def read_gauge(
    conversation: Conversation, compactions: CompactionLog, settings: Settings, given: int | None
) -> Gauge:
    stale = set(conversation.graph.preserved)
    recent = _recent_turns(conversation.records)
    tokens, measured = _in_use(conversation.records, stale)
    window = _find_window(conversation, compactions, tokens, settings, given)
    left, pace = max(0, window.limit - tokens), _pace(recent, stale)
    return Gauge(
        tokens=tokens,
        basis="usage" if measured else "estimate",
        window=window.size,
        window_inferred=given is None,
        auto_compact_at=window.limit,
        tokens_left=left,
        tokens_per_turn=pace,
        turns_left=left // pace if pace else None,
        model=one_line(conversation.transcript.model.name, 80) or None,
        auto_compact=window.compacts,
        settings=window.set_by,
    )


def _states_usage(record: Record, stale: set[str]) -> bool:
    return record.context > 0 and not record.flags & Flag.SYNTHETIC and record.uuid not in stale


def _in_use(live: list[Record], stale: set[str]) -> tuple[int, bool]:
    """Return the tokens in use, and whether a reply's usage gave them.

    A reply's usage covers what came before its first fragment. The rest is estimated.
    """
    last = next((record for record in reversed(live) if _states_usage(record, stale)), None)
    if last is None:
        return sum(record.tokens for record in live), False
    since = later = 0
    for record in reversed(live):
        later += record.tokens
        if record.response == last.response:
            since = later
        elif since and record.response:
            break
    return last.context + since, True


def _recent_turns(live: list[Record]) -> list[list[Record]]:
    """Return the last turns, newest record first. An unanswered prompt joins the turn before."""
    turns: list[list[Record]] = []
    turn: list[Record] = []
    answered = False
    for record in reversed(live):
        turn.append(record)
        answered |= bool(record.response)
        if answered and record.is_prompt:
            turns.append(turn)
            turn, answered = [], False
            if len(turns) > _TURNS_AVERAGED:
                break
    return turns


def _pace(turns: list[list[Record]], stale: set[str]) -> int | None:
    """Return the mean growth a turn: by usage where turns state it, else by the estimate."""
    ends = [next((r.context for r in turn if _states_usage(r, stale)), 0) for turn in turns]
    ends = [end for end in ends if end]
    if len(ends) > 1 and ends[0] > ends[-1]:
        return max(1, (ends[0] - ends[-1]) // (len(ends) - 1))
    total = sum(record.tokens for turn in turns for record in turn)
    return max(1, total // len(turns)) if turns else None


class _Window(NamedTuple):
    size: int
    limit: int  # Where the client compacts; with auto-compaction off, where it stops.
    compacts: bool
    set_by: list[str]  # The settings and variables that count here.


def _find_window(
    conversation: Conversation,
    compactions: CompactionLog,
    tokens: int,
    settings: Settings,
    given: int | None,
) -> _Window:
    """Find the window, with `tokens` in use now. A `given` size overrides the model's."""
    size, set_by = (
        (given, []) if given else _window_size(conversation, compactions, tokens, settings)
    )
    off = [name for name in ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT") if settings.is_on(name)]
    if not settings.auto_compact_enabled:
        off.append("autoCompactEnabled")
    if off:
        return _Window(size, _usable(size, _REPLY_RESERVE), False, set_by + off)

    chosen, names = _chosen_window(settings)
    percent = _number(settings, _PERCENT_VARIABLE)
    if 0 < percent <= 100:
        names.append(_PERCENT_VARIABLE)
    usual = conversation.transcript.model.compaction_window
    # A session that is already past the model's usual point may fill the whole window.
    fills_window = names or given or tokens > usual
    end = min(size, chosen or (size if fills_window else usual))
    limit = _usable(end, _REPLY_RESERVE + _COMPACTION_RESERVE)
    if _PERCENT_VARIABLE in names:
        limit = min(limit, max(1, int(_usable(end, _REPLY_RESERVE) * percent / 100)))
    if not names and (seen := _last_automatic(compactions)[1]) >= end * _PLAUSIBLE:
        limit = min(limit, seen)
    return _Window(size, limit, True, set_by + names)


def _usable(size: int, reserve: int) -> int:
    return size - reserve if size >= _LEAST_SETTING else size * 4 // 5


def _window_size(
    conversation: Conversation, compactions: CompactionLog, tokens: int, settings: Settings
) -> tuple[int, list[str]]:
    model = conversation.transcript.model
    stated = int(_number(settings, name := "CLAUDE_CODE_MAX_CONTEXT_TOKENS"))
    if stated > 1 and model.name and "claude-" not in model.name:
        return stated, [name]
    if settings.is_on(name := "CLAUDE_CODE_DISABLE_1M_CONTEXT"):
        return SMALL_WINDOW, [name]
    # An older model has a large window on request, and its replies do not say so.
    large = _asks_for_large(conversation, settings) or _peak(compactions, tokens) > SMALL_WINDOW
    return LARGE_WINDOW if large else model.window, []


def _asks_for_large(conversation: Conversation, settings: Settings) -> bool:
    """Whether the model was chosen with the suffix `[1m]`, in the session or in the settings."""
    transcript = conversation.transcript
    notice = next((r for r in reversed(conversation.records) if r.subtype == "model"), None)
    announced = RecordContent.of(transcript, notice).announced_model if notice else ""
    name = announced or settings.model
    stem, suffix, _ = name.lower().partition("[1m]")
    return bool(suffix) and stem in transcript.model.name


def _last_automatic(compactions: CompactionLog) -> tuple[int, int]:
    """Return the line of the last auto-compaction and the tokens then in use, or zeros."""
    found = (e for e in reversed(compactions.listed) if e.trigger == "auto" and e.kind != "micro")
    return next(((entry.line, entry.before) for entry in found if entry.before), (0, 0))


def _peak(compactions: CompactionLog, tokens: int) -> int:
    """Return the most tokens that were in use, at or since the last auto-compaction."""
    line, before = _last_automatic(compactions)
    later = [reply.context for reply in compactions.measured if reply.line > line]
    later += [e.before or 0 for e in compactions.listed if e.line > line and e.trigger]
    # An estimate on top of a nearly full small window is no sign of a large one.
    return max([before, *later]) if later else max(before, tokens)


def _chosen_window(settings: Settings) -> tuple[int, list[str]]:
    if stated := int(_number(settings, _WINDOW_VARIABLE)):
        return max(stated, _LEAST_SETTING), [_WINDOW_VARIABLE]
    if settings.auto_compact_window >= _LEAST_SETTING:
        return settings.auto_compact_window, ["autoCompactWindow"]
    return 0, []


def _number(settings: Settings, variable: str) -> float:
    """Read a variable as the client does. Return 0 where the client would ignore it."""
    found = _NUMBER.match(settings.variables.get(variable, "").strip().lower().replace(",", ""))
    return float(found[1]) * _UNITS[found[2]] if found else 0
