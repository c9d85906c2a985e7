"""Tool calls and their results must pair up."""

from collections.abc import Iterator

from ..findings import Finding
from ..transcript import Flag, Record
from . import finding_kinds as kinds


def exchange_findings(live: list[Record]) -> Iterator[Finding]:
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
                yield _stray_result(record, call, was_answered)
        moved_on = moved_on or (bool(waiting) and record.is_prompt)
    if waiting and not moved_on:
        yield kinds.CALL_OPEN.at(next(iter(waiting.values())).line)
    else:
        yield from close_reply()
    if partly:
        yield kinds.PARTLY_ANSWERED.at(partly[0].line, f"Calls without a result: {len(partly)}.")


def _stray_result(record: Record, call: str, was_answered: dict[str, bool]) -> Finding:
    if not call:
        return kinds.TOOL_ID_EMPTY.at(record.line)
    kind = kinds.TOOL_ID_DUPLICATE if was_answered.get(call) else kinds.RESULT_ORPHANED
    return kind.at(record.line)
