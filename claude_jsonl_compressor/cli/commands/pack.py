"""`pack`."""

from pathlib import Path
from typing import Annotated

from ...operations.files import require_safe_output
from ...operations.pack import pack
from ...text import counted
from ..flags import SourceDirFlag, TargetFlags, flag
from ..option_flags import EvidenceFiles, OptionFlags
from ..terminal import command_line
from ..wiring import Reply

_MANY_MANDATORY = 250


def command(
    target: TargetFlags,
    output: Annotated[Path, flag("--output", "Where to write the pack.", metavar="PACK")],
    options: OptionFlags,
    inputs: EvidenceFiles,
    backup_dir: SourceDirFlag = None,
) -> Reply:
    """Write the file from which a model summarizes a session (a pack)."""
    require_safe_output(target.env.absolute(output), target.env, *inputs)
    done = pack(target.path, output, options, backup_dir=backup_dir, env=target.env)
    lines = [
        f"Wrote {file.path} (about {file.estimated_tokens:,} tokens, "
        f"{counted(file.mandatory_records, 'mandatory record')})"
        for file in done.packs
    ]
    first = done.packs[0]
    check: tuple[str | Path, ...] = (
        "check-summary",
        target.path,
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
