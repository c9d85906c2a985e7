"""How full the window is, and how many turns are left before the client compacts."""

from dataclasses import dataclass, field
from typing import Literal

from ..claude.store.settings import Settings
from ..claude.topology import Conversation
from ..claude.transcript import Flag, Record
from ..findings import Finding, FindingKind
from ..text import one_line
from .compactions import History
from .window import find_window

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
    conversation: Conversation, history: History, settings: Settings, given: int | None
) -> Gauge:
    stale = set(conversation.graph.preserved)
    recent = _recent_turns(conversation.records)
    tokens, measured = _in_use(conversation.records, stale)
    window = find_window(conversation, history, tokens, settings, given)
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
