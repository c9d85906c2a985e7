"""Everything that `inspect` and its page say about one live conversation."""

from dataclasses import dataclass

from ..checks import stuck_reason
from ..claude.store.settings import Settings
from ..claude.topology import Conversation
from ..findings import Finding
from ..masking import Masker
from .compactions import History, find_history
from .composition import Contents, Item, KindShare, ToolShare
from .gauge import Gauge, read_gauge
from .outlook import Advice, Savings, advise, estimate_savings
from .repeats import Repeat, find_repeats


@dataclass(frozen=True, slots=True)
class Analysis:
    conversation: Conversation
    history: History
    gauge: Gauge
    by_kind: list[KindShare]
    by_tool: list[ToolShare]
    largest: list[Item]
    repeated: list[Repeat]
    savings: Savings
    advice: Advice
    stuck: Finding | None  # Why the API refuses the session, if it does.


def analyze_context(
    conversation: Conversation,
    settings: Settings,
    window: int | None,
    masker: Masker,
) -> Analysis:
    savings = estimate_savings(conversation)
    history = find_history(conversation.transcript)
    gauge = read_gauge(conversation, history, settings, window)
    contents = Contents(conversation.transcript, conversation.records, masker)
    stuck = stuck_reason(conversation)
    return Analysis(
        conversation=conversation,
        history=history,
        gauge=gauge,
        by_kind=contents.by_kind(),
        by_tool=contents.by_tool(),
        largest=contents.largest(),
        repeated=find_repeats(contents),
        savings=savings,
        advice=advise(conversation, gauge, savings, stuck),
        stuck=stuck,
    )
