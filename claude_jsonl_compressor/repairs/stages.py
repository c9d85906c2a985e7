"""The order in which the rules run, and all that `validate` reports."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from ..checks import findings_of
from ..checks.blocks import Flaw
from ..checks.mending import RepairPromise
from ..checks.stuck import stuck_findings
from ..claude.topology import Conversation
from ..claude.transcript.spans import DELETE, Edit
from ..findings import Finding
from .job import Change, Job
from .options import Repairs, Rule
from .rules import content, lines, links, media, tools


class Effect(Enum):
    """What a stage may do to the live conversation, besides what its changes name."""

    NONE = auto()
    EXTENDS = auto()
    RESHAPES = auto()


class Stage(NamedTuple):
    """One function of a rule. A rule may have several, at different places in the order."""

    rule: Rule
    find: Callable[[Job], Iterable[Change]]
    effect: Effect = Effect.NONE


def _mending(rule: Rule, flaws: Callable[[Job], Iterable[Flaw]]) -> Stage:
    """Make a stage of the flaws that name this rule. `checks` gives each with its edits."""

    def find(job: Job) -> Iterator[Change]:
        for flaw in flaws(job):
            if flaw.kind.rule == rule:
                # The client sends an attachment's stored rendering in place of its members.
                stale = [] if flaw.record.is_message else [Edit(("rendered",), DELETE)]
                yield Change(flaw.record, [flaw.kind.code], [*flaw.edits, *stale])

    return Stage(rule, find)


# Whatever brings records back comes before whatever removes the other halves of their exchanges.
STAGES = (
    Stage(Rule.SALVAGE_LINES, lines.salvage_records, Effect.RESHAPES),
    Stage(Rule.DUPLICATES, lines.drop_repeated_records, Effect.EXTENDS),
    Stage(Rule.REWRITE_POINTER, links.rewrite_pointer, Effect.RESHAPES),
    Stage(Rule.UNDO_COMPACTION, links.undo_compaction, Effect.RESHAPES),
    Stage(Rule.RELINK_PARENT, links.relink_parent, Effect.RESHAPES),
    Stage(Rule.RELINK_PARENT, links.undo_loop, Effect.RESHAPES),
    Stage(Rule.RELINK_PARENT, links.rejoin_skipped_turns, Effect.RESHAPES),
    Stage(Rule.APPLY_COMPACTION, links.apply_compaction, Effect.RESHAPES),
    Stage(Rule.RENAME_REPLY_IDS, content.rename_reply_ids, Effect.RESHAPES),
    Stage(Rule.SALVAGE_LINES, lines.drop_torn_lines, Effect.RESHAPES),
    Stage(Rule.LONE_SURROGATES, content.mend_surrogates),
    Stage(Rule.DUPLICATES, tools.drop_repeated_exchanges),
    Stage(Rule.RENAME_TOOL_IDS, tools.rename_tool_ids),
    Stage(Rule.TOOL_PAIRING, tools.rejoin_exchanges),
    Stage(Rule.TOOL_PAIRING, tools.drop_unpaired),
    Stage(Rule.DROP_SERVER_TOOLS, tools.drop_server_exchanges),
    Stage(Rule.TOOL_PAIRING, tools.mend_server_pairs),
    Stage(Rule.RENAME_TOOL_IDS, tools.rename_server_ids),
    _mending(Rule.BLOCK_SHAPES, content.misshapen_blocks),
    _mending(Rule.DROP_STRAY_MEMBERS, content.misshapen_blocks),
    Stage(Rule.BLANK_TEXT, content.drop_blank_text),
    _mending(Rule.STUB_OVERSIZED, media.oversized_media),
    _mending(Rule.BLOCK_SHAPES, media.broken_media),
    _mending(Rule.STUB_REJECTED, media.broken_media),
    _mending(Rule.STUB_REJECTED, media.rejected_blocks),
    Stage(Rule.STUB_OVERSIZED, media.stub_huge_lines),
    Stage(Rule.READ_PAGES, tools.remove_read_pages),
    Stage(Rule.DROP_THINKING, content.drop_all_thinking),
    Stage(Rule.THINKING, content.drop_thinking),
    Stage(Rule.REPEAT_TITLE, lines.repeat_title),
)
# These report damage that stops no other command, and that `checks` therefore need not know.
DETECTORS: tuple[Callable[[Conversation], Iterable[Finding]], ...] = (
    lines.find_buried_title,
    content.reused_reply_ids,
)


def all_findings(conversation: Conversation, *, api_error: bool = True) -> list[Finding]:
    own = (finding for detect in DETECTORS for finding in detect(conversation))
    findings = [*findings_of(conversation), *own]
    return [*stuck_findings(conversation, findings), *findings] if api_error else findings


def promise_of(options: Repairs) -> RepairPromise:
    relinking = {stage.rule for stage in STAGES if stage.effect is not Effect.NONE}
    return RepairPromise(
        find=all_findings,
        relinking_rules=relinking.intersection(options.rules),
        names_leaf=options.resume_leaf is not None,
    )
