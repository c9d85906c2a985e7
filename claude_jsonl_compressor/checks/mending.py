"""The promise of `repair`, and which of an output's findings its source already held."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from ..claude.topology import Conversation
from ..claude.topology import finding_kinds as kinds
from ..claude.topology.pointer import strands_newest_message
from ..claude.transcript.content import blocks_of_type, content_text, strings
from ..claude.transcript.exchanges import exchanges
from ..claude.transcript.parsing import as_text
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role
from ..claude.transcript.salvage import buried_records
from ..findings import Finding
from ..history.compactions import earlier_history
from ..history.rounds import read_rounds
from .blocks import spelled
from .output import Promise, Rewrite

_LABEL = re.compile(r"\[(?:Removed|Added) by repair: [^\]\n]{1,200}\]")
_UNPAIRED = (kinds.RESULT_ORPHANED.code, kinds.CALL_UNANSWERED.code)


def lines_moved(source: Conversation, output_lines: list[Record]) -> bool:
    """Whether an anchor to a line of the source would lead to something else in the output."""
    return any(
        record.line > len(output_lines) or output_lines[record.line - 1].uuid != record.uuid
        for record in source.transcript.records
        if record.role is Role.NODE
    )


@dataclass(frozen=True, kw_only=True)
class RepairPromise(Promise):
    """Nothing that a person said goes, no result is invented, and no dead branch returns."""

    find: Callable[[Conversation], list[Finding]]
    relinking_rules: Collection[str]  # Those asked for that can bring records back.
    names_leaf: bool = False  # The user chose the branch.

    def faults(self, rewrite: Rewrite) -> Iterator[str]:
        source, output = rewrite.source, rewrite.output
        buried = _buried(source)
        for record in output.transcript.records:
            if record.uuid and rewrite.may_differ(record):
                if original := rewrite.original(record):
                    yield from _changed(rewrite, original, record)
                elif record.uuid not in buried:
                    yield f"output line {record.line} is a record that the source lacks"
        # A salvaged record may be a rewind or a pointer, and then it decides the branch.
        yield from _lost(rewrite, keeps_branch=not (self.names_leaf or buried))
        if not self.names_leaf:
            yield from self._revived(rewrite, bool(buried))
        yield from _parted(rewrite)
        if not rewrite.new_round:
            if lines_moved(source, output.transcript.records):
                yield "its lines have moved, and it records no round for earlier anchors"
            elif read_rounds(source.transcript) != read_rounds(output.transcript):
                yield "it does not keep the earlier rounds"

    def _revived(self, rewrite: Rewrite, salvages: bool) -> Iterator[str]:
        if not (back := _newly_live(rewrite)):
            return
        causes = {finding.rule for finding in self.find(rewrite.source)}
        rejoins = kinds.RESULT_ORPHANED.rule in causes and not any(r.is_prompt for r in back)
        if not (salvages or rejoins) and causes.isdisjoint(self.relinking_rules):
            yield f"output line {back[0].line} was not live, and no damage had cut it off"
        graph = rewrite.source.graph
        prompts = [r for r in map(rewrite.original, rewrite.output.records) if r and r.is_prompt]
        forks = Counter(r.parent for r in prompts if r.uuid not in graph.preserved)
        for original in map(rewrite.original, back):
            if original and original.is_prompt and original.parent and forks[original.parent] > 1:
                if not _is_shared(rewrite.source, original.parent):
                    yield f"source line {original.line} is a prompt that was rewound"

    def excuser(self, rewrite: Rewrite) -> Callable[[Finding], bool]:
        source, output = rewrite.source, rewrite.output
        codes = {finding.code for finding in source.findings}
        uncovers = bool(_newly_live(rewrite) or _buried(source))

        def was_there(finding: Finding) -> bool:
            record = output.transcript.records[finding.line - 1] if finding.line else None
            if finding.code == kinds.POINTER_DIVERGED.code:  # Another error hides this one.
                if strands_newest_message(source.graph, source.records):
                    return True
            if finding.code == kinds.EXCHANGE_SPANS_SESSIONS.code:  # The halves were no pair.
                if codes & {kinds.TOOL_ID_DUPLICATE.code, kinds.RESULT_ORPHANED.code}:
                    return True
            if record and record.uuid and _has_new_flaw(rewrite, record):
                return False
            return uncovers

        return was_there


def _buried(source: Conversation) -> set[str]:
    """The uuids of whole records inside unreadable lines; empty text for one that has none."""
    transcript = source.transcript
    unreadable = (record for record in transcript.records if record.role is Role.UNREADABLE)
    bodies = (body for record in unreadable for body in buried_records(transcript, record))
    return {as_text(body.get("uuid")) for body in bodies}


def _is_shared(source: Conversation, uuid: str) -> bool:
    """Two prompts under such a uuid need not be two branches."""
    transcript = source.transcript
    unknown = (record for record in transcript.records if record.role is Role.UNKNOWN)
    carriers = sum(transcript.body(record).get("uuid") == uuid for record in unknown)
    return uuid in source.graph.earlier_copies or carriers > 1


def _newly_live(rewrite: Rewrite) -> list[Record]:
    was_live = {record.uuid for record in rewrite.source.records}
    return [record for record in rewrite.output.records if record.uuid not in was_live]


def _parted(rewrite: Rewrite) -> Iterator[str]:
    """Find the calls and results that were a whole exchange in the source, and are not now."""
    source, output = rewrite.source, rewrite.output
    if not (unpaired := [f for f in output.findings if f.code in _UNPAIRED and f.line]):
        return
    known = {finding.line for finding in source.errors}
    whole = {exchange.call for exchange in exchanges(source.records)}
    for finding in unpaired:
        old = rewrite.original(output.transcript.records[(finding.line or 0) - 1])
        if old and old.line not in known and whole >= {*old.calls, *old.results}:
            yield f"{finding.code} at output line {finding.line}"


def _has_new_flaw(rewrite: Rewrite, record: Record) -> bool:
    original = rewrite.original(record)
    return original is not None and bool(record.flags & ~original.flags & Flag.FLAWS)


def _lost(rewrite: Rewrite, keeps_branch: bool) -> Iterator[str]:
    output = rewrite.output
    spoken = [record for record in rewrite.source.records if record.flags & Flag.PERSON]
    absent = {record.uuid for record in spoken} - {record.uuid for record in output.records}
    for stretch in earlier_history(output) if absent else ():  # A compaction took effect.
        absent.difference_update(record.uuid for record in stretch)
    for record in spoken:
        if record.uuid in absent and (keeps_branch or record.uuid not in output.graph.nodes):
            yield f"a person's message on source line {record.line} is no longer loaded"


def _changed(rewrite: Rewrite, old: Record, new: Record) -> Iterator[str]:
    if rewrite.output.graph.nodes[new.uuid] is not new:
        return  # An earlier copy, which the client does not load.
    if old.flags & Flag.PERSON and not rewrite.keeps_words(old, new):
        yield f"source line {old.line} loses a person's words"
    if not new.results:
        return
    before, after = _result_text(rewrite.source, old), _result_text(rewrite.output, new)
    added = set(_LABEL.sub("\n", after).split("\n")).difference(before.split("\n"))
    if added:  # A part that was no block may have been spelled out as text.
        content = blocks_of_type(rewrite.source.transcript.body(old), "tool_result")
        before = "\n".join([before, spelled(content), *strings(content)])
    succeeds_now = old.flags & ~new.flags & Flag.ERROR and len(new.results) == len(old.results)
    if len(new.results) > len(old.results) or succeeds_now or any(t not in before for t in added):
        yield f"source line {old.line} has a tool result that it did not have"


def _result_text(conversation: Conversation, record: Record) -> str:
    results = blocks_of_type(conversation.transcript.body(record), "tool_result")
    return "\n".join(content_text(result.get("content")) for result in results)
