"""Groups of flags that several commands share."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..operations.destinations import Destination, DryRun, Fork, Output, Replace
from ..operations.files import read_importance_words, read_text, read_topic_patterns
from ..options import CheckpointPolicy, Cut, Evidence, Options, Selection, SideRecords, require
from ..store import Environment, find_session
from .wiring import Group

_CUT, _EVIDENCE = Cut(), Evidence()
SESSION_PANEL, DESTINATION_PANEL = "Finding the session", "Destination (exactly one)"
SUMMARY_PANEL = "The summary (exactly one source)"
_LIVE, _THE_CUT, _SIDE, _PACK = "The live conversation", "The cut", "Other records", "The pack"


def flag(name: str, text: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, metavar=metavar)


@dataclass(frozen=True, slots=True)
class Target:
    path: Path
    env: Environment


def _environment(
    root: Annotated[Path | None, flag("--root", "Use this projects folder.", SESSION_PANEL)] = None,
) -> Environment:
    return Environment.current(root)


EnvironmentFlags = Annotated[Environment, Group(_environment)]
SessionArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="SESSION",
        help="A path, an id or its start, or `latest`. Inside Claude Code: this one.",
    ),
]
InputFlag = Annotated[str | None, flag("--input", "The same as SESSION.", SESSION_PANEL)]
ScanTitlesFlag = Annotated[bool, flag("--scan-titles", "Match titles too.", SESSION_PANEL)]


def target(
    env: EnvironmentFlags,
    session: SessionArgument = None,
    input_: InputFlag = None,
    scan_titles: ScanTitlesFlag = False,
) -> Target:
    if session is None and input_ is None:
        session = os.environ.get("CLAUDE_CODE_SESSION_ID") or None
    require(
        (session is None) != (input_ is None),
        "Name one session, as SESSION or with --input. `list` shows them.",
    )
    return Target(find_session(session or input_ or "", env, scan_titles=scan_titles), env)


def _selection(
    resume_leaf: Annotated[
        str | None, flag("--resume-leaf", "Use exactly this leaf.", _LIVE, "UUID")
    ] = None,
    strict_pointer: Annotated[
        bool, flag("--strict-pointer", "The pointer must be the leaf.", _LIVE)
    ] = False,
    extension: Annotated[
        int | None,
        flag("--max-post-last-prompt-extension", "Strict, but for N closing results.", _LIVE, "N"),
    ] = None,
    physical: Annotated[
        bool,
        flag(
            "--preserve-physical-tail", "Keep the file's end as it lies, rewound text too.", _LIVE
        ),
    ] = False,
    single_chain: Annotated[
        bool, flag("--single-resume-chain", "Join that tail's roots.", _LIVE)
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
        float, flag("--target-ratio", "The share of tokens to aim for.", _THE_CUT)
    ] = _CUT.target_ratio,
    floor: Annotated[
        int | None,
        flag("--min-recent-records", "Floor for the raw tail (120, yielding).", _THE_CUT, "N"),
    ] = None,
    ceiling: Annotated[
        int | None, flag("--target-estimated-tokens", "Hard ceiling for the output.", _THE_CUT, "N")
    ] = None,
    budget: Annotated[
        int, flag("--summary-char-budget", "Ceiling for the installed summary.", _THE_CUT, "N")
    ] = _CUT.summary_char_budget,
    drop_thinking: Annotated[
        bool, flag("--drop-thinking", "Remove thinking from the tail.", _THE_CUT)
    ] = False,
    trim_tail: Annotated[
        bool, flag("--trim-tail", "Stub a tail that is too heavy.", _THE_CUT)
    ] = False,
    verbatim: Annotated[
        bool,
        flag("--preserve-prior-summaries-verbatim", "Embed earlier summaries whole.", _THE_CUT),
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
        CheckpointPolicy, flag("--checkpoint-policy", "Which file checkpoints stay.", _SIDE)
    ] = CheckpointPolicy.ACTIVE_CORRELATED,
    snapshots: Annotated[
        int | None, flag("--max-file-history-snapshots", "Keep only the newest N.", _SIDE, "N")
    ] = None,
    keep_types: Annotated[
        list[str] | None, flag("--keep-record-type", "Keep an unknown type.", _SIDE, "TYPE")
    ] = None,
    drop_types: Annotated[
        list[str] | None, flag("--drop-record-type", "Drop an unknown type.", _SIDE, "TYPE")
    ] = None,
) -> SideRecords:
    return SideRecords(
        checkpoint_policy=policy,
        max_file_history_snapshots=snapshots,
        keep_record_type=tuple(keep_types or ()),
        drop_record_type=tuple(drop_types or ()),
    )


_HandoffFlag = Annotated[Path | None, flag("--handoff-summary", "Notes to cover too.", _PACK)]
_WordsFlag = Annotated[
    Path | None, flag("--importance-words", "JSON list of words to favour.", _PACK)
]
_TopicsFlag = Annotated[
    Path | None, flag("--topic-patterns", "JSON list of topics to favour.", _PACK)
]


def _evidence_files(
    handoff: _HandoffFlag = None, words: _WordsFlag = None, topics: _TopicsFlag = None
) -> list[Path]:
    """The options hold only their content, so the commands guard their paths."""
    return [path for path in (handoff, words, topics) if path]


def _evidence(
    characters: Annotated[
        int, flag("--model-pack-char-budget", "Ceiling in characters.", _PACK, "N")
    ] = _EVIDENCE.model_pack_char_budget,
    tokens: Annotated[
        int, flag("--model-pack-estimated-token-budget", "Ceiling in tokens.", _PACK, "N")
    ] = _EVIDENCE.model_pack_estimated_token_budget,
    split: Annotated[bool, flag("--split", "Summarize in parts, then merge.", _PACK)] = False,
    focus: Annotated[
        str, flag("--focus", "Your own instructions to the model.", _PACK, "TEXT")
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
    Path | None, flag("--pack", "Take pass 1's flags from this pack.", SUMMARY_PANEL)
]
GivenFlags = Annotated[set[str], Group(_given_flags)]
EvidenceFiles = Annotated[list[Path], Group(_evidence_files)]
TargetFlags = Annotated[Target, Group(target)]
SelectionFlags = Annotated[Selection, Group(_selection)]
SideRecordFlags = Annotated[SideRecords, Group(_side_records)]


def _options(
    selection: SelectionFlags,
    cut: Annotated[Cut, Group(_cut)],
    side_records: SideRecordFlags,
    evidence: Annotated[Evidence, Group(_evidence)],
) -> Options:
    return Options(selection=selection, cut=cut, side_records=side_records, evidence=evidence)


ConfirmFlag = Annotated[
    bool, flag("--confirm-session-closed", "No client has the session open.", DESTINATION_PANEL)
]
BackupDirFlag = Annotated[
    Path | None, flag("--backup-dir", "Where backups are kept.", DESTINATION_PANEL)
]
WorkDirFlag = Annotated[
    Path | None, flag("--work-dir", "For reports and finished parts.", DESTINATION_PANEL)
]
DryRunFlag = Annotated[
    bool, flag("--dry-run", "Write nothing; show what would go.", DESTINATION_PANEL)
]


def destination(
    dry_run: DryRunFlag = False,
    output: Annotated[
        Path | None, flag("--output", "Write a candidate file.", DESTINATION_PANEL)
    ] = None,
    fork: Annotated[
        bool, flag("--fork", "A new session beside the original.", DESTINATION_PANEL)
    ] = False,
    replace: Annotated[
        bool, flag("--replace-original", "Replace it, after a backup.", DESTINATION_PANEL)
    ] = False,
    confirmed: ConfirmFlag = False,
    work_dir: WorkDirFlag = None,
    backup_dir: BackupDirFlag = None,
    new_id: Annotated[
        str | None, flag("--target-session-id", "Rewrite the session id.", DESTINATION_PANEL, "ID")
    ] = None,
) -> Destination:
    require(
        sum([dry_run, output is not None, fork, replace]) == 1,
        "Give exactly one destination: --dry-run, --output FILE, --fork, "
        "or --replace-original --confirm-session-closed.",
    )
    require(
        backup_dir is None or output is None,
        "--output makes no backup, so it takes no --backup-dir.",
    )
    if output is not None:
        return Output(output, target_session_id=new_id)
    if fork:
        return Fork(target_session_id=new_id, work_dir=work_dir, backup_dir=backup_dir)
    if replace:
        return Replace(
            confirm_session_closed=confirmed,
            target_session_id=new_id,
            work_dir=work_dir,
            backup_dir=backup_dir,
        )
    return DryRun(target_session_id=new_id)


OptionFlags = Annotated[Options, Group(_options)]
DestinationFlags = Annotated[Destination, Group(destination)]
