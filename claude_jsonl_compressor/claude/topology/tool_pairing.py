"""Finds tool calls and results that do not pair up, and tool ids that occur twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile

from ...findings import Finding
from ..transcript.exchanges import Slot, tool_slots
from ..transcript.reader import Transcript
from ..transcript.record import Flag, Record
from . import finding_kinds as kinds


def _cut_off_results(transcript: Transcript, live: list[Record]) -> set[str]:
    """The file starts within a reply, or just below it: the client drops results without a call."""
    first = next((record for record in live if record.is_message), live[0])
    if any(r.response or r.is_prompt for r in islice(transcript.records, first.line - 1)):
        return set()
    opening = takewhile(lambda r: r.response in ("", first.response) and not r.is_prompt, live)
    results = set[str]()
    for record in opening:
        if record.flags & (Flag.BOUNDARY | Flag.SUMMARY):
            return set()
        results.update(record.results)
    return results - {""}


def exchange_findings(transcript: Transcript, live: list[Record]) -> Iterator[Finding]:
    cut_off = _cut_off_results(transcript, live)
    was_answered: dict[str, bool] = {}
    waiting: dict[str, Record] = {}
    response, any_answered, moved_on = "", False, False
    partly: list[Record] = []

    def close_reply() -> Iterator[Finding]:
        if any_answered:
            partly.extend(waiting.values())
        else:
            yield from (kinds.CALL_UNANSWERED.at(call.line) for call in waiting.values())
        waiting.clear()

    for record in live:
        if record.response and record.response != response:
            if record.flags & Flag.SYNTHETIC and not record.calls:
                continue
            if waiting:
                yield from close_reply()
            response, any_answered, moved_on = record.response, False, False
        for call in record.calls:
            if not call or call in was_answered:
                yield (kinds.TOOL_ID_DUPLICATE if call else kinds.TOOL_ID_EMPTY).at(record.line)
            else:
                was_answered[call], waiting[call] = False, record
        for call in record.results:
            if caller := waiting.pop(call, None):
                was_answered[call] = any_answered = True
                if caller.session != record.session and caller.session and record.session:
                    yield kinds.EXCHANGE_SPANS_SESSIONS.at(record.line)
            else:
                yield from _stray_result(record, call, was_answered, cut_off)
        moved_on = moved_on or (bool(waiting) and record.is_prompt)
    if waiting and not moved_on:
        yield kinds.CALL_OPEN.at(next(iter(waiting.values())).line)
    else:
        yield from close_reply()
    if partly:
        yield kinds.PARTLY_ANSWERED.at(partly[0].line, f"Calls without a result: {len(partly)}.")


def _stray_result(
    record: Record, call: str, was_answered: dict[str, bool], cut_off: set[str]
) -> Iterator[Finding]:
    if not call:
        yield kinds.TOOL_ID_EMPTY.at(record.line)
    elif was_answered.get(call):
        yield kinds.TOOL_ID_DUPLICATE.at(record.line)
    elif call in was_answered or call not in cut_off:
        yield kinds.RESULT_ORPHANED.at(record.line)


# Tool ids that occur twice: exact repeats, and different exchanges that share an id.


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
