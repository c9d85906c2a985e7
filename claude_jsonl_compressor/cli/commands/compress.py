"""`pack`, `check-summary` and `compress`."""

import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from ...errors import UsageError
from ...operations import compressing, two_passes
from ...operations.compressing import DeterministicSummary, ModelSummary, Summarize, SummarySource
from ...operations.destinations import Output
from ...operations.files import require_safe_output
from ...options import require
from ...summary.summarizers import (
    AnthropicSummarizer,
    ClaudeSummarizer,
    CommandSummarizer,
    Summarizer,
)
from ...summary.summarizers.base import DEFAULT_TIMEOUT
from ...text import counted
from ..flags import (
    DestinationFlags,
    EvidenceFiles,
    GivenFlags,
    OptionFlags,
    TargetFlags,
    WorkDirFlag,
    flag,
)
from ..rewrite_view import rewrite_reply
from ..terminal import command_line
from ..wiring import Commands, Group, Reply

_SOURCE = "The summary (exactly one source)"
_MANY_MANDATORY = 250
_WARNINGS_SHOWN = 5

PackFlag = Annotated[Path | None, flag("--pack", "Take pass 1's flags from this pack.", _SOURCE)]


class Route(StrEnum):
    CLAUDE = "claude"
    ANTHROPIC = "anthropic"


def pack(
    target: TargetFlags,
    output: Annotated[Path, flag("--output", "Where to write the pack.", metavar="PACK")],
    options: OptionFlags,
    inputs: EvidenceFiles,
) -> Reply:
    """Pass 1: write the evidence for a model to summarize."""
    require_safe_output(target.env.absolute(output), target.env, *inputs)
    done = two_passes.pack(target.path, output, options, env=target.env)
    lines = [
        f"Wrote {file.path} (about {file.estimated_tokens:,} tokens, "
        f"{counted(file.mandatory_records, 'mandatory record')})"
        for file in done.packs
    ]
    first = done.packs[0]
    check = (
        "check-summary",
        target.path,
        "--pack",
        first.path,
        "--model-summary",
        first.summary_path,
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


def check_summary(
    target: TargetFlags,
    model_summary: Annotated[Path, flag("--model-summary", "The summary to check.", _SOURCE)],
    options: OptionFlags,
    given: GivenFlags,
    pack: PackFlag = None,
) -> Reply:
    """Validate a summary against its pack, and write nothing."""
    if pack:
        two_passes.require_flags_agree(target.env.absolute(pack), options, given)
    done = two_passes.check_summary(target.path, model_summary, options, pack=pack, env=target.env)
    lines = [
        f"The summary is valid: {done.characters:,} of {done.summary_char_limit:,} characters."
    ]
    lines += [f"warning: {warning}" for warning in done.warnings[:_WARNINGS_SHOWN]]
    if done.part:
        lines.append("Next: summarize the other parts, then run the same `pack` command again.")
    else:
        source = ["--model-summary", str(model_summary), *(["--pack", str(pack)] if pack else [])]
        lines.append(f"Next: {command_line('compress', target.path, *source, '--fork')}")
        lines.append(
            "--fork makes a new session and leaves this one. To replace it, after a backup,"
        )
        lines.append("close it and use --replace-original --confirm-session-closed.")
    return Reply(done, "\n".join(lines))


def _summarizer(
    route: Annotated[
        Route | None, flag("--summarize-with", "Both passes, by this route.", _SOURCE)
    ] = None,
    command: Annotated[
        str | None,
        flag("--summarize-command", "Both passes, by any program; no shell.", _SOURCE, "CMD"),
    ] = None,
    model: Annotated[
        str | None, flag("--model", "The model for --summarize-with.", _SOURCE)
    ] = None,
    timeout: Annotated[
        float, flag("--summarize-timeout", "Seconds to wait for each reply.", _SOURCE)
    ] = DEFAULT_TIMEOUT,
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
    if route is Route.ANTHROPIC:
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
    summarizer: Annotated[Summarizer | None, Group(_summarizer)],
    model_summary: Annotated[
        Path | None, flag("--model-summary", "Written from the pack.", _SOURCE)
    ] = None,
    pack: PackFlag = None,
    deterministic: Annotated[
        bool, flag("--deterministic-summary", "Anchored extracts; no model.", _SOURCE)
    ] = False,
    template: Annotated[
        Path | None, flag("--summary-template", "Lays out the extracts.", _SOURCE)
    ] = None,
    work_dir: WorkDirFlag = None,
) -> SummarySource:
    require(
        sum([summarizer is not None, model_summary is not None, deterministic]) == 1,
        "Give exactly one summary source: --model-summary FILE (after `pack`), --summarize-with "
        "claude, --summarize-command CMD or --deterministic-summary.",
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


def compress(
    target: TargetFlags,
    summary: Annotated[SummarySource, Group(_summary_source)],
    destination: DestinationFlags,
    options: OptionFlags,
    inputs: EvidenceFiles,
    given: GivenFlags,
) -> Reply:
    """Pass 2: replace the older records with a summary, and keep the recent ones."""
    if isinstance(summary, ModelSummary) and summary.pack:
        two_passes.require_flags_agree(target.env.absolute(summary.pack), options, given)
    if isinstance(destination, Output):
        require_safe_output(target.env.absolute(destination.path), target.env, *inputs)
    report = compressing.compress(target.path, summary, destination, options, env=target.env)
    facts = report.summary
    words = [f"{counted(facts.user_messages, 'message')} of the user's"]
    if facts.user_messages_shortened:
        words.append(f"{facts.user_messages_shortened} shortened")
    if facts.user_messages_left_to_recall:
        words.append(f"{facts.user_messages_left_to_recall} more left to recall")
    earlier = f"; earlier ones {facts.prior_summaries}" * (facts.prior_summaries != "none")
    detail = f"summary {facts.characters:,} characters, with the ledger and {', '.join(words)}"
    detail += earlier
    return rewrite_reply(report, detail)


COMMANDS: Commands = {"pack": pack, "check-summary": check_summary, "compress": compress}
