"""The names of the repair rules, and the options that choose among them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from ..errors import UsageError, require, require_at_least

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


class Scope(StrEnum):
    LIVE = "live"
    ALL = "all"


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
