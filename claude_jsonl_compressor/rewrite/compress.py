"""Compression: a boundary and a summary in place of the older records, then the raw tail."""

from dataclasses import dataclass
from functools import cached_property

from ..claude.topology import Conversation, Mode
from ..claude.topology.cut import NothingToGain, Partition
from ..claude.transcript.record import Flag
from ..claude.transcript.writing import NewCompaction, derived_uuids
from ..findings import FindingKind
from ..history import History
from ..history.rounds import Round, lineage_json, read_rounds
from ..history.stored import missing_history_findings
from ..model_summary.frame import Frame, InstalledSummary, build_frame, installed_recap
from ..model_summary.pack import Assignment
from ..model_summary.pack.evidence import earlier_words_item
from ..options import Options
from ..plan import Fate, Plan, Step
from ..recaps.budget import Budget
from ..recaps.recap import RecapOptions
from .carried_state import CarriedState, carried_state
from .gain import is_worthwhile
from .side_records import PHYSICAL_TAIL, require_decided, surroundings
from .tail import Division, divide, plan_tail

STALE_THINKING = FindingKind(
    "thinking-kept",
    "warning",
    "Kept thinking is stale. A current client copes; an old one may fail.",
    "--drop-thinking removes it.",
)
TAIL_TRIMMED = FindingKind(
    "tail-trimmed", "note", "The tail was too heavy, so it has stubs; `recall` reads them back."
)
TAIL_UNLOADED = FindingKind(
    "tail-not-loaded",
    "warning",
    "Some kept records are off the last branch, and the client will not load them.",
    "--single-resume-chain joins the tail's roots.",
)
# The client's own compaction allows invoked skills about as much.
_MOST_CARRIED_TOKENS = 25_000
_LEAST_CARRIED_TOKENS = 3000


@dataclass(frozen=True)
class Compression:
    """All that both passes work out alike, before any summary exists."""

    options: Options
    budget: Budget
    carried: CarriedState
    division: Division
    history: History  # All of it, the tail too.

    @property
    def partition(self) -> Partition:
        return self.division.partition

    @cached_property
    def frame(self) -> Frame:
        verbatim = self.options.cut.preserve_prior_summaries_verbatim
        return build_frame(self.partition, self.history, self.budget, verbatim)

    @cached_property
    def assignment(self) -> Assignment:
        return assignment_for(self.partition, self.options, self.frame)

    def recap(self, template: str | None) -> InstalledSummary:
        handoff, restored = self.options.evidence.handoff_summary, self.carried.text
        options = RecapOptions(template=template, handoff=handoff, restored=restored)
        verbatim = self.options.cut.preserve_prior_summaries_verbatim
        return installed_recap(self.partition, self.history, self.budget, verbatim, options)


def prepare(
    conversation: Conversation,
    options: Options,
    history: History,
    *,
    at: int | None = None,
    for_recap: bool = False,
) -> Compression:
    """`at` is the cut of a stored pack."""
    require_decided(conversation, options.side_records)
    cut = options.cut
    division = divide(conversation, cut, history.present, at=at, for_recap=for_recap)
    parts = division.partition
    least = parts.tail_tokens, sum(record.length for record in parts.tail)
    if not division.trimmed and not is_worthwhile(conversation, *least):
        raise NothingToGain(
            "Nearly all of the session is in records that must stay.",
            remedy="" if cut.trim_tail else "--trim-tail stubs bulky tool content among them.",
        )
    room = min(max(conversation.tokens // 16, _LEAST_CARRIED_TOKENS), _MOST_CARRIED_TOKENS)
    left = cut.target_estimated_tokens and max(cut.target_estimated_tokens - parts.tail_tokens, 2)
    plan_room = left // 4 if left else _MOST_CARRIED_TOKENS
    carried = carried_state(parts, history, min(room, plan_room), plan_room)
    tokens_left = left - carried.tokens if left else None
    estimator = conversation.transcript.estimator
    budget = Budget.for_compression(cut, parts.summary_tokens, tokens_left, estimator)
    return Compression(options, budget, carried, division, history)


def assignment_for(parts: Partition, options: Options, frame: Frame) -> Assignment:
    # A summary cannot cite the anchors of a session that was picked up.
    spoken = [m for m in frame.appendix.words.messages if not (m.label or m.is_picked_up)]
    uuids = {message.uuid for message in spoken if message.uuid}
    shown = {
        uuid
        for record in parts.summarized
        if (record.uuid in uuids or record.copy_of in uuids) and record.flags & Flag.PERSON
        for uuid in {record.uuid, record.copy_of} & uuids
    }
    earlier_words = [earlier_words_item(m.anchor, m.text) for m in spoken if m.uuid not in shown]
    return Assignment(parts, options, frame.allowance, frame.history, earlier_words)


def plan_compression(compression: Compression, summary: InstalledSummary, source_path: str) -> Plan:
    """Plan the compressed session. `source_path` is where the source will be kept."""
    parts, options = compression.partition, compression.options
    conversation = parts.conversation
    # A boundary, a summary and the carried attachments open the conversation.
    seed = f"{conversation.transcript.fingerprint.sha256}/{len(parts.tail)}"
    uuids = derived_uuids(seed, 2 + len(compression.carried.attachments))
    tail = plan_tail(compression.division, options.cut, options.selection, uuids[-1])
    listed = uuids + tail.loaded
    compaction = _compaction(compression, summary, source_path, uuids, tail.loaded)
    opening = compaction.lines(conversation.transcript)

    kept = [step.source for step in tail.steps if step.source]
    around = surroundings(
        conversation, options.side_records, kept, listed[-1], compression.division.trimmed
    )
    for fate, records in ((Fate.SUMMARIZED, parts.summarized), (Fate.KEPT, kept)):
        for record in records:
            around.fates[record.line - 1] = fate
    for line in tail.edited:
        around.fates[line - 1] = Fate.EDITED
    notes = [*parts.notes, *compression.carried.notes, *around.notes]
    notes += missing_history_findings(compression.history)
    if trimmed := len(compression.division.trimmed):
        notes.append(TAIL_TRIMMED.at(None, f"Records: {trimmed}."))
    if not options.cut.drop_thinking and any(record.flags & Flag.THINKING for record in kept):
        notes.append(STALE_THINKING.at(None))
    is_physical = conversation.mode is Mode.PHYSICAL_TAIL
    if is_physical:
        notes.append(PHYSICAL_TAIL.at(None))
    if unloaded := len(kept) - len(tail.loaded):
        notes.append(TAIL_UNLOADED.at(None, f"Records: {unloaded}."))
    steps = [*around.before, *map(Step.insert, opening), *tail.steps, *around.after]
    loads = None if is_physical else listed
    return Plan(conversation.transcript, steps, around.fates, loads, notes)


def _compaction(
    compression: Compression,
    summary: InstalledSummary,
    path: str,
    uuids: list[str],
    kept: list[str],
) -> NewCompaction:
    parts = compression.partition
    conversation = parts.conversation
    handoff = compression.options.evidence.handoff_summary
    current = Round(
        compression.history.present,
        "compress",
        path,
        conversation.transcript.fingerprint,
        conversation.leaf.uuid if conversation.leaf else "",
        conversation.mode.value,
        tuple(handoff.split("\n")) if handoff else (),
        parts.summarized[-1].uuid,
    )
    added = conversation.transcript.estimator.prose(summary.text) + compression.carried.tokens
    return NewCompaction(
        uuids=uuids,
        summary=summary.text,
        attachments=compression.carried.attachments,
        last_summarized=parts.summarized[-1],
        first_kept=parts.tail[0] if parts.tail else None,
        kept=kept,
        tokens_before=conversation.tokens,
        tokens_after=added + parts.tail_tokens,
        discovered_tools=compression.carried.discovered_tools,
        lineage=lineage_json(current, read_rounds(conversation.transcript)),
        summary_facts=summary.metadata,
    )
