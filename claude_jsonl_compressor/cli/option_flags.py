"""The flags that say how much stays of a session, and what a pack holds."""

from pathlib import Path
from typing import Annotated

import typer

from ..operations.files import read_importance_words, read_text, read_topic_patterns
from ..options import CheckpointPolicy, Cut, Evidence, Options, SideRecords
from .app import PACK_PANEL, RECORDS_PANEL, SIZE_PANEL, SUMMARY_PANEL
from .flags import flag

DEFAULTS = Options()

TargetRatio = Annotated[
    float,
    flag(
        "--target-ratio",
        "Aim for this share of the present size, from 0.05 to 0.95.",
        SIZE_PANEL,
        "SHARE",
    ),
]
MinRecentRecords = Annotated[
    int | None,
    flag(
        "--min-recent-records",
        "Keep at least this many recent records as they are. By default 120, or fewer "
        "if they are large.",
        SIZE_PANEL,
        "N",
    ),
]
TargetTokens = Annotated[
    int | None,
    flag(
        "--target-estimated-tokens",
        "Refuse unless the result fits in this many tokens.",
        SIZE_PANEL,
        "N",
    ),
]
SummaryBudget = Annotated[
    int,
    flag(
        "--summary-char-budget",
        "The most characters that the summary may take.",
        SIZE_PANEL,
        "N",
    ),
]
DropThinking = Annotated[
    bool,
    flag("--drop-thinking", "Also remove Claude's thinking from the recent messages.", SIZE_PANEL),
]
TrimTail = Annotated[
    bool,
    flag(
        "--trim-tail",
        "Also trim bulky tool output in the recent messages, if need be.",
        SIZE_PANEL,
    ),
]
PriorSummariesVerbatim = Annotated[
    bool,
    flag(
        "--preserve-prior-summaries-verbatim",
        "Keep earlier summaries whole inside the new one.",
        SIZE_PANEL,
    ),
]

Checkpoints = Annotated[
    CheckpointPolicy,
    flag(
        "--checkpoint-policy",
        "Which file checkpoints, used by /rewind, stay: active-correlated (those of the"
        " kept messages), none, or preserve-recent (all).",
        RECORDS_PANEL,
        "POLICY",
    ),
]
MaxSnapshots = Annotated[
    int | None,
    flag(
        "--max-file-history-snapshots",
        "Keep only the newest N file checkpoints.",
        RECORDS_PANEL,
        "N",
    ),
]
KeepRecordTypes = Annotated[
    list[str] | None,
    flag(
        "--keep-record-type",
        "Keep all records of this unknown type. Repeatable.",
        RECORDS_PANEL,
        "TYPE",
    ),
]
DropRecordTypes = Annotated[
    list[str] | None,
    flag(
        "--drop-record-type",
        "Drop all records of this unknown type. Repeatable.",
        RECORDS_PANEL,
        "TYPE",
    ),
]

Pack = Annotated[
    Path | None,
    flag(
        "--pack", "With --model-summary: the pack that it was written from.", SUMMARY_PANEL, "FILE"
    ),
]
PackCharacters = Annotated[
    int,
    flag(
        "--model-pack-char-budget",
        "The most characters that the model is given at once.",
        PACK_PANEL,
        "N",
    ),
]
PackTokens = Annotated[
    int,
    flag(
        "--model-pack-estimated-token-budget",
        "The most tokens that the model is given at once.",
        PACK_PANEL,
        "N",
    ),
]
Split = Annotated[
    bool, flag("--split", "Summarize a long session in parts, then merge them.", PACK_PANEL)
]
Focus = Annotated[
    str,
    flag("--focus", "Tell the model what to give special attention to.", PACK_PANEL, "TEXT"),
]
Handoff = Annotated[
    Path | None,
    flag(
        "--handoff-summary", "Your own notes, which the summary must cover too.", PACK_PANEL, "FILE"
    ),
]
ImportanceWords = Annotated[
    Path | None,
    flag(
        "--importance-words",
        "A JSON list of words. Tool output that has one is shown first.",
        PACK_PANEL,
        "FILE",
    ),
]
TopicPatterns = Annotated[
    Path | None,
    flag(
        "--topic-patterns", "The same by topic: a JSON list of {name, needles}.", PACK_PANEL, "FILE"
    ),
]


def cut(
    ratio: float,
    recent: int | None,
    tokens: int | None,
    budget: int,
    drop_thinking: bool,
    trim_tail: bool,
    verbatim: bool,
) -> Cut:
    return Cut(
        target_ratio=ratio,
        min_recent_records=recent,
        target_estimated_tokens=tokens,
        summary_char_budget=budget,
        drop_thinking=drop_thinking,
        trim_tail=trim_tail,
        preserve_prior_summaries_verbatim=verbatim,
    )


def side_records(
    policy: CheckpointPolicy,
    snapshots: int | None,
    keep_types: list[str] | None,
    drop_types: list[str] | None,
) -> SideRecords:
    return SideRecords(
        checkpoint_policy=policy,
        max_file_history_snapshots=snapshots,
        keep_record_type=tuple(keep_types or ()),
        drop_record_type=tuple(drop_types or ()),
    )


def evidence(
    pack_chars: int,
    pack_tokens: int,
    split: bool,
    focus: str,
    handoff: Path | None,
    words: Path | None,
    topics: Path | None,
) -> Evidence:
    return Evidence(
        model_pack_char_budget=pack_chars,
        model_pack_estimated_token_budget=pack_tokens,
        split=split,
        focus=focus,
        handoff_summary=read_text(handoff) if handoff else "",
        importance_words=read_importance_words(words) if words else (),
        topic_patterns=read_topic_patterns(topics) if topics else (),
    )


def given(context: typer.Context) -> set[str]:
    """Return the flags that were typed, even those at their default values."""
    sources = ((p, context.get_parameter_source(p.name or "")) for p in context.command.params)
    return {name for p, how in sources if how and how.name == "COMMANDLINE" for name in p.opts}
