"""`check-summary`."""

from pathlib import Path
from typing import Annotated

from ...operations.pack import check_summary
from ...operations.two_passes import require_flags_agree
from ..flags import SourceDirFlag, TargetFlags, flag
from ..help import SUMMARY_PANEL
from ..option_flags import GivenFlags, OptionFlags, PackFlag
from ..terminal import command_line
from ..wiring import Reply

_WARNINGS_SHOWN = 5


def command(
    target: TargetFlags,
    model_summary: Annotated[
        Path, flag("--model-summary", "The summary to check.", SUMMARY_PANEL, "FILE")
    ],
    options: OptionFlags,
    given: GivenFlags,
    pack: PackFlag = None,
    backup_dir: SourceDirFlag = None,
) -> Reply:
    """Check a model's summary against the session, and change nothing."""
    if pack:
        require_flags_agree(target.env.absolute(pack), options, given)
    done = check_summary(
        target.path, model_summary, options, pack=pack, backup_dir=backup_dir, env=target.env
    )
    lines = [
        f"The summary is valid: {done.characters:,} of {done.summary_char_limit:,} characters."
    ]
    lines += [f"warning: {warning}" for warning in done.warnings[:_WARNINGS_SHOWN]]
    if done.part:
        lines.append("Next: summarize the other parts, then run the same `pack` command again.")
    else:
        source = ["--model-summary", str(model_summary), *(["--pack", str(pack)] if pack else [])]
        source += ["--backup-dir", str(backup_dir)] if backup_dir else []
        lines.append(f"Next: {command_line('compress', target.path, *source, '--fork')}")
        lines.append(
            "--fork makes a new session and leaves this one. To replace it, after a backup,"
        )
        lines.append("close it and use --replace-original --confirm-session-closed.")
    return Reply(done, "\n".join(lines))
