"""The flags that say which records are live, how much stays, and what a pack holds."""

from pathlib import Path
from typing import Annotated

import typer

from ..operations.files import read_importance_words, read_text, read_topic_patterns
from ..options import CheckpointPolicy, Cut, Evidence, Options, Selection, SideRecords
from .flags import flag
from .help import BRANCH_PANEL, PACK_PANEL, RECORDS_PANEL, SIZE_PANEL, SUMMARY_PANEL
from .wiring import Group

_CUT, _EVIDENCE = Cut(), Evidence()


def _selection(
    resume_leaf: Annotated[
        str | None,
        flag(
            "--resume-leaf",
            "Take the branch that ends in this record. `validate` lists them.",
            BRANCH_PANEL,
            "UUID",
        ),
    ] = None,
    strict_pointer: Annotated[
        bool,
        flag(
            "--strict-pointer",
            "Stop if any message follows the last place that Claude Code saved.",
            BRANCH_PANEL,
        ),
    ] = False,
    extension: Annotated[
        int | None,
        flag(
            "--max-post-last-prompt-extension",
            "Like --strict-pointer, but allow up to N tool results after it.",
            BRANCH_PANEL,
            "N",
        ),
    ] = None,
    physical: Annotated[
        bool,
        flag(
            "--preserve-physical-tail",
            "Take the end of the file line by line, even what you rewound.",
            BRANCH_PANEL,
        ),
    ] = False,
    single_chain: Annotated[
        bool,
        flag(
            "--single-resume-chain",
            "With --preserve-physical-tail: join its pieces, so that all load.",
            BRANCH_PANEL,
        ),
    ] = False,
) -> Selection:
    return Selection(
        resume_leaf=resume_leaf,
        strict_pointer=strict_pointer,
        max_post_last_prompt_extension=extension,
        preserve_physical_tail=physical,
        single_resume_chain=single_chain,
    )


def _cut(
    ratio: Annotated[
        float,
        flag(
            "--target-ratio",
            "Aim for this share of the present size, from 0.05 to 0.95.",
            SIZE_PANEL,
            "SHARE",
        ),
    ] = _CUT.target_ratio,
    floor: Annotated[
        int | None,
        flag(
            "--min-recent-records",
            "Keep at least this many recent records as they are. By default 120, or fewer "
            "if they are large.",
            SIZE_PANEL,
            "N",
        ),
    ] = None,
    ceiling: Annotated[
        int | None,
        flag(
            "--target-estimated-tokens",
            "Refuse unless the result fits in this many tokens.",
            SIZE_PANEL,
            "N",
        ),
    ] = None,
    budget: Annotated[
        int,
        flag(
            "--summary-char-budget",
            "The most characters that the summary may take.",
            SIZE_PANEL,
            "N",
        ),
    ] = _CUT.summary_char_budget,
    drop_thinking: Annotated[
        bool,
        flag(
            "--drop-thinking", "Also remove Claude's thinking from the recent messages.", SIZE_PANEL
        ),
    ] = False,
    trim_tail: Annotated[
        bool,
        flag(
            "--trim-tail",
            "Also trim bulky tool output in the recent messages, if need be.",
            SIZE_PANEL,
        ),
    ] = False,
    verbatim: Annotated[
        bool,
        flag(
            "--preserve-prior-summaries-verbatim",
            "Keep earlier summaries whole inside the new one.",
            SIZE_PANEL,
        ),
    ] = False,
) -> Cut:
    return Cut(
        target_ratio=ratio,
        min_recent_records=floor,
        target_estimated_tokens=ceiling,
        summary_char_budget=budget,
        drop_thinking=drop_thinking,
        trim_tail=trim_tail,
        preserve_prior_summaries_verbatim=verbatim,
    )


def _side_records(
    policy: Annotated[
        CheckpointPolicy,
        flag(
            "--checkpoint-policy",
            "Which file checkpoints, used by /rewind, stay: active-correlated (those of the"
            " kept messages), none, or preserve-recent (all).",
            RECORDS_PANEL,
            "POLICY",
        ),
    ] = CheckpointPolicy.ACTIVE_CORRELATED,
    snapshots: Annotated[
        int | None,
        flag(
            "--max-file-history-snapshots",
            "Keep only the newest N file checkpoints.",
            RECORDS_PANEL,
            "N",
        ),
    ] = None,
    keep_types: Annotated[
        list[str] | None,
        flag(
            "--keep-record-type",
            "Keep all records of this unknown type. Repeatable.",
            RECORDS_PANEL,
            "TYPE",
        ),
    ] = None,
    drop_types: Annotated[
        list[str] | None,
        flag(
            "--drop-record-type",
            "Drop all records of this unknown type. Repeatable.",
            RECORDS_PANEL,
            "TYPE",
        ),
    ] = None,
) -> SideRecords:
    return SideRecords(
        checkpoint_policy=policy,
        max_file_history_snapshots=snapshots,
        keep_record_type=tuple(keep_types or ()),
        drop_record_type=tuple(drop_types or ()),
    )


_HandoffFlag = Annotated[
    Path | None,
    flag(
        "--handoff-summary", "Your own notes, which the summary must cover too.", PACK_PANEL, "FILE"
    ),
]
_WordsFlag = Annotated[
    Path | None,
    flag(
        "--importance-words",
        "A JSON list of words. Tool output that has one is shown first.",
        PACK_PANEL,
        "FILE",
    ),
]
_TopicsFlag = Annotated[
    Path | None,
    flag(
        "--topic-patterns", "The same by topic: a JSON list of {name, needles}.", PACK_PANEL, "FILE"
    ),
]


def _evidence_files(
    handoff: _HandoffFlag = None, words: _WordsFlag = None, topics: _TopicsFlag = None
) -> list[Path]:
    """The options hold only their content, so the commands guard their paths."""
    return [path for path in (handoff, words, topics) if path]


def _evidence(
    characters: Annotated[
        int,
        flag(
            "--model-pack-char-budget",
            "The most characters that the model is given at once.",
            PACK_PANEL,
            "N",
        ),
    ] = _EVIDENCE.model_pack_char_budget,
    tokens: Annotated[
        int,
        flag(
            "--model-pack-estimated-token-budget",
            "The most tokens that the model is given at once.",
            PACK_PANEL,
            "N",
        ),
    ] = _EVIDENCE.model_pack_estimated_token_budget,
    split: Annotated[
        bool, flag("--split", "Summarize a long session in parts, then merge them.", PACK_PANEL)
    ] = False,
    focus: Annotated[
        str,
        flag("--focus", "Tell the model what to give special attention to.", PACK_PANEL, "TEXT"),
    ] = "",
    handoff: _HandoffFlag = None,
    words: _WordsFlag = None,
    topics: _TopicsFlag = None,
) -> Evidence:
    return Evidence(
        model_pack_char_budget=characters,
        model_pack_estimated_token_budget=tokens,
        split=split,
        focus=focus,
        handoff_summary=read_text(handoff) if handoff else "",
        importance_words=read_importance_words(words) if words else (),
        topic_patterns=read_topic_patterns(topics) if topics else (),
    )


def _given_flags(context: typer.Context) -> set[str]:
    sources = ((p, context.get_parameter_source(p.name or "")) for p in context.command.params)
    return {name for p, how in sources if how and how.name == "COMMANDLINE" for name in p.opts}


PackFlag = Annotated[
    Path | None,
    flag(
        "--pack", "With --model-summary: the pack that it was written from.", SUMMARY_PANEL, "FILE"
    ),
]
GivenFlags = Annotated[set[str], Group(_given_flags)]
EvidenceFiles = Annotated[list[Path], Group(_evidence_files)]
SelectionFlags = Annotated[Selection, Group(_selection)]
SideRecordFlags = Annotated[SideRecords, Group(_side_records)]


def _options(
    selection: SelectionFlags,
    cut: Annotated[Cut, Group(_cut)],
    side_records: SideRecordFlags,
    evidence: Annotated[Evidence, Group(_evidence)],
) -> Options:
    return Options(selection=selection, cut=cut, side_records=side_records, evidence=evidence)


OptionFlags = Annotated[Options, Group(_options)]
