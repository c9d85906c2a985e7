"""Tool calls and their results must pair up."""

from collections.abc import Iterator
from itertools import takewhile

from ...findings import Finding
from ..transcript import Flag, Record, Transcript
from . import finding_kinds as kinds


def _cut_off_results(transcript: Transcript, live: list[Record]) -> set[str]:
    """The file starts within a reply, or just below it: the client drops results without a call."""
    first = next((record for record in live if record.is_message), live[0])
    if any(r.response or r.is_prompt for r in transcript.records[: first.line - 1]):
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
