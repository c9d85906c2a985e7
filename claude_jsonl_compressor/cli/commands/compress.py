"""`compress`."""

import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from ...errors import UsageError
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
    SummarySource,
    compress,
)
from ...operations.destinations import Output
from ...operations.files import require_safe_output
from ...operations.two_passes import require_flags_agree
from ...options import require
from ...text import counted
from ..flags import DestinationFlags, TargetFlags, WorkDirFlag, flag
from ..help import SUMMARY_PANEL
from ..option_flags import EvidenceFiles, GivenFlags, OptionFlags, PackFlag
from ..rewrite_view import rewrite_reply
from ..wiring import Group, Reply

_EARLIER = {"none": "", "verbatim": "; earlier summaries were kept whole"}


class Provider(StrEnum):
    CLAUDE = "claude"
    ANTHROPIC = "anthropic"


def _summarizer(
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
    summarizer: Annotated[Summarizer | None, Group(_summarizer)],
    model_summary: Annotated[
        Path | None,
        flag(
            "--model-summary",
            "Use this summary, written from the output of `pack`.",
            SUMMARY_PANEL,
            "FILE",
        ),
    ] = None,
    pack: PackFlag = None,
    deterministic: Annotated[
        bool,
        flag("--deterministic-summary", "Use no model: put in what `recap` prints.", SUMMARY_PANEL),
    ] = False,
    template: Annotated[
        Path | None,
        flag("--summary-template", "Lay out that recap as this file says.", SUMMARY_PANEL, "FILE"),
    ] = None,
    work_dir: WorkDirFlag = None,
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


def command(
    target: TargetFlags,
    summary: Annotated[SummarySource, Group(_summary_source)],
    destination: DestinationFlags,
    options: OptionFlags,
    inputs: EvidenceFiles,
    given: GivenFlags,
) -> Reply:
    """Replace the older part of a session with a summary, and keep the recent part as it is."""
    if isinstance(summary, ModelSummary) and summary.pack:
        require_flags_agree(target.env.absolute(summary.pack), options, given)
    if isinstance(destination, Output):
        require_safe_output(target.env.absolute(destination.path), target.env, *inputs)
    report = compress(target.path, summary, destination, options, env=target.env)
    facts = report.summary
    words = [f"{counted(facts.user_messages, 'message')} of yours"]
    if facts.user_messages_shortened:
        words.append(f"{facts.user_messages_shortened} shortened")
    if facts.user_messages_left_to_recall:
        words.append(f"{facts.user_messages_left_to_recall} more left out, which `recall` can read")
    earlier = _EARLIER.get(facts.prior_summaries, "; earlier summaries were merged into it")
    detail = (
        f"summary {facts.characters:,} characters, with the files changed and {', '.join(words)}"
    )
    detail += earlier
    return rewrite_reply(report, detail)
