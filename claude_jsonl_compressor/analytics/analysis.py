"""What `inspect` says of a conversation, with what each command would save and which to run."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from ..checks import is_too_long, stuck_reason
from ..claude.store.settings import Settings
from ..claude.topology import Conversation
from ..claude.topology.cut import NothingToGain, partition
from ..findings import Finding
from ..history import History
from ..masking import Masker
from ..options import Cut
from ..recaps.budget import planned_tokens
from ..rewrite.gain import LEAST_SAVING
from ..rewrite.tail import tail_weight
from ..rewrite.trim import tokens_after_trim
from .compactions import CompactionLog, find_compactions
from .composition import Composition, Item, KindShare, Repeat, ToolShare
from .gauge import Gauge, read_gauge

_ROOMY_RISK = 0.5  # Below this share of the way to auto-compaction, a session has room.
_HEAVY_TOKENS = 100_000  # Whatever the window, every turn pays for this much again.
_FEW_TURNS = 5  # With fewer left, a session has no room, however small it is.
_GOOD_TRIM = 0.25  # A trim that frees this share makes a summary needless.


@dataclass(frozen=True, slots=True)
class Savings:
    """Estimated message tokens left by each command at its defaults; null for no gain."""

    after_trim: int | None
    after_compress: int | None
    compress_keeps_from_line: int | None
    compress_keeps_tokens: int | None
    """The part of `after_compress` that stays word for word."""


@dataclass(frozen=True, slots=True)
class Advice:
    command: Literal["trim", "compress", "validate"] | None
    reason: str


@dataclass(frozen=True, slots=True)
class Analysis:
    conversation: Conversation
    compactions: CompactionLog
    gauge: Gauge
    by_kind: list[KindShare]
    by_tool: list[ToolShare]
    largest: list[Item]
    repeated: list[Repeat]
    savings: Savings
    advice: Advice
    stuck: Finding | None  # Why the API refuses the session, if it does.


def analyze_context(
    history: History,
    settings: Settings,
    window: int | None,
    masker: Masker,
) -> Analysis:
    """Analyze the history's live conversation. `window` overrides the model's context window."""
    conversation = history.conversation
    savings = _estimate_savings(conversation)
    compactions = find_compactions(conversation.transcript)
    gauge = read_gauge(conversation, compactions, settings, window)
    composition = Composition(history, masker)
    stuck = stuck_reason(conversation)
    return Analysis(
        conversation=conversation,
        compactions=compactions,
        gauge=gauge,
        by_kind=composition.by_kind(),
        by_tool=composition.by_tool(),
        largest=composition.largest(),
        repeated=composition.repeats(),
        savings=savings,
        advice=_advise(conversation, gauge, savings, stuck),
        stuck=stuck,
    )


def _estimate_savings(conversation: Conversation) -> Savings:
    most = conversation.tokens * (1 - LEAST_SAVING)
    trimmed = tokens_after_trim(conversation)
    after_trim = trimmed if 0 < trimmed < most else None
    cut = Cut()
    try:
        parts = partition(
            conversation,
            cut,
            partial(planned_tokens, conversation, cut, False),
            lambda record: tail_weight(record, cut),
        )
    except NothingToGain:
        return Savings(after_trim, None, None, None)
    compressed = parts.tail_tokens + parts.summary_tokens
    if compressed >= most:
        return Savings(after_trim, None, None, None)
    first_kept = parts.tail[0].line if parts.tail else None
    return Savings(after_trim, compressed, first_kept, parts.tail_tokens)


def _advise(
    conversation: Conversation, gauge: Gauge, savings: Savings, stuck: Finding | None
) -> Advice:
    tokens = conversation.tokens
    if stuck:
        if is_too_long(conversation) and (advice := _shrinking(tokens, gauge, savings)).command:
            return advice
        return Advice("validate", "The API refuses this session; `validate` gives the way out.")
    soon = gauge.turns_left is not None and gauge.turns_left < _FEW_TURNS
    if gauge.risk < _ROOMY_RISK and tokens < _HEAVY_TOKENS and not soon:
        return Advice(None, "The session has plenty of room.")
    return _shrinking(tokens, gauge, savings)


def _shrinking(tokens: int, gauge: Gauge, savings: Savings) -> Advice:
    """Advise the gentlest command that leaves real room."""
    trimmed, compressed = savings.after_trim, savings.after_compress
    if trimmed is not None:
        roomy = gauge.tokens * trimmed / tokens < gauge.auto_compact_at * _ROOMY_RISK
        if roomy and trimmed <= tokens * (1 - _GOOD_TRIM):
            return Advice("trim", "Trimming frees enough, keeps every turn and needs no model.")
    if compressed is not None and (trimmed is None or compressed < trimmed):
        return Advice("compress", "Trimming would not free enough; a summary will.")
    if trimmed is not None:
        return Advice("trim", "Trimming frees at least as much as a summary would.")
    return Advice(None, "Neither command would free much: what is here has to stay.")
