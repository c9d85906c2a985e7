"""What a rule is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ...errors import UsageError
from ...findings import Finding
from ...options import require, require_at_least
from ...topology import Conversation
from ...transcript import Record, Transcript
from ...transcript.content import blocks
from ...transcript.spans import DELETE, Edit


class Rule(StrEnum):
    SALVAGE_LINES = "salvage-lines"
    DUPLICATES = "duplicates"
    TOOL_PAIRING = "tool-pairing"
    BLANK_TEXT = "blank-text"
    LONE_SURROGATES = "lone-surrogates"
    THINKING = "thinking"
    RELINK_PARENT = "relink-parent"
    REWRITE_POINTER = "rewrite-pointer"
    RENAME_TOOL_IDS = "rename-tool-ids"
    STUB_OVERSIZED = "stub-oversized"
    READ_PAGES = "remove-unsupported-read-pages"


SAFE_RULES = (
    Rule.SALVAGE_LINES,
    Rule.DUPLICATES,
    Rule.TOOL_PAIRING,
    Rule.BLANK_TEXT,
    Rule.LONE_SURROGATES,
    Rule.THINKING,
)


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


@dataclass(frozen=True, slots=True)
class Job:
    conversation: Conversation
    options: Repairs
    stale: set[str] = field(default_factory=set)  # Records whose thinking a rule has made stale.
    left: list[Finding] = field(default_factory=list)  # What a rule saw and would not touch.

    @property
    def transcript(self) -> Transcript:
        return self.conversation.transcript

    @property
    def records(self) -> list[Record]:
        """Those in scope. Of a repeated uuid only the last copy; the others follow its edits."""
        if self.options.scope is Scope.LIVE:
            return self.conversation.records
        nodes = self.conversation.graph.nodes
        return [r for r in self.transcript.records if not r.uuid or nodes[r.uuid] is r]

    def flagged(self, flags: int) -> list[Record]:
        return [record for record in self.records if record.flags & flags]


@dataclass(frozen=True, slots=True)
class Change:
    """What becomes of one line. Without a record, `lines` are added at the end of the file."""

    record: Record | None
    mends: Sequence[str] = ()  # For each match, the code of the damage.
    edits: Sequence[Edit] = ()
    lines: Sequence[bytes] | None = None  # In place of the line; none at all drops it.
    bypassed: bool = False  # Whatever links to the record must go around it.
    stales: bool = True  # What is sent changes here, so later thinking is stale.
    joins: Sequence[Record] = ()  # Records that become live, by design.


def without_blocks(
    transcript: Transcript, record: Record, doomed: dict[int, str], *, stales: bool = True
) -> Change:
    """`doomed` gives the damage at each position. A record that would be empty goes whole."""
    mends = list(doomed.values())
    if len(doomed) == len(blocks(transcript.body(record))):
        return Change(record, mends, lines=(), bypassed=True, stales=stales)
    edits = [Edit(("message", "content", position), DELETE) for position in doomed]
    return Change(record, mends, edits, stales=stales)
