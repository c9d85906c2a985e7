"""What becomes of the lines that are not live conversation. Compress and trim share it."""

from collections import Counter
from dataclasses import dataclass

from ..errors import CompressorError, UsageError
from ..findings import Finding, FindingKind
from ..history.compactions import earlier_history
from ..options import CheckpointPolicy, SideRecords
from ..plan import Fate, Step
from ..text import one_line
from ..topology import Conversation
from ..transcript import Flag, Record, Role
from ..transcript.record_types import role_of
from ..transcript.spans import DELETE, Edit

UNKNOWN_DROPPED = FindingKind(
    "unknown-records-dropped",
    "warning",
    "Records of unknown type were dropped.",
    "--keep-record-type TYPE keeps them, though they may hold rewound text.",
)
PHYSICAL_TAIL = FindingKind(
    "physical-tail",
    "warning",
    "The file was taken as it lies, so rewound text may be in the output.",
)
_FATES = {
    Role.PROGRESS: Fate.PROGRESS,
    Role.POINTER: Fate.BOOKKEEPING,
    Role.STATE: Fate.BOOKKEEPING,
    Role.REBUILT: Fate.BOOKKEEPING,
    Role.CHECKPOINT: Fate.CHECKPOINT_DROPPED,
    Role.TEXT_COPY: Fate.TEXT_COPY,
    Role.CHANGES_LOADING: Fate.UNKNOWN_TYPE,
    Role.UNKNOWN: Fate.UNKNOWN_TYPE,
    Role.BLANK: Fate.BLANK,
    Role.UNREADABLE: Fate.UNREADABLE,
}
_CHOOSABLE = (Role.UNKNOWN, Role.CHANGES_LOADING)
_LAST_PROMPT_LENGTH = 200


class UndecidedRecordType(CompressorError):
    """The session has records that change what the client loads, in ways we have not measured."""

    code = "record-type-undecided"


@dataclass(frozen=True, slots=True)
class Surroundings:
    """The steps around the conversation, and every line's fate but for the live ones."""

    before: list[Step]
    after: list[Step]
    fates: list[Fate]
    notes: list[Finding]


def require_decided(conversation: Conversation, options: SideRecords) -> None:
    decided = {*options.keep_record_type, *options.drop_record_type}
    if known := sorted(name for name in decided if role_of(name) not in _CHOOSABLE):
        raise UsageError(f"The record type {known[0]} is known, so its handling cannot be chosen.")
    for record in conversation.transcript.records:
        if record.role is Role.CHANGES_LOADING and record.type not in decided:
            name = one_line(record.type, 60)
            raise UndecidedRecordType(
                f"A {name} record may change what the client loads.",
                remedy=f"Pass --keep-record-type {name}, which may keep rewound text, or "
                f"--drop-record-type {name}, which may bring back content that it hid.",
                line=record.line,
            )


def surroundings(
    conversation: Conversation, options: SideRecords, kept: list[Record], leaf: str
) -> Surroundings:
    """`kept` are the live records that stay, and `leaf` is the uuid for the pointer."""
    records = conversation.transcript.records
    state = {record.type: record for record in records if record.role is Role.STATE}
    odd = [record for record in records if record.role in _CHOOSABLE]
    chosen = [record for record in odd if record.type in options.keep_record_type]
    before = [Step(record) for record in _checkpoints(records, options, kept)]
    after = [Step(record) for record in sorted([*chosen, *state.values()])]
    after.append(_pointer(conversation, leaf))

    fates = unloaded_fates(conversation)
    for step in before + after:
        if step.source:
            fates[step.source.line - 1] = Fate.EDITED if step.edits else Fate.KEPT
    decided = {*options.keep_record_type, *options.drop_record_type}
    dropped = Counter(record.type for record in odd if record.type not in decided)
    counts = ", ".join(f"{one_line(t, 40) or '(no type)'}: {n}" for t, n in dropped.most_common(20))
    return Surroundings(
        before, after, fates, [UNKNOWN_DROPPED.at(None, f"{counts}.")] * bool(counts)
    )


def unloaded_fates(conversation: Conversation) -> list[Fate]:
    """Each line's fate if it is not kept. A live record's is REMOVED."""
    nodes, fates = conversation.graph.nodes, []
    node, inactive, removed = Role.NODE, Fate.INACTIVE, Fate.REMOVED
    for record in conversation.transcript.records:
        if record.role is not node:
            fates.append(_FATES[record.role])
        elif record.flags & Flag.SIDECHAIN:
            fates.append(Fate.SIDECHAIN)
        else:
            fates.append(inactive if nodes[record.uuid] is record else Fate.REPEAT)
    for stretch in earlier_history(conversation):
        for record in stretch:
            fates[record.line - 1] = Fate.BEFORE_COMPACTION
    for record in conversation.records:
        fates[record.line - 1] = removed
    return fates


def _checkpoints(records: list[Record], options: SideRecords, kept: list[Record]) -> list[Record]:
    """Those of dead branches too: file rewind needs them, and they hold no conversation."""
    if options.checkpoint_policy == CheckpointPolicy.NONE:
        return []
    found = [record for record in records if record.role is Role.CHECKPOINT]
    if options.checkpoint_policy == CheckpointPolicy.ACTIVE_CORRELATED:
        uuids = {record.uuid for record in kept if record.type == "user"}
        starts = [r.line for r in found if r.parent in uuids] + [record.line for record in kept]
        first = min(starts, default=len(records))
        found = [record for record in found if record.line >= first]
    cap = options.max_file_history_snapshots
    snapshots = [record for record in found if record.type == "file-history-snapshot"]
    if cap is None or len(snapshots) <= cap:
        return found
    return [record for record in found if cap and record.line >= snapshots[-cap].line]


def _pointer(conversation: Conversation, leaf: str) -> Step:
    transcript = conversation.transcript
    last = next((r for r in reversed(transcript.records) if r.role is Role.POINTER), None)
    members: dict[str, object] = {"leafUuid": leaf}
    # The picker titles an unnamed session by this member, or failing that by its first prompt.
    had_one = last is not None and "lastPrompt" in transcript.body(last)
    records = reversed(conversation.records) if had_one else conversation.records
    if prompt := next((record for record in records if record.is_prompt), None):
        members["lastPrompt"] = one_line(transcript.words(prompt), _LAST_PROMPT_LENGTH)
    if conversation.session_id:
        members["sessionId"] = conversation.session_id
    if last is None:
        return Step.insert({"type": "last-prompt", **members})
    members = {"lastPrompt": DELETE, "explicit": DELETE, **members}
    return Step(last, [Edit((name,), value) for name, value in members.items()])
