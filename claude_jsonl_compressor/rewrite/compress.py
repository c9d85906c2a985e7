"""Compression: a boundary and a summary in place of the older records, then the raw tail."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ..claude.topology import Conversation, Mode
from ..claude.topology.cut import NothingToGain, Partition
from ..claude.transcript import Flag
from ..claude.transcript.boundary import (
    LINEAGE_KEY,
    LOGICAL_PARENT,
    METADATA,
    PRESERVED_LIST,
    PRESERVED_SEGMENT,
)
from ..claude.transcript.parsing import Json, as_text
from ..claude.transcript.tokens import utf8_size
from ..findings import FindingKind
from ..history import History
from ..history.rounds import Round, lineage_json, read_rounds
from ..history.stored import missing_history_findings
from ..model_summary.frame import Frame, InstalledSummary, build_frame, compose
from ..model_summary.pack import Assignment
from ..model_summary.pack.evidence import earlier_words_item
from ..options import Options
from ..plan import Fate, Plan, Step
from ..recaps.sections import recap_sections
from .carried_state import CarriedState, carried_state
from .division import Division, divide
from .gain import is_worthwhile
from .side_records import PHYSICAL_TAIL, require_decided, surroundings
from .tail import plan_tail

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
_CONTEXT_MEMBERS = ("userType", "entrypoint", "cwd", "sessionId", "version", "gitBranch", "slug")


@dataclass(frozen=True, slots=True)
class Compression:
    """All that both passes work out alike, before any summary exists."""

    assignment: Assignment
    frame: Frame
    carried: CarriedState
    division: Division
    history: History  # All of it, the tail too.


def prepare(
    conversation: Conversation,
    options: Options,
    timeline: History,
    *,
    at: int | None = None,
    for_recap: bool = False,
) -> Compression:
    """`at` is the cut of a stored pack."""
    require_decided(conversation, options.side_records)
    cut = options.cut
    division = divide(conversation, cut, timeline.present, at=at, for_recap=for_recap)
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
    carried = carried_state(parts, timeline, min(room, plan_room), plan_room)
    frame = build_frame(parts, timeline, cut, left - carried.tokens if left else None)
    return Compression(assignment_for(parts, options, frame), frame, carried, division, timeline)


def assignment_for(parts: Partition, options: Options, frame: Frame) -> Assignment:
    spoken = [message for message in frame.appendix.words.messages if not message.label]
    uuids = {message.uuid for message in spoken if message.uuid}
    shown = {
        uuid
        for record in parts.summarized
        if (record.uuid in uuids or record.copy_of in uuids) and record.flags & Flag.PERSON
        for uuid in {record.uuid, record.copy_of} & uuids
    }
    earlier_words = [earlier_words_item(m.anchor, m.text) for m in spoken if m.uuid not in shown]
    return Assignment(parts, options, frame.allowance, frame.timeline, earlier_words)


def recap_aim(partition: Partition, frame: Frame) -> int:
    whole = int(partition.summary_tokens / partition.conversation.transcript.estimator.dense_rate)
    return min(max(whole - utf8_size(frame.appendix.text), whole // 2), frame.allowance.limit)


def installed_recap(
    assignment: Assignment, frame: Frame, template: str | None = None, introduction: str = ""
) -> InstalledSummary:
    sections = recap_sections(
        frame.timeline,
        recap_aim(assignment.partition, frame),
        frame.allowance.limit,
        utf8_size,
        template=template,
        handoff=assignment.options.evidence.handoff_summary,
        folds_summaries=frame.prior_summaries == "fallback-folded",
    )
    return compose(frame, sections, introduction or frame.introduction("recap, made by code"))


def plan_compression(compression: Compression, summary: InstalledSummary, source_path: str) -> Plan:
    """`source_path` is where the source will be kept."""
    parts, options = compression.assignment.partition, compression.assignment.options
    conversation = parts.conversation
    opening = _opening_records(compression, summary)
    tail = plan_tail(compression.division, options.cut, options.selection, opening[-1]["uuid"])
    listed = [record["uuid"] for record in opening[1:]] + tail.loaded
    opening[0][METADATA] = _metadata(compression, summary, source_path, opening[0]["uuid"], listed)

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
    notes += missing_history_findings(compression.frame.timeline)
    if trimmed := len(compression.division.trimmed):
        notes.append(TAIL_TRIMMED.at(None, f"Records: {trimmed}."))
    if not options.cut.drop_thinking and any(record.flags & Flag.THINKING for record in kept):
        notes.append(STALE_THINKING.at(None))
    as_it_lies = conversation.mode is Mode.PHYSICAL_TAIL
    if as_it_lies:
        notes.append(PHYSICAL_TAIL.at(None))
    if unloaded := len(kept) - len(tail.loaded):
        notes.append(TAIL_UNLOADED.at(None, f"Records: {unloaded}."))
    steps = [*around.before, *map(Step.insert, opening), *tail.steps, *around.after]
    loads = None if as_it_lies else [opening[0]["uuid"], *listed]
    return Plan(conversation.transcript, steps, around.fates, loads, notes)


def _opening_records(compression: Compression, summary: InstalledSummary) -> list[Json]:
    """The boundary, the summary and carried attachments, each the parent of the next."""
    parts = compression.assignment.partition
    contents: list[Json] = [
        {"type": "system", "subtype": "compact_boundary", "content": "Conversation compacted"},
        {"type": "user", "message": {"role": "user", "content": summary.text}},
        *({"type": "attachment", "attachment": a} for a in compression.carried.attachments),
    ]
    contents[0] |= {
        "level": "info",
        "isMeta": False,
        LOGICAL_PARENT: parts.summarized[-1].uuid,
    }
    contents[1] |= {"isCompactSummary": True, "isVisibleInTranscriptOnly": True}
    contents[1][LINEAGE_KEY] = summary.metadata
    source, context = parts.conversation.transcript.fingerprint, _context(parts)
    records: list[Json] = []
    for index, content in enumerate(contents):
        # Derived, so that a dry run and the real run give the same bytes.
        seed = uuid.uuid5(uuid.NAMESPACE_OID, f"{source.sha256}/{len(parts.tail)}/{index}")
        links = {"parentUuid": records[-1]["uuid"] if records else None, "isSidechain": False}
        records.append(
            {**links, "uuid": str(uuid.UUID(int=seed.int, version=4)), **context, **content}
        )
    return records


def _context(parts: Partition) -> Json:
    """Just before the first kept record: older clients take the newest timestamp as the leaf."""
    body = parts.conversation.transcript.body((parts.tail or parts.summarized[-1:])[0])
    step = timedelta(milliseconds=-1 if parts.tail else 1)
    try:
        moment = datetime.fromisoformat(as_text(body.get("timestamp")))
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC) + step
    except (ValueError, OverflowError):
        moment = datetime.fromtimestamp(0, UTC)
    stamp = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"timestamp": stamp, **{name: body[name] for name in _CONTEXT_MEMBERS if name in body}}


def _metadata(
    compression: Compression, summary: InstalledSummary, path: str, anchor: str, listed: list[str]
) -> Json:
    assignment = compression.assignment
    conversation = assignment.partition.conversation
    handoff = assignment.options.evidence.handoff_summary
    current = Round(
        assignment.round,
        "compress",
        path,
        conversation.transcript.fingerprint,
        conversation.leaf.uuid if conversation.leaf else "",
        conversation.mode.value,
        tuple(handoff.split("\n")) if handoff else (),
        assignment.partition.summarized[-1].uuid,
    )
    added = conversation.transcript.estimator.prose(summary.text) + compression.carried.tokens
    return {
        "trigger": "manual",
        "preTokens": conversation.tokens,
        "postTokens": added + assignment.partition.tail_tokens,
        LINEAGE_KEY: lineage_json(current, read_rounds(conversation.transcript)),
        "preCompactDiscoveredTools": compression.carried.discovered_tools,
        # Anchored on the summary, a rewind to the first kept prompt would not stay rewound.
        PRESERVED_SEGMENT: {"anchorUuid": anchor, "headUuid": listed[0], "tailUuid": listed[-1]},
        PRESERVED_LIST: {"anchorUuid": anchor, "uuids": listed, "allUuids": listed},
    }
