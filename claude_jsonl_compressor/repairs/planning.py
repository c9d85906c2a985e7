"""Run the chosen rules over a draft until none finds anything, and make that a plan."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..checks import kinds
from ..checks.mending import lines_moved
from ..checks.rejection import MENDED_ERROR
from ..checks.stuck import stuck_reason
from ..claude.topology import Conversation, load
from ..claude.topology.conversation import refusal
from ..claude.topology.finding_kinds import POINTER_DIVERGED
from ..claude.topology.pointer import strands_newest_message
from ..claude.transcript.boundary import LINEAGE_KEY
from ..claude.transcript.parsing import as_text, encode
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role
from ..errors import CompressorError
from ..history.rounds import Round, lineage_json, next_round_number, read_rounds
from ..options import Selection
from ..plan import Plan, Step
from .draft import Detour, Draft, consequences
from .job import Change, Job, pointer_to
from .options import Repairs, Rule
from .rules.lines import drop_torn_lines
from .stages import STAGES, Effect, Stage

_ADD_THINKING = "Adding --rule thinking to the same run removes it."
_MOST_PASSES = 1000  # Each gap in a chain takes one.
# A line of its own, so that no record changes for it.
ROUND_RECORD = "jsonl-compressor-round"


class RepairUnsafe(CompressorError):
    """A rule could not be applied without changing which other records are live."""

    code = "repair-unsafe"


@dataclass(frozen=True, slots=True)
class Match:
    rule: Rule
    code: str
    """The damage, as `validate` names it."""
    line: int | None
    """In the source."""


@dataclass(frozen=True, slots=True)
class Repair:
    plan: Plan
    matches: list[Match]
    outcome: Conversation  # As drafted.
    source_line: Callable[
        [int | None], int | None
    ]  # Maps a line of `outcome` to its line in the source.


def plan_repair(source: Conversation, options: Repairs, source_path: str = "") -> Repair:
    """Apply the chosen rules. `source_path` is where the source will be kept."""
    if source.leaf is None:
        raise refusal(source)
    run = _Run(source, options)
    for _ in range(_MOST_PASSES):
        if not (found := _first_with_changes(run.job, run.draft)):
            return run.finish(source, source_path)
        run.apply(*found)
    raise RepairUnsafe("The rules do not come to an end.", remedy="Apply one --rule at a time.")


def second_scan(output: Conversation, options: Repairs) -> Rule | None:
    """Return a rule that would still change the output, if there is one."""
    if options.resume_leaf not in output.graph.nodes:  # Another rule may have removed the leaf.
        options = _without_pointer_rule(options)
    found = _first_with_changes(Job.of(output, options), Draft.of(output.transcript))
    return found[0].rule if found else None


def _without_pointer_rule(options: Repairs) -> Repairs:
    rules = tuple(rule for rule in options.rules if rule is not Rule.REWRITE_POINTER)
    return replace(options, rules=rules, resume_leaf=None)


def _first_with_changes(job: Job, draft: Draft) -> tuple[Stage, list[Change]] | None:
    job.left.clear()
    try:
        for stage in STAGES:
            if stage.rule in job.options.rules and (changes := list(stage.find(job))):
                return stage, changes
    except CompressorError as error:
        if (line := draft.origin_of(error.line)) == error.line:
            raise
        raise type(error)(error.cause, remedy=error.remedy, line=line, **error.details) from None
    return None


def _diverged(conversation: Conversation) -> bool:
    """Whether the pointer strands the newest message, even if another error hides that."""
    reported = any(finding.code == POINTER_DIVERGED.code for finding in conversation.errors)
    return reported or bool(strands_newest_message(conversation.graph, conversation.records))


class _Run:
    def __init__(self, source: Conversation, options: Repairs) -> None:
        self.draft, self.job = Draft.of(source.transcript), Job.of(source, options)
        self._matches: list[Match] = []

    def apply(self, stage: Stage, changes: list[Change]) -> None:
        before, old = self.job.conversation, self.draft
        self._count(stage, changes)
        self.draft = old.changed([*changes, *consequences(before, changes)])
        after = load(self.draft)
        if stage.effect is not Effect.RESHAPES:
            after = self._with_same_branch(stage, changes, after)
        if stage.effect is Effect.RESHAPES or any(change.joins for change in changes):
            touched = {old.origin_of(c.record.line) for c in changes if c.record and c.stales}
            self._mark_stale(after, lambda r: self.draft.origin_of(r.line) in touched)
        else:
            changed = {change.record for change in changes if change.stales}
            self._mark_stale(before, changed.__contains__)
        options = self.job.options
        if options.resume_leaf and any(
            c.bypassed and c.record and c.record.uuid == options.resume_leaf for c in changes
        ):
            options = _without_pointer_rule(options)
        self.job = replace(self.job, conversation=after, options=options)

    def _count(self, stage: Stage, changes: list[Change]) -> None:
        """A torn fragment that a salvage left on a line of its own is no second match."""
        for change in changes:
            record = change.record
            if not (stage.find is drop_torn_lines and record and record.offset < 0):
                line = self.draft.origin_of(record.line if record else None)
                self._matches += [Match(stage.rule, code, line) for code in change.mends]

    def _with_same_branch(
        self, stage: Stage, changes: list[Change], after: Conversation
    ) -> Conversation:
        """With the newest record gone, a rewound one may be the newest: then pin the leaf."""
        before = self.job.conversation
        dropped = {c.record.uuid for c in changes if c.record and c.bypassed and c.lines == ()}
        expected = {record.uuid for record in before.records} - dropped
        allowed = expected | {record.uuid for change in changes for record in change.joins}

        def is_same(conversation: Conversation) -> bool:
            live = {record.uuid for record in conversation.records}
            grew_by_right = live <= allowed or stage.effect is Effect.EXTENDS
            return bool(live) and expected <= live and grew_by_right

        diverges = any(finding.code == POINTER_DIVERGED.code for finding in after.errors)
        if (diverges and not _diverged(before)) or not is_same(after):
            after = self._pinned(changes, after)
        if not is_same(after):
            what = "change which other records are live" if expected else "leave no message"
            raise RepairUnsafe(
                f"The rule {stage.rule} would {what}.",
                remedy="`validate` lists the other damage; mend that first, with its --rule.",
                line=self._matches[-1].line,
            )
        return after

    def _pinned(self, changes: list[Change], after: Conversation) -> Conversation:
        before = self.job.conversation
        uuid = before.leaf and Detour(before.graph, changes).around(before.leaf.uuid)
        if not (leaf := after.graph.nodes.get(after.graph.resolve(as_text(uuid)) or "")):
            return after
        session = load(self.draft, Selection(resume_leaf=leaf.uuid)).session_id
        self.draft = self.draft.changed([pointer_to(after, leaf, session, pinned=True)])
        return load(self.draft)

    def _mark_stale(self, conversation: Conversation, is_changed: Callable[[Record], bool]) -> None:
        disturbed = False
        for record in conversation.records:
            disturbed = disturbed or is_changed(record)
            if disturbed and record.flags & Flag.THINKING:
                self.job.stale.add(record.uuid)

    def _mended_error(self, source: Conversation) -> str:
        """The uuid of the API error that the source ends in, if its apparent cause has gone."""
        if not (self.job.rejection and (reason := stuck_reason(source))):
            return ""
        still = stuck_reason(self.job.conversation)
        is_applied = any(match.rule == reason.rule for match in self._matches)
        has_gone = is_applied or still is None or still.message != reason.message
        return self.job.rejection.record.uuid if has_gone else ""

    def finish(self, source: Conversation, source_path: str) -> Repair:
        live, origin_of = self.job.conversation.records, self.draft.origin_of
        notes = list(self.job.left)
        if stale := next(
            (r for r in live if r.flags & Flag.THINKING and r.uuid in self.job.stale), None
        ):
            kind = replace(kinds.THINKING_STALE, rule=None, remedy=_ADD_THINKING)
            notes.append(kind.at(stale.line))
        plan = replace(
            self.draft.plan([record.uuid for record in live]),
            notes=[replace(note, line=origin_of(note.line)) for note in notes],
        )
        mended = self._mended_error(source) if self._matches else ""
        if mended or (self._matches and lines_moved(source, self.draft.records)):
            plan = _with_round(plan, source, source_path, self.job.conversation.session_id, mended)
        matches = sorted(self._matches, key=lambda match: match.line or 0)
        return Repair(plan, matches, self.job.conversation, origin_of)


def _with_round(
    plan: Plan, source: Conversation, source_path: str, session_id: str, mended_error: str
) -> Plan:
    """Add the record by which `recall` finds the repair's source, for earlier anchors.

    With `mended_error`, `validate` can tell that the API error at the end is from before.
    """
    transcript, leaf = source.transcript, source.leaf.uuid if source.leaf else ""
    earlier = read_rounds(transcript)
    number = next_round_number(earlier, transcript, source.records)
    current = Round(number, "repair", source_path, transcript.fingerprint, leaf, source.mode)
    session = {"sessionId": session_id} if session_id else {}
    body = {"type": ROUND_RECORD, **session, LINEAGE_KEY: lineage_json(current, earlier)}
    if mended_error:
        body[MENDED_ERROR] = mended_error
    steps, last = list(plan.steps), plan.steps[-1]
    # A pointer stays last, and a torn line stays the torn last line.
    stays_last = last.source is None or last.source.role is Role.POINTER
    is_torn = last.source is not None and last.source.role is Role.UNREADABLE and last.data is None
    steps.insert(-1 if stays_last or is_torn else len(steps), Step.insert(encode(body)))
    return replace(plan, steps=steps)
