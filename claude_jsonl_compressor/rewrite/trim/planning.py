"""A trim's plan: the live records in one line of parents, less what was chosen to go."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...claude.topology import Conversation, Mode
from ...claude.topology.cut import NothingToGain
from ...claude.transcript import Flag, Record
from ...claude.transcript.boundary import LINEAGE_KEY, METADATA, PRESERVED_LIST, PRESERVED_SEGMENT
from ...claude.transcript.parsing import as_object
from ...claude.transcript.record_types import CONTEXT_USAGE
from ...claude.transcript.spans import DELETE, Edit
from ...findings import FindingKind
from ...history.rounds import Round, lineage_json, next_round_number, read_rounds
from ...options import Selection, SideRecords, require_at_least
from ...plan import Fate, Plan, Step
from ..huge_copies import HUGE, huge_copy_edits
from ..side_records import PHYSICAL_TAIL, require_decided, surroundings
from .choosing import chosen
from .recency import DEFAULT_KEEP_RECENT, first_recent
from .removal import RemovalKind, edits_by_line
from .sizes import request_characters

RECENT_YIELDED = FindingKind(
    "recent-records-yielded",
    "note",
    "The newest records are heavy, so fewer than 20 were spared.",
    "--keep-recent N spares N, whatever their size.",
)
# The client judges how full it is from these, and would compact at once.
_NO_USAGE = (Edit(("message", "usage"), dict.fromkeys((*CONTEXT_USAGE, "output_tokens"), 0)),)
_UNLISTED = tuple(Edit((METADATA, name), DELETE) for name in (PRESERVED_LIST, PRESERVED_SEGMENT))


@dataclass(frozen=True, slots=True, kw_only=True)
class TrimOptions:
    """Each field is the flag of the same name."""

    keep_recent: int | None = None  # None: 20 messages, or fewer where they are heavy.
    target_estimated_tokens: int | None = None
    selection: Selection = Selection()  # noqa: RUF009 - frozen
    side_records: SideRecords = SideRecords()  # noqa: RUF009 - frozen

    def __post_init__(self) -> None:
        require_at_least("--keep-recent", self.keep_recent, 0)
        require_at_least("--target-estimated-tokens", self.target_estimated_tokens, 1000)
        self.side_records.require_fits(self.selection)


@dataclass(frozen=True, slots=True)
class Characters:
    """An estimate of the messages in the client's next request, as JSON."""

    before: int
    after: int


@dataclass(frozen=True, slots=True)
class Trim:
    plan: Plan
    round: int
    removed: dict[str, int]
    characters: Characters


def plan_trim(conversation: Conversation, options: TrimOptions, source_path: str) -> Trim:
    """`source_path` is where the source will be kept."""
    require_decided(conversation, options.side_records)
    transcript, live = conversation.transcript, conversation.records
    rounds = read_rounds(transcript)
    number = next_round_number(rounds, transcript, live)
    removals = chosen(conversation, number, options.keep_recent, options.target_estimated_tokens)
    counts = Counter(removal.kind for removal in removals)
    thinking, rest = request_characters(conversation)
    characters = Characters(thinking + rest, max(rest - sum(r.characters for r in removals), 0))
    changes = edits_by_line(removals)
    changes |= {record.line: None for record in transcript.among(live, Flag.BLOCKED)}
    left = conversation.tokens - sum(removal.tokens for removal in removals)
    del removals
    for record in (record for record in live if record.length >= HUGE):
        planned = changes.get(record.line, ())
        if planned is not None and (edits := huge_copy_edits(transcript, record, planned)):
            changes[record.line] = (*planned, *edits)
            counts[RemovalKind.COPY] += 1

    leaf = conversation.leaf.uuid if conversation.leaf else ""
    current = Round(number, "trim", source_path, transcript.fingerprint, leaf, conversation.mode)
    # With the size at hand, `list` need not read the whole file.
    lineage = lineage_json(current, rounds) | {"estimatedTokens": left}
    plan = _plan(conversation, options, changes, lineage)
    if options.keep_recent is None and first_recent(live, None) > first_recent(
        live, DEFAULT_KEEP_RECENT
    ):
        plan.notes.append(RECENT_YIELDED.at(None))
    return Trim(plan, number, {kind.value: counts[kind] for kind in RemovalKind}, characters)


def _plan(
    conversation: Conversation,
    options: TrimOptions,
    changes: dict[int, Sequence[Edit] | None],
    lineage: object,
) -> Plan:
    kept = [record for record in conversation.records if changes.get(record.line, ()) is not None]
    if not any(record.is_message for record in kept):
        raise NothingToGain("The session holds nothing but thinking.")
    as_it_lies = conversation.mode is Mode.PHYSICAL_TAIL
    if as_it_lies:  # There, preserved records still stand before their boundary.
        opening = Flag.BOUNDARY | Flag.SUMMARY  # A mod's rows are in their places already.
        kept.sort(key=lambda record: not record.flags & opening or bool(record.flags & Flag.BUILT))
    around = surroundings(conversation, options.side_records, kept, kept[-1].uuid, changes)
    steps, parent = list(around.before), None
    for record in kept:
        edits = changes.pop(record.line, None) or ()
        if extra := _bookkeeping(conversation, record):
            edits = (*edits, *extra) if edits else extra
        if parent is None:
            edits = (*edits, Edit((LINEAGE_KEY,), lineage))
        around.fates[record.line - 1] = Fate.EDITED if edits else Fate.KEPT
        if parent != record.parent or record.flags & (Flag.BAD_PARENT | Flag.NO_PARENT_MEMBER):
            edits = (*edits, Edit(("parentUuid",), parent))
        steps.append(Step(record, edits))
        parent = record.uuid
    loads = None if as_it_lies else [record.uuid for record in kept]
    notes = around.notes + [PHYSICAL_TAIL.at(None)] * as_it_lies
    return Plan(conversation.transcript, steps + around.after, around.fates, loads, notes)


def _bookkeeping(conversation: Conversation, record: Record) -> Sequence[Edit]:
    if record.context and not record.flags & Flag.BAD_MESSAGE:
        return _NO_USAGE
    if record.flags & Flag.BOUNDARY:
        # The parents now say it all, and a list that names a dropped record is void.
        metadata = as_object(conversation.transcript.body(record).get(METADATA))
        return [edit for edit in _UNLISTED if edit.path[-1] in metadata]
    return ()
