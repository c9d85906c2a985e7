"""The user's words and the ledger: the part of every summary that no model writes."""

from collections.abc import Iterable
from typing import NamedTuple

from ..history.timeline import Timeline
from ..text import paragraphs
from .ledger import Ledger, ledger_of
from .spoken import Measure, Spoken
from .words import Words


class Appendix(NamedTuple):
    spoken: Spoken
    ledger: Ledger
    words: Words = Words()
    text: str = ""

    @classmethod
    def of(
        cls, timeline: Timeline, later: Iterable[str] = (), whole: Timeline | None = None
    ) -> "Appendix":
        """`later` are messages that stay in the session, where one may undo a pin.

        `whole` is the history with what stays, whose end the ledger states.
        """
        return cls(Spoken.of(timeline, later), ledger_of(whole or timeline))

    def within(self, room: int, measure: Measure) -> "Appendix":
        """The ledger has a third of the room, and yields that to pins and the first prompt."""
        left = room - measure(self.ledger.text(room // 3, measure))
        essential = self.spoken.essential(measure)
        words = self.spoken.fitted(max(left, min(essential, room)), measure)
        text = paragraphs(str(words), self.ledger.text(room - measure(str(words)) - 2, measure))
        return self._replace(words=words, text=text)
