"""How much room a recap or summary has, and who gets it. Sizes are in UTF-8 bytes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from ..claude.topology import Conversation
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.tokens import Estimator, utf8_size
from ..options import DEFAULT_RECAP_TOKENS, Cut

_LEAST_SIZE = 4000
_VERBATIM_STRETCH = 1.5
_LEAST_RECAP_TOKENS, _FRAMING_TOKENS = 1700, 500
_SECTIONS_TOKENS = (700, 5000)  # The least and the most that a model is asked to write.


@dataclass(frozen=True, slots=True)
class Budget:
    """The shares are upper limits. What one part leaves, the others get."""

    size: int
    # A compression may pass its planned size for the user's words, which get half of its limit.
    limit: int = 0
    limit_is_in_bytes: bool = True  # Otherwise in characters.
    stretch: int = 0  # How far past the limit earlier summaries may go, where they stay verbatim.
    words_share: float = 0.45  # The user's messages are served first. Pins may take all.
    spare: int = 0  # What the other parts proved not to need, which those messages get too.
    ledger_share: float = 0.12
    check_share: float = 0.1  # Each for hooks' demands, and for the newest test result.
    remark_share: float = 0.03  # For the assistant's last words in a turn that goes on.
    instructions_share: float = 0.15  # For the command or skill that the request invoked.
    earlier_summary_share: float = 0.35
    # Of what is left after those. Once a turn is over, the next may be about anything.
    working_share_in_a_turn: float = 0.75
    working_share_after_a_turn: float = 0.4

    @classmethod
    def of_tokens(cls, tokens: int, estimator: Estimator) -> Self:
        return cls(int(tokens / estimator.dense_rate))

    @classmethod
    def for_compaction(
        cls, wanted: int, room: int, freed: int, earlier: int, estimator: Estimator
    ) -> Self:
        """Leave most of the window's `room` free, and give back at most half of what is `freed`.

        All are tokens. The `earlier` recap is among the freed, but stands for far more than its
        size, so it is not halved each time.
        """
        budget = cls.of_tokens(min(wanted, room // 4, (freed + earlier) // 2), estimator)
        return replace(budget, size=max(budget.size, min(_LEAST_SIZE, wanted * 2)))

    @classmethod
    def for_compression(
        cls, cut: Cut, planned: int, tokens_left: int | None, estimator: Estimator
    ) -> Self:
        """`planned` is in tokens. `tokens_left` is what a hard target leaves for the summary."""
        limit, in_bytes = cut.summary_char_budget, False
        stretched = int(limit * _VERBATIM_STRETCH)
        if tokens_left is not None:
            ceiling = estimator.prose_characters(tokens_left - 1)
            limit, in_bytes = min(limit, ceiling or limit), ceiling < limit * 4
            stretched = min(stretched, ceiling or stretched)
        size = min(cls.of_tokens(planned, estimator).size, limit)
        return cls(size, limit, in_bytes, stretched - limit)

    @property
    def measure(self) -> Callable[[str], int]:
        """How a text counts against the limit."""
        return utf8_size if self.limit_is_in_bytes else len

    def less(self, size: int) -> Self:
        limit = max(self.limit - size, 1) if self.limit else 0
        return replace(self, size=max(self.size - size, 0), limit=limit)

    def share(self, fraction: float) -> int:
        return int(self.size * fraction)


def planned_tokens(conversation: Conversation, cut: Cut, recap: bool, aim: int) -> tuple[int, int]:
    """Return what a compression plans for a summary's sections, and what it holds back for all.

    `aim` is for the whole output. A recap is served before the tail.
    """
    live = conversation.records
    limit = conversation.transcript.estimator.prose(" " * cut.summary_char_budget)
    if recap:
        whole = min(max(aim * 3 // 4, _LEAST_RECAP_TOKENS), DEFAULT_RECAP_TOKENS, limit)
        return whole, min(whole, _tellable(live))
    least, most = _SECTIONS_TOKENS
    sections = min(max(conversation.tokens // 12, least), most, limit // 2)
    spoken = Flag.PERSON | Flag.SUMMARY
    words = sum(r.tokens for r in live if r.flags & spoken and not r.results)
    return sections, sections + min(words + 1000, limit // 2)


def _tellable(live: list[Record]) -> int:
    """Estimate the tokens of these records' story. The tail has a better use for any more."""
    if live[0].flags & (Flag.BOUNDARY | Flag.LINEAGE):
        return DEFAULT_RECAP_TOKENS  # That of the earlier history fills any room.
    said = (r.tokens + 15 if r.flags & Flag.TEXT else min(r.tokens, 60) for r in live[:2000])
    return _FRAMING_TOKENS + sum(said)
