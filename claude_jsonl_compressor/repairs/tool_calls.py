"""Rules on tool exchanges: `tool-pairing`, `rename-tool-ids`, and part of `duplicates`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count

from ..checks.kinds import TOOL_ID_INVALID
from ..checks.session import VALID_TOOL_ID
from ..claude.topology import finding_kinds as kinds
from ..claude.topology.repeats import find_repeats
from ..claude.transcript import Flag, Record, Role
from ..claude.transcript.content import blocks
from ..claude.transcript.exchanges import Slot, tool_slots
from ..claude.transcript.parsing import Json, as_object
from ..claude.transcript.spans import DELETE, Edit
from ..claude.transcript.speech import speech_of
from .job import Change, Job, Scope, without_blocks
from .links import broken_root

_CONTENT = ("message", "content")
_ORPHANED, _UNANSWERED = kinds.RESULT_ORPHANED.code, kinds.CALL_UNANSWERED.code
_DUPLICATE = kinds.TOOL_ID_DUPLICATE.code


def _orphans(job: Job) -> dict[Record, set[str]]:
    """Live records with results that do not follow the reply that made their call."""
    lines = {f.line for f in job.conversation.findings if f.code == _ORPHANED}
    orphans: dict[Record, set[str]] = {}
    reply, made = "", set[str]()
    for record in job.conversation.records if lines else ():
        if record.response not in ("", reply) and (
            record.calls or not record.flags & Flag.SYNTHETIC
        ):
            reply, made = record.response, set()
        made.update(record.calls)
        if record.line in lines and (stray := set(record.results) - made - {""}):
            orphans[record] = stray
    return orphans


def rejoin_exchanges(job: Job) -> Iterator[Change]:
    """Before anything is removed: the other half may only be in the wrong place."""
    if not (orphans := _orphans(job)):
        return
    graph, live = job.conversation.graph, set(job.conversation.records)
    callers: defaultdict[str, list[Record]] = defaultdict(list)
    for record in graph.nodes.values():
        for call in record.calls if record.is_on_thread else ():
            callers[call].append(record)
    answers = Counter(call for record in live for call in record.results)
    for record, stray in orphans.items():
        if stray != set(record.results) or record.uuid in graph.preserved:
            continue
        if any(len(callers[call]) != 1 or answers[call] != 1 for call in stray):
            continue
        caller = max(callers[call][0] for call in stray)
        if any(callers[call][0].response != caller.response for call in stray):
            continue
        link = [Edit(("parentUuid",), caller.uuid)]
        if caller in live:  # The result came late. Off the chain, the client puts it by its call.
            if caller.line < record.line and caller.uuid not in graph.preserved:
                yield Change(record, [_ORPHANED], link, bypassed=True, joins=[caller])
        elif skipped := _skipped_reply(job, record, caller):
            yield Change(record, [_ORPHANED], link, joins=skipped)


def _skipped_reply(job: Job, result: Record, caller: Record) -> list[Record]:
    """The caller's reply, where it hangs off the very record that the result was linked to."""
    graph = job.conversation.graph
    chain = graph.chain_to(caller).records
    while chain and chain[-1].response == caller.response:
        chain.pop()
    if not chain or chain[-1].uuid != graph.parent_of(result) or caller.line > result.line:
        return []
    reply = [r for r in graph.nodes.values() if r.response == caller.response]
    calls = {call for record in reply for call in record.calls}
    return reply + [r for r in graph.nodes.values() if not calls.isdisjoint(r.results)]


def drop_unpaired(job: Job) -> Iterator[Change]:
    conversation = job.conversation
    unpaired = {record: dict.fromkeys(calls, _ORPHANED) for record, calls in _orphans(job).items()}
    if broken_root(conversation):  # Their calls may be stranded, and come back with a relink.
        made = {call for record in job.transcript.records for call in record.calls}
        unpaired = {r: calls for r, calls in unpaired.items() if made.isdisjoint(calls)}
    for finding in conversation.findings:
        if finding.line and finding.code in (_UNANSWERED, kinds.TOOL_ID_EMPTY.code):
            record = job.transcript.records[finding.line - 1]
            calls = record.calls if finding.code == _UNANSWERED else ("",)
            unpaired.setdefault(record, {}).update(dict.fromkeys(calls, finding.code))
    if job.options.scope is Scope.ALL:
        unpaired |= _unpaired_elsewhere(job)
    yield from _dropped(
        job,
        (
            (slot, calls[call])
            for record, calls in unpaired.items()
            for call, slot in tool_slots(job.transcript, record)
            if call in calls
        ),
    )


def _unpaired_elsewhere(job: Job) -> dict[Record, dict[str, str]]:
    """Off the live conversation: halves whose other half is nowhere in the file."""
    nodes = [record for record in job.records if record.role is Role.NODE]
    made = {call for record in nodes for call in record.calls} - {""}
    answered = {call for record in nodes for call in record.results} - {""}
    followed = {record.parent for record in nodes if record.is_prompt}
    live, found = set(job.conversation.records), dict[Record, dict[str, str]]()
    for record in nodes:
        calls = dict.fromkeys(set(record.results) - made, _ORPHANED)
        if record.uuid in followed:
            calls |= dict.fromkeys(set(record.calls) - answered, _UNANSWERED)
        if calls and record not in live:
            found[record] = calls
    return found


def drop_repeated_exchanges(job: Job) -> Iterator[Change]:
    repeats = find_repeats(job.transcript, job.conversation.records)
    yield from _dropped(job, ((slot, _DUPLICATE) for slot in repeats.exact))


def rename_tool_ids(job: Job) -> Iterator[Change]:
    repeats = find_repeats(job.transcript, job.conversation.records)
    taken = {call for r in job.transcript.records for call in r.calls + r.results}
    if repeats.second_results:
        yield from _dropped(job, ((slot, _DUPLICATE) for slot in repeats.second_results))
        return
    for exchange in repeats.reused:
        new = _unused(exchange.call.block["id"], taken)
        yield from (_renamed(slot, new, _DUPLICATE) for slot in exchange.slots)
    if repeats.reused:
        return  # The next pass takes the ids that are still invalid.
    invalid = sorted({c for r in job.records for c in r.calls if not VALID_TOOL_ID.fullmatch(c)})
    names = {call: _unused(call, taken) for call in invalid}
    for record in job.records if names else ():
        if not names.keys().isdisjoint(record.calls + record.results):
            for call, slot in tool_slots(job.transcript, record):
                if call in names:
                    yield _renamed(slot, names[call], TOOL_ID_INVALID.code)


def _unused(call: str, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", call)
    new = next(name for n in count(2) if (name := f"{stem}_{n}") not in taken)
    taken.add(new)
    return new


def _renamed(slot: Slot, new: str, damage: str) -> Change:
    is_call = slot.block["type"] == "tool_use"
    edit = Edit((*_CONTENT, slot.position, "id" if is_call else "tool_use_id"), new)
    return Change(slot.record, [damage] * is_call, [edit])


def _dropped(job: Job, doomed: Iterable[tuple[Slot, str]]) -> Iterator[Change]:
    by_record: defaultdict[Record, dict[int, str]] = defaultdict(dict)
    for slot, damage in doomed:
        by_record[slot.record][slot.position] = damage
    for record, positions in by_record.items():
        spoken = _keeping_words(job, record, positions) if record.results else None
        yield spoken or without_blocks(job.transcript, record, positions)


def _keeping_words(job: Job, record: Record, doomed: dict[int, str]) -> Change | None:
    """An answer or a refusal that a person gave inside a result stays, as plain text."""
    body = job.transcript.body(record)
    content = blocks(body)
    going = {**body, "message": {"content": [content[at] for at in doomed]}}
    speech = speech_of(going, job.transcript.questions | _lost_questions(job, record, body))
    if not speech.words:
        return None
    words = f"({speech.label}) {speech.words}" if speech.label else speech.words
    text, last = {"type": "text", "text": words}, max(doomed)
    if any(block.get("type") == "tool_result" for block in content[last + 1 :]):
        staying = [block for at, block in enumerate(content) if at not in doomed]
        edits = [Edit(_CONTENT, [*staying, text])]  # The API wants results before any text.
    else:
        edits = [Edit((*_CONTENT, at), text if at == last else DELETE) for at in doomed]
    if body.get("rowSource") == "harness":
        edits.append(Edit(("rowSource",), DELETE))
    return Change(record, list(doomed.values()), edits)


def _lost_questions(job: Job, record: Record, body: Json) -> set[str]:
    """With its call gone, only the stored answers tell that a result was a person's."""
    if "answers" not in as_object(body.get("toolUseResult")):
        return set()
    return set(record.results).difference(*(r.calls for r in job.transcript.records))
