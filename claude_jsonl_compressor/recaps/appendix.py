"""The user's words, the ledger and hooks' demands: what no model writes of a summary."""

from collections.abc import Iterable
from typing import NamedTuple

from ..claude.transcript.tokens import utf8_size
from ..history import History
from ..history.words import Words
from ..text import paragraphs
from .demands import Demand, demands_text, open_demands
from .ledger import Ledger, ledger_of
from .recap import picked_up_text
from .spoken import Measure, Spoken


class Appendix(NamedTuple):
    spoken: Spoken
    ledger: Ledger
    history: History
    words: Words = Words()
    text: str = ""
    demands: tuple[Demand, ...] = ()

    @classmethod
    def of(
        cls, timeline: History, later: Iterable[str] = (), whole: History | None = None
    ) -> "Appendix":
        """`later` are messages that stay in the session, where one may undo a pin.

        `whole` is the history with what stays, whose end the ledger states.
        """
        demands = tuple(open_demands(timeline))
        return cls(
            Spoken.of(timeline, later), ledger_of(whole or timeline), timeline, demands=demands
        )

    def within(self, room: int, measure: Measure) -> "Appendix":
        """The ledger has a third of the room, and yields that to pins and the first prompt."""
        essential = self.spoken.essential(measure)
        demands = demands_text(self.demands, min(room // 3, room - essential - 2), measure)
        if demands:
            room -= measure(demands) + 2
        if picked_up := picked_up_text(self.history, min(room // 2, room - essential - 2)):
            room -= utf8_size(picked_up) + 2
        left = room - measure(self.ledger.text(room // 3, measure))
        words = self.spoken.fitted(max(left, min(essential, room)), measure)
        text = paragraphs(str(words), self.ledger.text(room - measure(str(words)) - 2, measure))
        return self._replace(words=words, text=paragraphs(text, demands, picked_up))
