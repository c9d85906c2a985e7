"""How full the window is, and how many turns are left before the client compacts."""

from dataclasses import dataclass
from typing import Literal

from ..findings import Finding, FindingKind
from ..topology import Conversation
from ..transcript import Flag, Record
from ..transcript.models import LARGE_WINDOW, SMALL_WINDOW
from .compactions import History

WARNING_DISTANCE = 20_000
_HEADROOM = 33_000  # What the client leaves free: it compacts near 167k and near 970k.
_PLAUSIBLE = 0.7  # An auto-compaction below this share of the window was under another one.
_TURNS_AVERAGED = 10

NEAR_AUTO_COMPACTION = FindingKind(
    "near-auto-compaction", "warning", "The session is within 20k tokens of auto-compaction."
)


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

    @property
    def risk(self) -> float:
        return round(min(1.0, self.tokens / self.auto_compact_at), 3)

    @property
    def warnings(self) -> list[Finding]:
        return [NEAR_AUTO_COMPACTION.at(None)] if self.tokens_left <= WARNING_DISTANCE else []


def read_gauge(conversation: Conversation, history: History, window: int | None) -> Gauge:
    stale = set(conversation.graph.preserved)
    recent = _recent_turns(conversation.records)
    tokens, measured = _in_use(conversation.records, stale)
    native = [entry for entry in history.listed if entry.kind == "native"]
    automatic = [(e.line, e.before) for e in native if e.trigger == "auto" and e.before]
    size = window or _window(history, automatic, tokens)
    limit = max(size - _HEADROOM, size * 4 // 5)
    if automatic and automatic[-1][1] >= size * _PLAUSIBLE:
        limit = min(limit, automatic[-1][1])
    left, pace = max(0, limit - tokens), _pace(recent, stale)
    return Gauge(
        tokens=tokens,
        basis="usage" if measured else "estimate",
        window=size,
        window_inferred=window is None,
        auto_compact_at=limit,
        tokens_left=left,
        tokens_per_turn=pace,
        turns_left=left // pace if pace else None,
    )


def _states_usage(record: Record, stale: set[str]) -> bool:
    return record.context > 0 and not record.flags & Flag.SYNTHETIC and record.uuid not in stale


def _in_use(live: list[Record], stale: set[str]) -> tuple[int, bool]:
    """A reply's usage covers what came before its first fragment."""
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


def _window(history: History, automatic: list[tuple[int, int]], tokens: int) -> int:
    """No record states it. The small one, unless the session has lately outgrown that."""
    line, before = automatic[-1] if automatic else (0, 0)
    later = [reply.context for reply in history.measured if reply.line > line]
    later += [e.before or 0 for e in history.listed if e.line > line and e.kind == "native"]
    # An estimate on top of a nearly full small window is no sign of a large one.
    peak = max([before, *later]) if later else max(before, tokens)
    return LARGE_WINDOW if peak > SMALL_WINDOW else SMALL_WINDOW


def _recent_turns(live: list[Record]) -> list[list[Record]]:
    """Newest first, each reversed. Prompts that got no reply go with the turn before."""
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
    """Mean growth a turn: by usage where turns state it, else by the estimate."""
    ends = [next((r.context for r in turn if _states_usage(r, stale)), 0) for turn in turns]
    ends = [end for end in ends if end]
    if len(ends) > 1 and ends[0] > ends[-1]:
        return max(1, (ends[0] - ends[-1]) // (len(ends) - 1))
    total = sum(record.tokens for turn in turns for record in turn)
    return max(1, total // len(turns)) if turns else None
