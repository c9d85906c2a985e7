"""`pack` and `check-summary`: the two steps around a summary that a host agent writes."""

from pathlib import Path
from typing import Annotated

import typer

from ...claude.store.environment import Environment
from ...operations.files import require_safe_output
from ...operations.pack import check_summary, pack
from ...operations.two_passes import require_flags_agree
from ...options import CheckpointPolicy, Options
from ...text import counted
from .. import flags, option_flags
from ..app import SUMMARY_PANEL
from ..flags import flag
from ..option_flags import DEFAULTS
from ..suggestions import command_line
from ..terminal import Reply

_MANY_MANDATORY = 250
_WARNINGS_SHOWN = 5


def pack_command(
    output: Annotated[Path, flag("--output", "Where to write the pack.", metavar="PACK")],
    session: flags.Session = None,
    backup_dir: flags.SourceDir = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    resume_leaf: flags.ResumeLeaf = None,
    strict_pointer: flags.StrictPointer = False,
    extension: flags.PointerExtension = None,
    physical_tail: flags.PhysicalTail = False,
    single_chain: flags.SingleChain = False,
    ratio: option_flags.TargetRatio = DEFAULTS.cut.target_ratio,
    recent: option_flags.MinRecentRecords = None,
    tokens: option_flags.TargetTokens = None,
    budget: option_flags.SummaryBudget = DEFAULTS.cut.summary_char_budget,
    drop_thinking: option_flags.DropThinking = False,
    trim_tail: option_flags.TrimTail = False,
    verbatim: option_flags.PriorSummariesVerbatim = False,
    policy: option_flags.Checkpoints = CheckpointPolicy.ACTIVE_CORRELATED,
    snapshots: option_flags.MaxSnapshots = None,
    keep_types: option_flags.KeepRecordTypes = None,
    drop_types: option_flags.DropRecordTypes = None,
    pack_chars: option_flags.PackCharacters = DEFAULTS.evidence.model_pack_char_budget,
    pack_tokens: option_flags.PackTokens = DEFAULTS.evidence.model_pack_estimated_token_budget,
    split: option_flags.Split = False,
    focus: option_flags.Focus = "",
    handoff: option_flags.Handoff = None,
    words: option_flags.ImportanceWords = None,
    topics: option_flags.TopicPatterns = None,
    as_json: flags.Json = False,
) -> Reply:
    """Write the file from which a model summarizes a session (a pack)."""
    env = Environment.current(root)
    path = flags.session_path(env, session, input_, scan_titles)
    options = Options(
        selection=flags.selection(
            resume_leaf, strict_pointer, extension, physical_tail, single_chain
        ),
        cut=option_flags.cut(ratio, recent, tokens, budget, drop_thinking, trim_tail, verbatim),
        side_records=option_flags.side_records(policy, snapshots, keep_types, drop_types),
        evidence=option_flags.evidence(
            pack_chars, pack_tokens, split, focus, handoff, words, topics
        ),
    )
    require_safe_output(env.absolute(output), env, *filter(None, (handoff, words, topics)))
    done = pack(path, output, options, backup_dir=backup_dir, env=env)
    lines = [
        f"Wrote {file.path} (about {file.estimated_tokens:,} tokens, "
        f"{counted(file.mandatory_records, 'mandatory record')})"
        for file in done.packs
    ]
    first = done.packs[0]
    check: tuple[str | Path, ...] = (
        "check-summary",
        path,
        "--pack",
        first.path,
        "--model-summary",
        first.summary_path,
        *(["--backup-dir", str(backup_dir)] if backup_dir else []),
    )
    lines.append(
        f"It covers {done.summarized_records:,} records; {done.tail_records:,} stay verbatim."
    )
    if not done.final:
        lines.append(
            f"Next: summarize each part into NAME.summary.md beside it, as in {first.summary_path}"
        )
        lines += [
            f"Check each: {command_line(*check)}",
            "Then run this same command again, to merge them.",
        ]
        return Reply(done, "\n".join(lines))
    if first.mandatory_records > _MANY_MANDATORY:
        lines.append("That is a lot to cover in one reply; --split makes smaller parts.")
    lines += [
        f"Next: read the pack, write {first.summary_path}, then run",
        f"  {command_line(*check)}",
    ]
    return Reply(done, "\n".join(lines))


def check_summary_command(
    context: typer.Context,
    model_summary: Annotated[
        Path, flag("--model-summary", "The summary to check.", SUMMARY_PANEL, "FILE")
    ],
    session: flags.Session = None,
    pack: option_flags.Pack = None,
    backup_dir: flags.SourceDir = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    resume_leaf: flags.ResumeLeaf = None,
    strict_pointer: flags.StrictPointer = False,
    extension: flags.PointerExtension = None,
    physical_tail: flags.PhysicalTail = False,
    single_chain: flags.SingleChain = False,
    ratio: option_flags.TargetRatio = DEFAULTS.cut.target_ratio,
    recent: option_flags.MinRecentRecords = None,
    tokens: option_flags.TargetTokens = None,
    budget: option_flags.SummaryBudget = DEFAULTS.cut.summary_char_budget,
    drop_thinking: option_flags.DropThinking = False,
    trim_tail: option_flags.TrimTail = False,
    verbatim: option_flags.PriorSummariesVerbatim = False,
    policy: option_flags.Checkpoints = CheckpointPolicy.ACTIVE_CORRELATED,
    snapshots: option_flags.MaxSnapshots = None,
    keep_types: option_flags.KeepRecordTypes = None,
    drop_types: option_flags.DropRecordTypes = None,
    pack_chars: option_flags.PackCharacters = DEFAULTS.evidence.model_pack_char_budget,
    pack_tokens: option_flags.PackTokens = DEFAULTS.evidence.model_pack_estimated_token_budget,
    split: option_flags.Split = False,
    focus: option_flags.Focus = "",
    handoff: option_flags.Handoff = None,
    words: option_flags.ImportanceWords = None,
    topics: option_flags.TopicPatterns = None,
    as_json: flags.Json = False,
) -> Reply:
    """Check a model's summary against the session, and change nothing."""
    env = Environment.current(root)
    path = flags.session_path(env, session, input_, scan_titles)
    options = Options(
        selection=flags.selection(
            resume_leaf, strict_pointer, extension, physical_tail, single_chain
        ),
        cut=option_flags.cut(ratio, recent, tokens, budget, drop_thinking, trim_tail, verbatim),
        side_records=option_flags.side_records(policy, snapshots, keep_types, drop_types),
        evidence=option_flags.evidence(
            pack_chars, pack_tokens, split, focus, handoff, words, topics
        ),
    )
    if pack:
        require_flags_agree(env.absolute(pack), options, option_flags.given(context))
    done = check_summary(path, model_summary, options, pack=pack, backup_dir=backup_dir, env=env)
    lines = [
        f"The summary is valid: {done.characters:,} of {done.summary_char_limit:,} characters."
    ]
    lines += [f"warning: {warning}" for warning in done.warnings[:_WARNINGS_SHOWN]]
    if done.part:
        lines.append("Next: summarize the other parts, then run the same `pack` command again.")
    else:
        source = ["--model-summary", str(model_summary), *(["--pack", str(pack)] if pack else [])]
        source += ["--backup-dir", str(backup_dir)] if backup_dir else []
        lines.append(f"Next: {command_line('compress', path, *source, '--fork')}")
        lines.append(
            "--fork makes a new session and leaves this one. To replace it, after a backup,"
        )
        lines.append("close it and use --replace-original --confirm-session-closed.")
    return Reply(done, "\n".join(lines))
