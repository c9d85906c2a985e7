"""`compress`, and the choice of where its summary comes from."""

import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ...claude.store.environment import Environment
from ...errors import UsageError, require
from ...model_summary.summarizers import (
    DEFAULT_TIMEOUT,
    AnthropicSummarizer,
    ClaudeSummarizer,
    CommandSummarizer,
    Summarizer,
)
from ...operations.compress import (
    DeterministicSummary,
    ModelSummary,
    Summarize,
    SummaryFacts,
    SummarySource,
    compress,
)
from ...operations.destinations import Output
from ...operations.files import require_safe_output
from ...operations.two_passes import require_flags_agree
from ...options import CheckpointPolicy, Options
from ...text import counted
from .. import flags, option_flags
from ..app import SUMMARY_PANEL
from ..flags import flag
from ..option_flags import DEFAULTS
from ..rewriting import chosen_destination, destinations, rewrite_reply
from ..terminal import Reply

_EARLIER = {"none": "", "verbatim": "; earlier summaries were kept whole"}
_NOTHING_CHOSEN = (
    "Say where the summary comes from, and where the result goes. These use no model; to have\n"
    "Claude write the summary, put --summarize-with claude in place of --deterministic-summary."
)


class Provider(StrEnum):
    CLAUDE = "claude"
    ANTHROPIC = "anthropic"


def compress_command(
    context: typer.Context,
    session: flags.Session = None,
    route: Annotated[
        Provider | None,
        flag(
            "--summarize-with",
            "Have a model write it: through Claude Code and your login (claude), "
            "or through the API and your key (anthropic).",
            SUMMARY_PANEL,
        ),
    ] = None,
    command: Annotated[
        str | None,
        flag(
            "--summarize-command",
            "Have any program write it. It reads the request on standard input and prints "
            "the summary. No shell is used.",
            SUMMARY_PANEL,
            "CMD",
        ),
    ] = None,
    model: Annotated[
        str | None, flag("--model", "Which model --summarize-with asks.", SUMMARY_PANEL, "NAME")
    ] = None,
    timeout: Annotated[
        float,
        flag("--summarize-timeout", "How long to wait for each reply.", SUMMARY_PANEL, "SECONDS"),
    ] = DEFAULT_TIMEOUT,
    model_summary: Annotated[
        Path | None,
        flag(
            "--model-summary",
            "Use this summary, written from the output of `pack`.",
            SUMMARY_PANEL,
            "FILE",
        ),
    ] = None,
    pack: option_flags.Pack = None,
    deterministic: Annotated[
        bool,
        flag("--deterministic-summary", "Use no model: put in what `recap` prints.", SUMMARY_PANEL),
    ] = False,
    template: Annotated[
        Path | None,
        flag("--summary-template", "Lay out that recap as this file says.", SUMMARY_PANEL, "FILE"),
    ] = None,
    dry_run: flags.DryRun = False,
    output: flags.Output = None,
    fork: flags.Fork = False,
    replace_original: flags.ReplaceOriginal = False,
    confirmed: flags.ConfirmClosed = False,
    work_dir: flags.WorkDir = None,
    backup_dir: flags.BackupDir = None,
    new_id: flags.TargetSessionId = None,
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
    """Replace the older part of a session with a summary, and keep the recent part as it is."""
    env = Environment.current(root)
    writes = fork or replace_original or output is not None
    path = flags.session_path(env, session, input_, scan_titles, writes=writes)
    summarizer = _summarizer(route, command, model, timeout)
    if not (writes or dry_run or summarizer or model_summary or deterministic):
        raise UsageError("\n".join([_NOTHING_CHOSEN, *destinations("--deterministic-summary")]))
    summary = _summary_source(summarizer, model_summary, pack, deterministic, template, work_dir)
    destination = chosen_destination(
        dry_run, output, fork, replace_original, confirmed, work_dir, backup_dir, new_id
    )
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
    if isinstance(destination, Output):
        require_safe_output(
            env.absolute(destination.path), env, *filter(None, (handoff, words, topics))
        )
    report = compress(path, summary, destination, options, env=env)
    return rewrite_reply(report, _summary_line(report.summary))


def _summary_line(facts: SummaryFacts) -> str:
    words = [f"{counted(facts.user_messages, 'message')} of yours"]
    if facts.user_messages_shortened:
        words.append(f"{facts.user_messages_shortened} shortened")
    if facts.user_messages_left_to_recall:
        words.append(f"{facts.user_messages_left_to_recall} more left out, which `recall` can read")
    earlier = _EARLIER.get(facts.prior_summaries, "; earlier summaries were merged into it")
    detail = (
        f"summary {facts.characters:,} characters, with the files changed and {', '.join(words)}"
    )
    return detail + earlier


def _summarizer(
    route: Provider | None, command: str | None, model: str | None, timeout: float
) -> Summarizer | None:
    require(
        route is None or command is None, "Give --summarize-with or --summarize-command, not both."
    )
    require(model is None or route is not None, "--model goes with --summarize-with.")
    require(0 < timeout <= 86_400, "--summarize-timeout must be above 0, and at most a day.")
    if command is not None:
        return CommandSummarizer(_words(command), timeout=timeout)
    if route is None:
        return None
    if route is Provider.ANTHROPIC:
        return AnthropicSummarizer(model, timeout=timeout)
    # Inside a session, the client that runs us need not be on PATH.
    return ClaudeSummarizer(
        model, timeout=timeout, program=os.environ.get("CLAUDE_CODE_EXECPATH") or "claude"
    )


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise UsageError(f"--summarize-command cannot be split into words: {error}.") from None


def _summary_source(
    summarizer: Summarizer | None,
    model_summary: Path | None,
    pack: Path | None,
    deterministic: bool,
    template: Path | None,
    work_dir: Path | None,
) -> SummarySource:
    require(
        sum([summarizer is not None, model_summary is not None, deterministic]) == 1,
        "Say where the summary comes from, with exactly one of: --deterministic-summary (no "
        "model), --summarize-with claude, --summarize-command CMD, or --model-summary FILE.",
    )
    require(pack is None or model_summary is not None, "--pack goes with --model-summary.")
    require(
        template is None or deterministic, "--summary-template goes with --deterministic-summary."
    )
    if model_summary is not None:
        return ModelSummary(model_summary, pack=pack)
    return (
        Summarize(summarizer, work_dir=work_dir) if summarizer else DeterministicSummary(template)
    )
