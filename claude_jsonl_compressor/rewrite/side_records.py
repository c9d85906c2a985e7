"""What becomes of the lines that are not live conversation. Compress and trim share it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..claude.topology import Conversation
from ..claude.transcript import Flag, Record, Role, Transcript
from ..claude.transcript.content import blocks_of_type
from ..claude.transcript.parsing import Json, as_list, as_object, as_text, parse_line
from ..claude.transcript.record_types import role_of
from ..claude.transcript.spans import DELETE, Edit, splice
from ..errors import UsageError
from ..findings import Finding, FindingKind
from ..history.compactions import earlier_history
from ..options import CheckpointPolicy, SideRecords
from ..plan import Fate, Step
from ..text import one_line
from .unknown_records import mere_state

EditsByLine = Mapping[int, Sequence[Edit] | None]

UNKNOWN_DROPPED = FindingKind(
    "unknown-records-dropped",
    "warning",
    "Records of unknown type were dropped.",
    "--keep-record-type TYPE keeps them, though they may hold rewound text.",
)
UNKNOWN_KEPT = FindingKind(
    "unknown-records-kept",
    "note",
    "The last record of an unknown type was kept, since it holds no conversation text.",
    "--drop-record-type TYPE drops it.",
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
    Role.REPLACEMENTS: Fate.TEXT_COPY,
    Role.OBSOLETE: Fate.BOOKKEEPING,
    Role.UNKNOWN: Fate.UNKNOWN_TYPE,
    Role.BLANK: Fate.BLANK,
    Role.UNREADABLE: Fate.UNREADABLE,
}
_CHOOSABLE = frozenset({Role.UNKNOWN, Role.STATE, Role.REPLACEMENTS, Role.OBSOLETE})
_LAST_PROMPT_LENGTH = 200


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


def surroundings(
    conversation: Conversation,
    options: SideRecords,
    kept: list[Record],
    leaf: str,
    edits: EditsByLine | None = None,
) -> Surroundings:
    """`kept` are the live records that stay, with `edits`. `leaf` is the uuid for the pointer."""
    transcript, fates = conversation.transcript, unloaded_fates(conversation)
    decided = {*options.keep_record_type, *options.drop_record_type}
    choosable = [record for record in transcript.records if record.role in _CHOOSABLE]
    by_role: defaultdict[Role, list[Record]] = defaultdict(list)
    for record in choosable:
        if record.type not in decided:
            by_role[record.role].append(record)
    unknown = mere_state(transcript, _last_of_each(by_role[Role.UNKNOWN]), fates)
    chosen = [record for record in choosable if record.type in options.keep_record_type]

    before = [Step(record) for record in _checkpoints(transcript.records, options, kept)]
    after = [*map(Step, sorted([*chosen, *unknown, *_last_of_each(by_role[Role.STATE])]))]
    after[:0] = _replacements(transcript, by_role[Role.REPLACEMENTS], kept, edits or {})
    after.append(_pointer(conversation, leaf))
    for step in before + after:
        if step.source:
            fates[step.source.line - 1] = Fate.EDITED if step.edits else Fate.KEPT
    dropped = Counter(record.type for record in by_role[Role.UNKNOWN] if record not in unknown)
    notes = [UNKNOWN_DROPPED.at(None, _counts(dropped))] if dropped else []
    if unknown:
        notes.append(UNKNOWN_KEPT.at(None, _counts(Counter(record.type for record in unknown))))
    return Surroundings(before, after, fates, notes)


def _last_of_each(records: list[Record]) -> Iterable[Record]:
    return {record.type: record for record in records}.values()


def _counts(types: Counter[str]) -> str:
    counts = (f"{one_line(name, 40) or '(no type)'}: {n}" for name, n in types.most_common(20))
    return f"{', '.join(counts)}."


def _replacements(
    transcript: Transcript, records: list[Record], kept: list[Record], edits: EditsByLine
) -> Iterator[Step]:
    """An entry goes with its result. It would be sent even in place of a stub."""
    holders = {call: record for record in kept for call in record.results} if records else {}

    def is_intact(call: str) -> bool:
        if (holder := holders.get(call)) is None:
            return False
        raw = transcript.raw(holder)
        return _result(raw, call) == _result(splice(raw, edits.get(holder.line) or ()), call)

    for record in records:
        entries = as_list(transcript.body(record).get("replacements"))
        calls = [as_text(as_object(entry).get("toolUseId")) for entry in entries]
        gone = [index for index, call in enumerate(calls) if not is_intact(call)]
        if len(gone) < len(entries):
            yield Step(record, [Edit(("replacements", index), DELETE) for index in gone])


def _result(raw: bytes, call: str) -> list[Json]:
    results = blocks_of_type(parse_line(raw)[0] or {}, "tool_result")
    return [block for block in results if block.get("tool_use_id") == call]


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
    checkpoint = Role.CHECKPOINT
    found = [record for record in records if record.role is checkpoint]
    if found and options.checkpoint_policy == CheckpointPolicy.ACTIVE_CORRELATED:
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
    prompts = (transcript.words(record) for record in records if record.is_prompt)
    if prompt := next((words for words in prompts if words[:1] not in "/!"), ""):
        members["lastPrompt"] = one_line(prompt, _LAST_PROMPT_LENGTH)
    if conversation.session_id:
        members["sessionId"] = conversation.session_id
    if last is None:
        return Step.insert({"type": "last-prompt", **members})
    members = {"lastPrompt": DELETE, "explicit": DELETE, **members}
    return Step(last, [Edit((name,), value) for name, value in members.items()])
