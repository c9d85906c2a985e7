"""The list of rules. A new one is a file with its finding and its mend, and its entries here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Self

from ..checks import findings_of
from ..checks.flaws import Flaw
from ..checks.mending import RepairPromise
from ..checks.stuck import stuck_findings
from ..claude.topology import Conversation
from ..errors import UsageError
from ..findings import Finding
from ..options import require, require_at_least
from . import (
    blocks,
    content,
    lines,
    links,
    lost_history,
    oversized,
    read_pages,
    reply_ids,
    server_tools,
    title,
    tool_calls,
)
from .job import Change, Job, Scope

_SAFE, _ON_REQUEST = True, False


class Rule(StrEnum):
    is_safe: bool  # It applies where no rule is named.
    gives_up: str  # Completes "It gives up ...".

    def __new__(cls, name: str, is_safe: bool = False, gives_up: str = "") -> Self:
        rule = str.__new__(cls, name)
        rule._value_, rule.is_safe, rule.gives_up = name, is_safe, gives_up
        return rule

    SALVAGE_LINES = "salvage-lines", _SAFE, "torn fragments of lines"
    DUPLICATES = "duplicates", _SAFE
    TOOL_PAIRING = "tool-pairing", _SAFE, "calls and results that lack their other half"
    BLANK_TEXT = "blank-text", _SAFE
    LONE_SURROGATES = "lone-surrogates", _SAFE, "half characters"
    THINKING = "thinking", _SAFE, "thinking from the first change on"
    RELINK_PARENT = "relink-parent", _ON_REQUEST, "certainty that no rewound turn comes back"
    REWRITE_POINTER = "rewrite-pointer", _ON_REQUEST, "the client's choice of the branch"
    APPLY_COMPACTION = "apply-compaction", _ON_REQUEST, "the detail that the summary stands for"
    UNDO_COMPACTION = "undo-compaction", _ON_REQUEST, "the room that the compaction had freed"
    RENAME_REPLY_IDS = "rename-reply-ids", _ON_REQUEST, "the old message ids"
    RENAME_TOOL_IDS = "rename-tool-ids", _ON_REQUEST, "the old tool ids"
    STUB_OVERSIZED = "stub-oversized", _ON_REQUEST, "oversized content"
    READ_PAGES = "remove-unsupported-read-pages", _ON_REQUEST, "the record of which pages were read"
    BLOCK_SHAPES = "block-shapes", _SAFE
    REPEAT_TITLE = "repeat-title", _SAFE
    DROP_STRAY_MEMBERS = "drop-stray-members", _ON_REQUEST, "the stray members"
    STUB_REJECTED = "stub-rejected", _ON_REQUEST, "the blocks that the API rejects"
    DROP_SERVER_TOOLS = "drop-server-tools", _ON_REQUEST, "what server tools found"
    DROP_THINKING = "drop-thinking", _ON_REQUEST, "all thinking"


SAFE_RULES = tuple(rule for rule in Rule if rule.is_safe)


class Effect(Enum):
    """What a stage may do to the live conversation, besides what its changes name."""

    NONE = auto()
    EXTENDS = auto()
    RESHAPES = auto()


class Stage(NamedTuple):
    rule: Rule
    find: Callable[[Job], Iterable[Change]]
    effect: Effect = Effect.NONE


def _of_blocks(rule: Rule, flaws: Callable[[Job], Iterable[Flaw]]) -> Stage:
    return Stage(rule, blocks.mending(flaws, rule))


# Whatever brings records back comes before whatever removes the other halves of their exchanges.
STAGES = (
    Stage(Rule.SALVAGE_LINES, lines.salvage_records, Effect.RESHAPES),
    Stage(Rule.DUPLICATES, lines.drop_repeated_records, Effect.EXTENDS),
    Stage(Rule.REWRITE_POINTER, links.rewrite_pointer, Effect.RESHAPES),
    Stage(Rule.UNDO_COMPACTION, lost_history.undo_compaction, Effect.RESHAPES),
    Stage(Rule.RELINK_PARENT, links.relink_parent, Effect.RESHAPES),
    Stage(Rule.RELINK_PARENT, lost_history.undo_loop, Effect.RESHAPES),
    Stage(Rule.RELINK_PARENT, lost_history.rejoin_skipped_turns, Effect.RESHAPES),
    Stage(Rule.APPLY_COMPACTION, lost_history.apply_compaction, Effect.RESHAPES),
    Stage(Rule.RENAME_REPLY_IDS, reply_ids.rename_reply_ids, Effect.RESHAPES),
    Stage(Rule.SALVAGE_LINES, lines.drop_torn_lines, Effect.RESHAPES),
    Stage(Rule.LONE_SURROGATES, content.mend_surrogates),
    Stage(Rule.DUPLICATES, tool_calls.drop_repeated_exchanges),
    Stage(Rule.RENAME_TOOL_IDS, tool_calls.rename_tool_ids),
    Stage(Rule.TOOL_PAIRING, tool_calls.rejoin_exchanges),
    Stage(Rule.TOOL_PAIRING, tool_calls.drop_unpaired),
    Stage(Rule.DROP_SERVER_TOOLS, server_tools.drop_exchanges),
    Stage(Rule.TOOL_PAIRING, server_tools.mend_pairs),
    Stage(Rule.RENAME_TOOL_IDS, server_tools.rename_ids),
    _of_blocks(Rule.BLOCK_SHAPES, blocks.of_shape),
    _of_blocks(Rule.DROP_STRAY_MEMBERS, blocks.of_shape),
    Stage(Rule.BLANK_TEXT, content.drop_blank_text),
    _of_blocks(Rule.STUB_OVERSIZED, blocks.of_size),
    _of_blocks(Rule.BLOCK_SHAPES, blocks.of_media),
    _of_blocks(Rule.STUB_REJECTED, blocks.of_media),
    _of_blocks(Rule.STUB_REJECTED, blocks.rejected),
    Stage(Rule.STUB_OVERSIZED, oversized.stub_huge_lines),
    Stage(Rule.READ_PAGES, read_pages.remove_read_pages),
    Stage(Rule.DROP_THINKING, content.drop_all_thinking),
    Stage(Rule.THINKING, content.drop_thinking),
    Stage(Rule.REPEAT_TITLE, title.repeat_title),
)
# They report damage that stops no other command, and that `checks` therefore need not know.
DETECTORS: tuple[Callable[[Conversation], Iterable[Finding]], ...] = (
    title.find_buried,
    reply_ids.reused_reply_ids,
)


def all_findings(conversation: Conversation, *, api_error: bool = True) -> list[Finding]:
    own = (finding for detect in DETECTORS for finding in detect(conversation))
    findings = [*findings_of(conversation), *own]
    return [*stuck_findings(conversation, findings), *findings] if api_error else findings


@dataclass(frozen=True, slots=True, kw_only=True)
class Repairs:
    """Which rules to apply, and to what. Each field is the flag of the same name."""

    rules: tuple[Rule, ...] = SAFE_RULES
    scope: Scope = Scope.LIVE
    expect_matches: int | None = None
    only_invalid: bool = False
    resume_leaf: str | None = None

    def __post_init__(self) -> None:
        try:  # A caller may give the plain names.
            object.__setattr__(self, "rules", tuple(dict.fromkeys(map(Rule, self.rules))))
            object.__setattr__(self, "scope", Scope(self.scope))
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        require_at_least("--expect-matches", self.expect_matches, 0)
        require(
            not self.only_invalid or Rule.READ_PAGES in self.rules,
            f"--only-invalid goes with --rule {Rule.READ_PAGES}.",
        )
        require(
            self.resume_leaf is None or Rule.REWRITE_POINTER in self.rules,
            f"--resume-leaf goes with --rule {Rule.REWRITE_POINTER}.",
        )


def promise_of(options: Repairs) -> RepairPromise:
    relinking = {stage.rule for stage in STAGES if stage.effect is not Effect.NONE}
    return RepairPromise(
        find=all_findings,
        relinking_rules=relinking.intersection(options.rules),
        names_leaf=options.resume_leaf is not None,
    )
