"""What a blocking hook asked for and has not been seen to get."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..claude.transcript.record import Flag
from ..history import History, Message
from ..text import one_line, printable, shorten

HEADING = (
    "## What a hook demands\n\nThe output of hooks, not the user's words. Each blocked the work, "
    "and has not been seen to pass since."
)
_MOST = 5
_LENGTHS = (2000, 800, 300, 100)
_LONGEST_SUBJECT = 200


class Demand(NamedTuple):
    anchor: str
    text: str
    subject: str  # Of the call that it is about. Empty where it blocked the end of a turn.

    def shown(self, limit: int) -> str:
        call = one_line(self.subject, _LONGEST_SUBJECT)
        lines = shorten(printable(self.text).strip(), limit).splitlines()
        opening = f"At {self.anchor}, " + (f"on the call {call}:" if call else "on stopping:")
        return "\n".join([opening, *(f"> {line}" for line in lines)])


def open_demands(history: History) -> list[Demand]:
    """Return the newest, oldest first.

    A demand is over once a turn ends, or its call is made again: a hook that still objects then
    says so anew. The records that stay in the session count for that too.
    """
    told = {demand.uuid for demand in history.flagged(Flag.DEMAND)}
    if not told:
        return []
    whole = history.whole()
    demands: list[Demand] = []
    callers: dict[str, int] = {}  # The position of each call.
    has_answered = False
    for position, record in enumerate(whole.records):
        is_demand = record.flags & Flag.DEMAND
        call = whole.at(position).content.hooked_call if is_demand else ""
        is_stop = record.subtype == "stop_hook_summary" or (is_demand and not call)
        if has_answered and (is_stop or record.is_prompt or record.subtype == "turn_duration"):
            demands, has_answered = [], False
        if record.response:
            has_answered = not record.calls and not record.flags & Flag.SYNTHETIC
        elif record.flags & Flag.STOPPED:
            has_answered = False
        for made in record.calls:
            callers[made] = position
            if any(demand.subject for demand in demands):
                subject = _subject(whole.at(position), made)
                demands = [demand for demand in demands if demand.subject != subject]
        if is_demand and record.uuid in told:
            subject = _subject(whole.at(callers[call]), call) if call in callers else ""
            notice = whole.at(position)
            demands = [d for d in demands if (d.text, d.subject) != (notice.text, subject)]
            demands.append(Demand(notice.anchor, notice.text, subject))
    # However many calls were blocked since, what holds up the end of the turn stays.
    chosen = sorted(demands, key=lambda demand: not demand.subject)[-_MOST:]
    return [demand for demand in demands if demand in chosen]


def demands_text(demands: Sequence[Demand], room: int, measure: Callable[[str], int]) -> str:
    for first in range(len(demands)):
        for limit in _LENGTHS:
            text = "\n\n".join([HEADING, *(demand.shown(limit) for demand in demands[first:])])
            if measure(text) <= room:
                return text
    return ""


def _subject(caller: Message, call: str) -> str:
    return caller.content.tool_input(call).subject or caller.tool_ids[call]
