"""`recap`."""

from pathlib import Path
from typing import Annotated

from ...claude.store.environment import Environment
from ...operations.recap import recap
from ...options import DEFAULT_RECAP_TOKENS
from ...progress import listener
from .. import flags
from ..flags import flag
from ..terminal import Reply, finding_line


def recap_command(
    session: flags.Session = None,
    tokens: Annotated[
        int, flag("--target-estimated-tokens", "The most tokens that it may take.", metavar="N")
    ] = DEFAULT_RECAP_TOKENS,
    output: Annotated[
        Path | None, flag("--output", "Write it to this file instead of printing.", None, "FILE")
    ] = None,
    backup_dir: flags.SourceDir = None,
    show_secrets: flags.ShowSecrets = False,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    resume_leaf: flags.ResumeLeaf = None,
    strict_pointer: flags.StrictPointer = False,
    extension: flags.PointerExtension = None,
    physical_tail: flags.PhysicalTail = False,
    single_chain: flags.SingleChain = False,
    as_json: flags.Json = False,
) -> Reply:
    """Print what matters of a session, to hand to a colleague or a fresh session."""
    env = Environment.current(root)
    path = flags.session_path(env, session, input_, scan_titles)
    selection = flags.selection(resume_leaf, strict_pointer, extension, physical_tail, single_chain)
    done = recap(
        path,
        selection,
        target_estimated_tokens=tokens,
        output=output,
        backup_dir=backup_dir,
        show_secrets=show_secrets,
        env=env,
    )
    for finding in done.findings:
        listener().announce(finding_line(finding))
    if done.output:
        return Reply(done, f"Wrote {done.output} (about {done.estimated_tokens:,} tokens)")
    return Reply(done, done.text)
