"""Every finding about a loaded session. Bodies are read only where the index shows a reason."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..claude.topology import Conversation, Mode
from ..claude.topology.graph import Graph, stands_for_history
from ..claude.transcript.content import blocks, is_blank_text
from ..claude.transcript.parsing import as_list, as_object
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role
from ..claude.transcript.salvage import buried_records
from ..claude.transcript.spans import Key
from ..claude.transcript.tokens import Model, model_of
from ..findings import Finding
from . import kinds
from .blocks import pages_in, server_findings, shape_flaws
from .media import REQUEST_BYTES, content_flaws, over_limits, text_bytes
from .rejection import last_rejection

HUGE_LINE = 5 << 20
_COUNTED = (kinds.TOO_MANY_IMAGES, kinds.DOCUMENTS_TOO_LARGE)
VALID_TOOL_ID = re.compile(r"[A-Za-z0-9_-]*")
_BY_FLAG = {
    Flag.LONE_SURROGATE: kinds.LONE_SURROGATE,
    Flag.BAD_UTF8: kinds.BAD_UTF8,
    Flag.BAD_MESSAGE: kinds.MESSAGE_MALFORMED,
}
_SUSPECT = sum(_BY_FLAG) | Flag.BLANK_TEXT | Flag.BLANK_IN_RESULT | Flag.PAGES
_SUSPECT |= Flag.UNSIGNED_THINKING


def findings_of(conversation: Conversation) -> list[Finding]:
    transcript, live = conversation.transcript, conversation.records
    repeats = exact_repeats(conversation.graph, live)
    return [
        *conversation.findings,
        *_of_messages(transcript, live),
        *_of_blocks(conversation),
        *_of_compaction(conversation),
        *_of_lines(conversation),
        *(kinds.RECORD_REPEATED.at(record.line) for record in repeats),
    ]


def _of_messages(transcript: Transcript, live: list[Record]) -> Iterator[Finding]:
    for record in live:
        if record.flags & _SUSPECT:
            yield from (k.at(record.line) for flag, k in _BY_FLAG.items() if record.flags & flag)
            if record.flags & Flag.UNSIGNED_THINKING:
                yield _unsigned(transcript, record)
            if is_blank_prompt(record) or blanks_in_results(transcript, record):
                yield kinds.BLANK_TEXT_SENT.at(record.line)
            yield from (pages.kind.at(record.line) for pages in pages_in(transcript, record))
        if record.calls and not VALID_TOOL_ID.fullmatch("".join(record.calls)):
            yield kinds.TOOL_ID_INVALID.at(record.line)


def is_blank_prompt(record: Record) -> bool:
    """The client strips a blank block from a message, unless it is all that a user's one has."""
    content = record.flags & (Flag.BLANK_TEXT | Flag.TEXT | Flag.IMAGE)
    return record.type == "user" and content == Flag.BLANK_TEXT and not record.results


def blanks_in_results(transcript: Transcript, record: Record) -> list[tuple[Key, ...]]:
    """Find blank blocks' paths. An error keeps its only ones: the API rejects an empty one."""
    if not record.flags & Flag.BLANK_IN_RESULT:
        return []
    paths: list[tuple[Key, ...]] = []
    for position, block in enumerate(blocks(transcript.body(record))):
        parts = as_list(block.get("content")) if block.get("type") == "tool_result" else []
        blank = [index for index, part in enumerate(parts) if is_blank_text(as_object(part))]
        if len(blank) < len(parts) or not block.get("is_error"):
            paths += [("message", "content", position, "content", index) for index in blank]
    return paths


def _unsigned(transcript: Transcript, record: Record) -> Finding:
    """The client sends no thinking of a reply that it made up."""
    model = model_of(transcript.body(record))
    is_foreign = record.flags & Flag.SYNTHETIC or (model and not _is_anthropics(model))
    return (kinds.THINKING_FOREIGN if is_foreign else kinds.THINKING_UNSIGNED).at(record.line)


def _is_anthropics(model: Model) -> bool:
    return not model.name or "claude" in model.name.lower()


def _of_blocks(conversation: Conversation) -> Iterator[Finding]:
    transcript, live = conversation.transcript, conversation.records
    refused = rejection.refused_members if (rejection := last_rejection(conversation)) else ()
    odd = transcript.among(live, Flag.UNUSUAL_BLOCK, "queued_command")
    flaws = list(shape_flaws(transcript, live if refused else odd, refused))
    excess, fitting = over_limits(transcript, live) if odd else ([], [])
    flaws += content_flaws(transcript, fitting)
    flaws += (flaw for flaw in excess if flaw.kind not in _COUNTED)
    of_servers = server_findings(transcript, live) if odd else ()
    is_strict = _is_anthropics(transcript.model)  # Another provider has rules of its own.
    for finding in [*(flaw.finding for flaw in flaws), *of_servers]:
        yield finding if is_strict else replace(finding, severity="warning")
    for kind in _COUNTED:
        if lines := [flaw.record.line for flaw in excess if flaw.kind is kind]:
            yield kind.at(lines[0], f"In excess: {len(lines)}.")
    if text_bytes(conversation.tokens, transcript, odd) > REQUEST_BYTES:
        yield kinds.REQUEST_TOO_LARGE.at(None)


def _of_compaction(conversation: Conversation) -> Iterator[Finding]:
    live = conversation.records
    if not live or conversation.mode is Mode.PHYSICAL_TAIL:
        return
    if live[0].flags & Flag.BOUNDARY and not any(map(stands_for_history, live)):
        yield kinds.SUMMARY_MISSING.at(live[0].line)
    if stale := first_stale_thinking(conversation):
        yield kinds.THINKING_STALE.at(stale.line)


def first_stale_thinking(conversation: Conversation) -> Record | None:
    """Find the first thinking that our own compression kept behind its summary."""
    graph = conversation.graph
    if not (graph.boundary and graph.boundary.flags & Flag.LINEAGE):
        return None
    kept = set(graph.preserved)
    return next(
        (r for r in conversation.records if r.flags & Flag.THINKING and r.uuid in kept), None
    )


def _of_lines(conversation: Conversation) -> Iterator[Finding]:
    transcript = conversation.transcript
    named = {finding.line for finding in conversation.errors}
    for record in transcript.unreadable:
        if record.line not in named and buried_records(transcript, record):
            yield kinds.RECORD_SALVAGEABLE.at(record.line)
    for record in [record for record in transcript.records if record.length > HUGE_LINE]:
        if record.role is not Role.UNREADABLE:
            live = record in conversation.records
            yield kinds.LINE_HUGE.at(record.line, "" if live else "Mending it needs --scope all.")


def exact_repeats(graph: Graph, records: list[Record]) -> list[Record]:
    """Find later copies of these records. One that a compaction wrote has a meaning, and stays."""
    if not graph.earlier_copies:
        return []
    raw, repeats = graph.transcript.raw, list[Record]()
    cuts = [(graph.first_line(r), r.line) for r in graph.nodes.values() if r.flags & Flag.BOUNDARY]
    for record in records:
        if copies := graph.earlier_copies.get(record.uuid):
            for earlier, later in zip(copies, [*copies[1:], graph.nodes[record.uuid]], strict=True):
                if not any(earlier.line < first <= last < later.line for first, last in cuts):
                    if raw(earlier) == raw(later):
                        repeats.append(later)
    return sorted(repeats)
