"""Rules on tool calls and their results, those of server tools included.

They are `tool-pairing`, `rename-tool-ids`, `drop-server-tools`, `remove-unsupported-read-pages`,
and `duplicates` of exchanges.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, pairwise

from ...checks import kinds
from ...checks.blocks import Pages, ServerExchange, pages_in, placed_blocks, server_exchanges
from ...checks.rejection import SUSPECT_SERVER_TOOL, suspect_exchanges
from ...checks.session import VALID_TOOL_ID
from ...claude.topology import finding_kinds
from ...claude.topology.tool_pairing import find_repeats
from ...claude.transcript.content import blocks
from ...claude.transcript.exchanges import Slot, tool_slots
from ...claude.transcript.parsing import Json, as_list, as_object, as_text
from ...claude.transcript.record import Flag, Record
from ...claude.transcript.record_types import Role
from ...claude.transcript.spans import DELETE, Edit, members_along
from ...claude.transcript.speech import speech_of
from ...errors import CompressorError
from ...findings import FindingKind
from ..job import Change, Job, without_blocks
from ..options import Scope
from .links import broken_root

_CONTENT = ("message", "content")
_ORPHANED, _UNANSWERED = finding_kinds.RESULT_ORPHANED.code, finding_kinds.CALL_UNANSWERED.code
_DUPLICATE = finding_kinds.TOOL_ID_DUPLICATE.code
PAGES_PENDING = FindingKind(
    "read-pages-pending", "warning", "A Read call with `pages` has no result yet, and was left."
)
PAGES_LEFT = FindingKind(
    "read-pages-left",
    "warning",
    "A Read call with `pages` lacks a `file_path`, or exactly one result of its own, and was left.",
)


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
    """Link a stray result to its call, before any rule removes it as an orphan."""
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
        if finding.line and finding.code in (_UNANSWERED, finding_kinds.TOOL_ID_EMPTY.code):
            record = job.transcript.records[finding.line - 1]
            calls = record.calls if finding.code == _UNANSWERED else ("",)
            unpaired.setdefault(record, {}).update(dict.fromkeys(calls, finding.code))
    if job.options.scope is Scope.ALL:
        unpaired |= _unpaired_elsewhere(job)
    yield from _without_slots(
        job,
        (
            (slot, calls[call])
            for record, calls in unpaired.items()
            for call, slot in tool_slots(job.transcript, record)
            if call in calls
        ),
    )


def _unpaired_elsewhere(job: Job) -> dict[Record, dict[str, str]]:
    """Find calls and results off the live branch whose other half is nowhere in the file."""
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
    yield from _without_slots(job, ((slot, _DUPLICATE) for slot in repeats.exact))


def rename_tool_ids(job: Job) -> Iterator[Change]:
    repeats = find_repeats(job.transcript, job.conversation.records)
    taken = {call for r in job.transcript.records for call in r.calls + r.results}
    if repeats.second_results:
        yield from _without_slots(job, ((slot, _DUPLICATE) for slot in repeats.second_results))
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
                    yield _renamed(slot, names[call], kinds.TOOL_ID_INVALID.code)


def _unused(call: str, taken: set[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", call)
    new = next(name for n in count(2) if (name := f"{stem}_{n}") not in taken)
    taken.add(new)
    return new


def _renamed(slot: Slot, new: str, damage: str) -> Change:
    is_call = slot.block["type"] == "tool_use"
    edit = Edit((*_CONTENT, slot.position, "id" if is_call else "tool_use_id"), new)
    return Change(slot.record, [damage] if is_call else [], [edit])


def _without_slots(job: Job, doomed: Iterable[tuple[Slot, str]]) -> Iterator[Change]:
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


def _live_server_exchanges(job: Job) -> list[ServerExchange]:
    return server_exchanges(job.transcript, job.conversation.records)


def mend_server_pairs(job: Job) -> Iterator[Change]:
    damaged = [
        (exchange, kind) for exchange in _live_server_exchanges(job) if (kind := exchange.damage)
    ]
    for exchange, kind in damaged:
        if kind is kinds.SERVER_RESULT_APART and (moves := _moved_ahead(job, exchange)):
            return iter(moves)  # One at a time: two may be of the same reply.
    return _without_server_blocks(job, ((exchange, kind.code) for exchange, kind in damaged))


def _moved_ahead(job: Job, exchange: ServerExchange) -> list[Change]:
    """What splits a reply goes before it, which leaves the end of the conversation as it is."""
    live, graph = job.conversation.records, job.conversation.graph
    reply = exchange.halves[0].record.response
    start = next(at for at, record in enumerate(live) if record.response == reply)
    span = live[start : live.index(exchange.halves[-1].record) + 1]
    is_chain = all(graph.parent_of(b) == a.uuid for a, b in pairwise(span))
    if not is_chain or any(
        r.uuid in graph.preserved or r.response not in ("", reply) for r in span
    ):
        return []
    order = [*exchange.between, *(record for record in span if record not in exchange.between)]
    parents = [span[0].parent, *(record.uuid for record in order)]
    return [
        Change(
            record,
            [kinds.SERVER_RESULT_APART.code] if record is order[0] else [],
            [Edit(("parentUuid",), parent)],
        )
        for record, parent in zip(order, parents, strict=False)
        if parent != record.parent
    ]


def rename_server_ids(job: Job) -> Iterator[Change]:
    exchanges = _live_server_exchanges(job)
    taken = {as_text(exchange.call.block.get("id")) for exchange in exchanges if exchange.call}
    for exchange in exchanges:
        if exchange.has_foreign_id and exchange.call and exchange.result:
            old = as_text(exchange.call.block.get("id")).removeprefix("srvtoolu_")
            stem = f"srvtoolu_{re.sub(r'[^A-Za-z0-9_]', '_', old)}"
            taken.add(new := next(name for n in count(2) if (name := f"{stem}_{n}") not in taken))
            code = kinds.SERVER_ID_INVALID.code
            yield Change(exchange.call.record, [code], exchange.call.setting(new, "id"))
            yield Change(exchange.result.record, [], exchange.result.setting(new, "tool_use_id"))


def drop_server_exchanges(job: Job) -> Iterator[Change]:
    suspects = suspect_exchanges(job.conversation, job.rejection)
    searches = (e.result for e in suspects if e.result and "web_search" in e.result.block["type"])
    if any(searches) and (changes := list(_without_citations(job))):
        return iter(changes)
    return _without_server_blocks(
        job, ((exchange, SUSPECT_SERVER_TOOL.code) for exchange in suspects)
    )


def _without_citations(job: Job) -> Iterator[Change]:
    """The API refuses a citation of a search that is gone. The text itself stays."""
    for record in job.conversation.records:
        if not record.flags & Flag.UNUSUAL_BLOCK:
            continue
        for placed in placed_blocks(job.transcript, record):
            citations = as_list(placed.block.get("citations"))
            if any("encrypted_index" in as_object(citation) for citation in citations):
                edits = placed.setting(DELETE, "citations")
                yield Change(record, [SUSPECT_SERVER_TOOL.code], edits)


def _without_server_blocks(
    job: Job, doomed: Iterable[tuple[ServerExchange, str]]
) -> Iterator[Change]:
    by_record: defaultdict[Record, dict[int, str]] = defaultdict(dict)
    for exchange, code in doomed:
        for half in exchange.halves:
            by_record[half.record][int(half.path[-1])] = code
    for record, positions in by_record.items():
        yield without_blocks(job.transcript, record, positions)


class DuplicateKeys(CompressorError):
    """A record to be edited has one key twice, so parsers may disagree on what it says."""

    code = "duplicate-keys"


def remove_read_pages(job: Job) -> Iterator[Change]:
    found = [(r, pages) for r in job.flagged(Flag.PAGES) for pages in pages_in(job.transcript, r)]
    results: defaultdict[str, list[Record]] = defaultdict(list)
    for record in job.records if found else ():
        for call in record.results:
            results[call].append(record)
    for record, pages in found:
        if job.options.only_invalid and pages.is_range:
            continue
        later = [result for result in results[pages.call] if result.line > record.line]
        if not later:
            job.left.append(PAGES_PENDING.at(record.line))
        elif not _is_finished(job, record, pages, later):
            job.left.append(PAGES_LEFT.at(record.line))
        else:
            path = ("message", "content", pages.position, "input")
            for level in members_along(job.transcript.raw(record), path):
                if len({member.key for member in level}) < len(level):
                    raise DuplicateKeys(
                        "The Read call's record has the same key twice in one object.",
                        remedy="Leave out this rule; `trim` and `compress` do not need it.",
                        line=record.line,
                    )
            yield Change(record, [pages.kind.code], [Edit((*path, "pages"), DELETE)])


def _is_finished(job: Job, record: Record, pages: Pages, results: list[Record]) -> bool:
    if "file_path" not in pages.arguments or not pages.call or len(results) != 1:
        return False
    source = job.transcript.body(results[0]).get("sourceToolAssistantUUID")
    return bool(record.session) and results[0].session == record.session and source == record.uuid
