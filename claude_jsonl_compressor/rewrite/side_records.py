"""What becomes of the lines that are not live conversation. Compress and trim share it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..claude.topology import Conversation
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role, role_of
from ..claude.transcript.side_records import (
    NewPointer,
    UnknownRecord,
    changes_result,
    names_a_prompt,
    replacements_in,
)
from ..claude.transcript.spans import Edit
from ..errors import UsageError
from ..findings import Finding, FindingKind
from ..history.compactions import earlier_history
from ..options import CheckpointPolicy, SideRecords
from ..plan import Fate, Step
from ..text import one_line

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
_LONGEST_STATE = 16_000  # Bytes. A longer record of unknown type is taken for conversation.
_SHORTEST_ECHO = 4  # A shorter value turns up in any text by chance.
_TEXT_MEMBER = re.compile(
    r"(?:^|[_-]|(?<=[a-z])(?=[A-Z]))"
    r"(?i:message|content|text|prompt|summary|input|output|result|thinking|command)s?$"
)
_TOKEN = re.compile(r"[!-~]{0,300}")
_PATH = re.compile(r"(?:~?/[^/\s]+/|[A-Za-z]:[\\/]|\\\\)[^\n]{0,1000}")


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
    """Plan the lines before and after the conversation.

    `kept` are the live records that stay, with `edits`. `leaf` is the uuid for the pointer.
    """
    transcript, fates = conversation.transcript, unloaded_fates(conversation)
    decided = {*options.keep_record_type, *options.drop_record_type}
    choosable = [record for record in transcript.records if record.role in _CHOOSABLE]
    by_role: defaultdict[Role, list[Record]] = defaultdict(list)
    for record in choosable:
        if record.type not in decided:
            by_role[record.role].append(record)
    unknown = _mere_state(transcript, _last_of_each(by_role[Role.UNKNOWN]), fates)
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
    """Keep a replacement only while its result is intact: it would be sent in place of a stub."""
    holders = {call: record for record in kept for call in record.results} if records else {}

    def is_intact(call: str) -> bool:
        if (holder := holders.get(call)) is None:
            return False
        return not changes_result(transcript, holder, call, edits.get(holder.line) or ())

    for record in records:
        entries = replacements_in(transcript, record)
        removals = [entry.removal for entry in entries if not is_intact(entry.call)]
        if len(removals) < len(entries):
            yield Step(record, removals)


def unloaded_fates(conversation: Conversation) -> list[Fate]:
    """Return each line's fate if it is not kept. A live record's is REMOVED."""
    nodes, fates = conversation.graph.nodes, []
    for record in conversation.transcript.records:
        if record.role is not Role.NODE:
            fates.append(_FATES[record.role])
        elif record.flags & Flag.SIDECHAIN:
            fates.append(Fate.SIDECHAIN)
        else:
            fates.append(Fate.INACTIVE if nodes[record.uuid] is record else Fate.REPEAT)
    for stretch in earlier_history(conversation):
        for record in stretch:
            fates[record.line - 1] = Fate.BEFORE_COMPACTION
    for record in conversation.records:
        fates[record.line - 1] = Fate.REMOVED
    return fates


def _checkpoints(records: list[Record], options: SideRecords, kept: list[Record]) -> list[Record]:
    """Choose the checkpoints to keep. File rewind needs those of rewound branches too."""
    if options.checkpoint_policy == CheckpointPolicy.NONE:
        return []
    found = [record for record in records if record.role is Role.CHECKPOINT]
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
    # The picker titles an unnamed session by the pointer's prompt, or else by its first one.
    had_one = last is not None and names_a_prompt(transcript, last)
    records = reversed(conversation.records) if had_one else conversation.records
    prompts = (transcript.words(record) for record in records if record.is_prompt)
    prompt = next((words for words in prompts if words[:1] not in "/!"), "")
    pointer = NewPointer(leaf, one_line(prompt, _LAST_PROMPT_LENGTH), conversation.session_id)
    return Step(last, pointer.edits()) if last else Step.insert(pointer.line())


def _mere_state(
    transcript: Transcript, records: Iterable[Record], fates: list[Fate]
) -> list[Record]:
    """Return the unknown records that are safe to keep.

    They hold only numbers, ids and paths, none of which is known from rewound text alone.
    """
    found = {r: values for r in records if (values := _plain_values(transcript, r)) is not None}
    wanted = {value for values in found.values() for value in values}
    dead = (Fate.INACTIVE, Fate.SIDECHAIN)
    lines = list(zip(transcript.records, fates, strict=True)) if wanted else []
    gone = (r for r, fate in lines if fate in dead or r.type == "queue-operation")
    echoes = _said_in(transcript, gone, wanted)
    echoes -= _said_in(transcript, (r for r, fate in lines if fate is Fate.REMOVED), echoes)
    return [record for record, values in found.items() if echoes.isdisjoint(values)]


def _plain_values(transcript: Transcript, record: Record) -> list[str] | None:
    """Return the ids and paths that a record holds, or None if it may hold conversation text."""
    if record.length > _LONGEST_STATE or not record.type:
        return None
    if role_of(record.type) is not Role.UNKNOWN:  # It is a message that lacks its uuid.
        return None
    unknown = UnknownRecord.read(transcript, record)
    if unknown.has_parent:  # It belongs to a branch.
        return None
    values = []
    for names, text in unknown.texts:
        is_plain = _TOKEN.fullmatch(text) or _PATH.fullmatch(text)
        if not is_plain or any(map(_TEXT_MEMBER.search, names)):
            return None
        if names and names[-1] and len(text) >= _SHORTEST_ECHO:
            values.append(text)
    return values


def _said_in(transcript: Transcript, records: Iterable[Record], values: set[str]) -> set[str]:
    unseen = set(values)
    for record in records:
        if not unseen:
            break
        text = RecordContent.parse(transcript.raw(record)).full_text
        unseen = {value for value in unseen if value not in text}
    return values - unseen
