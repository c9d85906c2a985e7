"""What a caller may choose. Each field is the flag of the same name."""

from dataclasses import dataclass
from enum import StrEnum

from .errors import require, require_at_least

DEFAULT_TARGET_RATIO = 0.30
DEFAULT_MIN_RECENT_RECORDS = 120
DEFAULT_RECAP_TOKENS = 25_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Controls over which records are live. The defaults load what the client loads."""

    resume_leaf: str | None = None
    strict_pointer: bool = False
    max_post_last_prompt_extension: int | None = None
    preserve_physical_tail: bool = False
    single_resume_chain: bool = False

    def __post_init__(self) -> None:
        require_at_least("--max-post-last-prompt-extension", self.max_post_last_prompt_extension, 0)
        require(
            sum([self.resume_leaf is not None, self.is_strict, self.preserve_physical_tail]) < 2,
            "Choose one of --resume-leaf, --preserve-physical-tail and the strict pointer flags.",
        )
        require(
            self.preserve_physical_tail or not self.single_resume_chain,
            "--single-resume-chain needs --preserve-physical-tail.",
        )

    @property
    def is_strict(self) -> bool:
        return self.strict_pointer or self.max_post_last_prompt_extension is not None


class CheckpointPolicy(StrEnum):
    ACTIVE_CORRELATED = "active-correlated"
    NONE = "none"
    PRESERVE_RECENT = "preserve-recent"


@dataclass(frozen=True, slots=True, kw_only=True)
class SideRecords:
    """What becomes of the records that are not conversation."""

    checkpoint_policy: CheckpointPolicy = CheckpointPolicy.ACTIVE_CORRELATED
    max_file_history_snapshots: int | None = None
    keep_record_type: tuple[str, ...] = ()
    drop_record_type: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_at_least("--max-file-history-snapshots", self.max_file_history_snapshots, 0)
        policies = [policy.value for policy in CheckpointPolicy]
        require(self.checkpoint_policy in policies, f"--checkpoint-policy is one of {policies}.")
        for name in ("keep_record_type", "drop_record_type"):  # The digest ignores their order.
            object.__setattr__(self, name, tuple(sorted(set(getattr(self, name)))))
        both = sorted(set(self.keep_record_type) & set(self.drop_record_type))
        require(not both, f"A record type cannot be both kept and dropped: {', '.join(both)}.")

    def require_fits(self, selection: Selection) -> None:
        require(
            self.checkpoint_policy != CheckpointPolicy.PRESERVE_RECENT
            or selection.preserve_physical_tail,
            "--checkpoint-policy preserve-recent needs --preserve-physical-tail.",
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Cut:
    """How much stays as it is, and how large the summary may be."""

    target_ratio: float = DEFAULT_TARGET_RATIO
    min_recent_records: int | None = None  # None: 120, yielding on a short or heavy session.
    target_estimated_tokens: int | None = None
    summary_char_budget: int = 60_000
    drop_thinking: bool = False
    trim_tail: bool = False
    preserve_prior_summaries_verbatim: bool = False

    def __post_init__(self) -> None:
        require(0.05 <= self.target_ratio <= 0.95, "--target-ratio must be from 0.05 to 0.95.")
        require_at_least("--min-recent-records", self.min_recent_records, 0)
        require_at_least("--target-estimated-tokens", self.target_estimated_tokens, 1000)
        require_at_least("--summary-char-budget", self.summary_char_budget, 4000)


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    needles: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """What the pack holds. Files are given by their content."""

    model_pack_char_budget: int = 500_000
    model_pack_estimated_token_budget: int = 150_000
    split: bool = False
    focus: str = ""
    handoff_summary: str = ""
    importance_words: tuple[str, ...] = ()
    topic_patterns: tuple[Topic, ...] = ()

    def __post_init__(self) -> None:
        require_at_least("--model-pack-char-budget", self.model_pack_char_budget, 10_000)
        tokens = self.model_pack_estimated_token_budget
        require_at_least("--model-pack-estimated-token-budget", tokens, 4000)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """Everything that both passes must agree on; `pack_request_digest` binds it."""

    selection: Selection = Selection()
    cut: Cut = Cut()
    side_records: SideRecords = SideRecords()
    evidence: Evidence = Evidence()

    def __post_init__(self) -> None:
        self.side_records.require_fits(self.selection)
