"""Shrinking with no model: every turn stays, and stubs stand in for bulky tool content.

`removals.py` finds all that could go. This file chooses among that, and plans the live records in
one line of parents.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..checks.media import over_limits
from ..claude.topology import Conversation, Mode
from ..claude.topology.cut import NothingToGain, TargetNotReached
from ..claude.transcript.parts import Parts
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.spans import Edit
from ..claude.transcript.writing import lineage_edit, outdated_by_trim, parent_edits
from ..errors import require_at_least
from ..findings import FindingKind
from ..history.rounds import Round, lineage_json, next_round_number, read_rounds
from ..options import Selection, SideRecords
from ..plan import Fate, Plan, Step
from .removals import (
    Rank,
    Removal,
    RemovalKind,
    edits_by_line,
    huge_copy_edits,
    just_enough,
    survey,
    thinking_edits,
)
from .side_records import PHYSICAL_TAIL, require_decided, surroundings

RECENT_YIELDED = FindingKind(
    "recent-records-yielded",
    "note",
    "The newest records are heavy, so fewer than 20 were spared.",
    "--keep-recent N spares N, whatever their size.",
)

_DEFAULT_KEEP_RECENT = 20
# It is fixed, and no share of the session, or each trim would narrow the window for the next.
_DEFAULT_RECENT_TOKENS = 4000
# The characters of the client's lists of skills and agents, with nothing installed.
_ANNOUNCEMENTS = 11_000
_SAMPLE = 1500  # A session with more records is measured on this many.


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
    """Plan a trim. `source_path` is where the source will be kept."""
    require_decided(conversation, options.side_records)
    transcript, live = conversation.transcript, conversation.records
    rounds = read_rounds(transcript)
    number = next_round_number(rounds, transcript, live)
    removals = _chosen(conversation, number, options.keep_recent, options.target_estimated_tokens)
    counts = Counter(removal.kind for removal in removals)
    thinking, rest = _request_characters(conversation)
    characters = Characters(thinking + rest, max(rest - sum(r.characters for r in removals), 0))
    changes = edits_by_line(removals)
    changes |= {record.line: None for record in transcript.among(live, Flag.BLOCKED)}
    left = conversation.tokens - sum(removal.tokens for removal in removals)
    del removals
    for record in live:
        planned = changes.get(record.line, ())
        if planned is not None and (edits := huge_copy_edits(transcript, record, planned)):
            changes[record.line] = (*planned, *edits)
            counts[RemovalKind.COPY] += 1

    leaf = conversation.leaf.uuid if conversation.leaf else ""
    current = Round(number, "trim", source_path, transcript.fingerprint, leaf, conversation.mode)
    plan = _plan(conversation, options, changes, lineage_edit(lineage_json(current, rounds), left))
    has_yielded = _first_recent(live, None) > _first_recent(live, _DEFAULT_KEEP_RECENT)
    if options.keep_recent is None and has_yielded:
        plan.notes.append(RECENT_YIELDED.at(None))
    return Trim(plan, number, {kind.value: counts[kind] for kind in RemovalKind}, characters)


def _plan(
    conversation: Conversation,
    options: TrimOptions,
    changes: dict[int, Sequence[Edit] | None],
    lineage: Edit,
) -> Plan:
    kept = [record for record in conversation.records if changes.get(record.line, ()) is not None]
    if not any(record.is_message for record in kept):
        raise NothingToGain("The session holds nothing but thinking.")
    is_physical = conversation.mode is Mode.PHYSICAL_TAIL
    if is_physical:  # There, preserved records still stand before their boundary.
        opening = Flag.BOUNDARY | Flag.SUMMARY  # A mod's rows are in their places already.
        kept.sort(key=lambda record: not record.flags & opening or bool(record.flags & Flag.BUILT))
    around = surroundings(conversation, options.side_records, kept, kept[-1].uuid, changes)
    steps, parent = list(around.before), None
    for record in kept:
        edits = changes.pop(record.line, None) or ()
        if extra := outdated_by_trim(conversation.transcript, record):
            edits = (*edits, *extra) if edits else extra
        if parent is None:
            edits = (*edits, lineage)
        around.fates[record.line - 1] = Fate.EDITED if edits else Fate.KEPT
        if link := parent_edits(record, parent):
            edits = (*edits, *link)
        steps.append(Step(record, edits))
        parent = record.uuid
    loads = None if is_physical else [record.uuid for record in kept]
    notes = [*around.notes, PHYSICAL_TAIL.at(None)] if is_physical else around.notes
    return Plan(conversation.transcript, steps + around.after, around.fates, loads, notes)


def tokens_after_trim(conversation: Conversation) -> int:
    """Return what a trim with no options would leave. `inspect` asks, to foresee the result."""
    transcript = conversation.transcript
    round_ = next_round_number(read_rounds(transcript), transcript, conversation.records)
    candidates = _candidates(conversation, round_, None, sparing=True)
    return conversation.tokens - sum(removal.tokens for removal, recent in candidates if not recent)


def _chosen(
    conversation: Conversation, round_: int, keep_recent: int | None, target: int | None
) -> list[Removal]:
    if target and conversation.tokens <= target:
        raise NothingToGain(
            f"At about {conversation.tokens:,} tokens, the session meets the target."
        )
    certain: list[Removal] = []
    possible: list[Removal] = []
    spared = 0
    unsendable = _unsendable(conversation, conversation.records if target else [])
    for removal, recent in _candidates(conversation, round_, keep_recent, sparing=not target):
        if recent:
            spared += removal.tokens
        elif removal.rank is Rank.STALE or removal.record.line in unsendable:
            certain.append(removal)
        else:
            possible.append(removal)
    if not target:
        return certain + possible
    excess = conversation.tokens - sum(removal.tokens for removal in certain) - target
    taken = just_enough(possible, excess)
    if (short := excess - sum(removal.tokens for removal in taken)) > 0:
        raise TargetNotReached(
            f"A trim can reach about {target + short:,} tokens, not {target:,}.",
            remedy="--keep-recent 0 gets there, by trimming the newest messages too."
            if spared >= short
            else "Only `compress` can get there, since it also summarizes what was said.",
            reachable_tokens=target + short,
        )
    return certain + taken


def _candidates(
    conversation: Conversation, round_: int, keep_recent: int | None, *, sparing: bool
) -> Iterator[tuple[Removal, bool]]:
    """Yield each possible removal, and whether its record is too recent to trim."""
    live = conversation.records
    # All thinking, the newest too: any edit makes later thinking invalid.
    for record in conversation.transcript.among(live, Flag.THINKING):
        edits = thinking_edits(conversation.transcript, record)
        tokens = record.tokens if edits is None else record.thinking_tokens
        yield Removal(record, RemovalKind.THINKING, Rank.STALE, tokens, 0, edits), False
    newest = live[_first_recent(live, keep_recent) :]
    recent = {record.line for record in newest} - _unsendable(conversation, newest)
    for removal in survey(conversation, live, round_, sparing=sparing):
        yield removal, removal.record.line in recent and removal.kind is not RemovalKind.LISTING


def _unsendable(conversation: Conversation, records: list[Record]) -> set[int]:
    """Return the lines with an image or a document that no request can take."""
    return {flaw.record.line for flaw in over_limits(conversation.transcript, records)[0]}


def _first_recent(live: list[Record], keep_recent: int | None) -> int:
    """Return the index of the oldest record that is recent, and so keeps its content.

    Only messages count. By default, fewer are spared where they are heavy.
    """
    left = _DEFAULT_KEEP_RECENT if keep_recent is None else keep_recent
    tokens = 0
    for index in range(len(live) - 1, -1, -1):
        record = live[index]
        weight = record.tokens - record.thinking_tokens
        tokens += weight
        if not left or (keep_recent is None and tokens > _DEFAULT_RECENT_TOKENS):
            return index + 1
        if record.is_message and weight > 0:
            left -= 1
    return 0


def _request_characters(conversation: Conversation) -> tuple[int, int]:
    """Estimate the characters of the request's thinking, and of all the rest.

    Signatures and base64 weigh more here than in tokens. A long session is sampled.
    """
    live, transcript = conversation.records, conversation.transcript
    thinking = _sampled(
        [record for record in live if record.flags & Flag.THINKING],
        lambda record: record.thinking_tokens,
        lambda record: Parts(transcript, record).thinking_characters,
    )
    # Images are few and far heavier than their tokens, so each is measured.
    images = sum(Parts(transcript, r).sent_characters for r in live if r.flags & Flag.IMAGE)
    rest = _sampled(
        [r for r in live if r.tokens > r.thinking_tokens and not r.flags & Flag.IMAGE],
        lambda record: record.tokens - record.thinking_tokens,
        lambda record: Parts(transcript, record).sent_characters,
    )
    return thinking, _ANNOUNCEMENTS + images + rest


def _sampled(
    records: list[Record], tokens: Callable[[Record], int], measure: Callable[[Record], int]
) -> int:
    # Every nth record would be all calls or all results. The seed makes a dry run say the same.
    sample = sorted(random.Random(0).sample(records, min(len(records), _SAMPLE)))
    return sum(map(measure, sample)) * sum(map(tokens, records)) // (sum(map(tokens, sample)) or 1)
