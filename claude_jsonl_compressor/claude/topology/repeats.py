"""Tool ids that occur twice: exact repeats, and different exchanges that share an id."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...findings import Finding
from ..transcript import Record, Transcript
from ..transcript.exchanges import Slot, tool_slots
from . import finding_kinds as kinds


@dataclass(slots=True)
class Exchange:
    call: Slot
    result: Slot | None = None

    @property
    def slots(self) -> list[Slot]:
        return [self.call, self.result] if self.result else [self.call]


@dataclass(frozen=True, slots=True)
class Repeats:
    exact: list[Slot] = field(default_factory=list)  # Another block says the same.
    reused: list[Exchange] = field(default_factory=list)  # Different, under an earlier one's id.
    second_results: list[Slot] = field(default_factory=list)  # Different, for the same call.


def find_repeats(transcript: Transcript, live: list[Record]) -> Repeats:
    calls = Counter(call for record in live for call in record.calls)
    results = Counter(call for record in live for call in record.results)
    twice = {call for call, count in calls.items() if call and max(count, results[call]) > 1}
    by_id: defaultdict[str, list[Slot]] = defaultdict(list)
    for record in live if twice else ():
        if not twice.isdisjoint(record.calls + record.results):
            for call, slot in tool_slots(transcript, record):
                if call in twice:
                    by_id[call].append(slot)
    repeats = Repeats()
    for slots in by_id.values():
        _sort_exchanges(_exchanges(slots, repeats), repeats)
    return repeats


def with_fitting_rules(
    findings: Iterable[Finding], transcript: Transcript, live: list[Record]
) -> list[Finding]:
    """`duplicates` mends only exact repeats, so the others name the rule that mends them."""
    found = list(findings)
    if not any(finding.code == kinds.TOOL_ID_DUPLICATE.code for finding in found):
        return found
    repeats = find_repeats(transcript, live)
    slots = [*repeats.second_results, *(s for exchange in repeats.reused for s in exchange.slots)]
    differing = {slot.record.line for slot in slots}
    kind = replace(kinds.TOOL_ID_DUPLICATE, rule="rename-tool-ids")
    return [
        kind.at(f.line, "The two differ.") if f.code == kind.code and f.line in differing else f
        for f in found
    ]


def _exchanges(slots: list[Slot], repeats: Repeats) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for slot in slots:
        if slot.block["type"] == "tool_use":
            exchanges.append(Exchange(slot))
        elif exchanges:
            reply = exchanges[-1].call.record.response
            waiting = (e for e in exchanges if not e.result and e.call.record.response == reply)
            if exchange := next(waiting, None):
                exchange.result = slot
            elif any(_same(slot, exchange.result) for exchange in exchanges):
                repeats.exact.append(slot)
            else:
                repeats.second_results.append(slot)
    return exchanges


def _sort_exchanges(exchanges: list[Exchange], repeats: Repeats) -> None:
    kept: list[Exchange] = []
    # Answered ones first, so that of two equal calls the one without a result goes.
    for exchange in sorted(exchanges, key=lambda exchange: exchange.result is None):
        twins = (other for other in kept if _same(exchange.call, other.call))
        if any(not exchange.result or _same(exchange.result, twin.result) for twin in twins):
            repeats.exact.extend(exchange.slots)
        else:
            kept.append(exchange)
    repeats.reused.extend(sorted(kept, key=lambda exchange: exchange.call.record.line)[1:])


def _same(one: Slot, other: Slot | None) -> bool:
    return other is not None and one.block == other.block
