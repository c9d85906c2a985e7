"""`trim`."""

from typing import Annotated

from ...claude.store.environment import Environment
from ...operations.trim import trim
from ...options import CheckpointPolicy
from ...rewrite.trim import TrimOptions
from ...text import counted
from .. import flags, option_flags
from ..flags import flag
from ..rewriting import chosen_destination, rewrite_reply
from ..terminal import Reply

_HOW_MUCH = "How much goes"
_NOUNS = {
    "thinking": "thinking block",
    "attachments": "attachment",
    "listings": "tool list",
    "results": "tool result",
    "inputs": "tool input",
    "images": "image",
    "notices": "notice",
    "copies": "unsent duplicate",
}


def trim_command(
    session: flags.Session = None,
    dry_run: flags.DryRun = False,
    output: flags.Output = None,
    fork: flags.Fork = False,
    replace_original: flags.ReplaceOriginal = False,
    confirmed: flags.ConfirmClosed = False,
    work_dir: flags.WorkDir = None,
    backup_dir: flags.BackupDir = None,
    new_id: flags.TargetSessionId = None,
    keep_recent: Annotated[
        int | None,
        flag(
            "--keep-recent",
            "Leave the newest N messages as they are. Default: 20, or fewer if they are large.",
            _HOW_MUCH,
            "N",
        ),
    ] = None,
    ceiling: Annotated[
        int | None,
        flag(
            "--target-estimated-tokens",
            "Remove only as much as it takes to get down to N tokens.",
            _HOW_MUCH,
            "N",
        ),
    ] = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    policy: option_flags.Checkpoints = CheckpointPolicy.ACTIVE_CORRELATED,
    snapshots: option_flags.MaxSnapshots = None,
    keep_types: option_flags.KeepRecordTypes = None,
    drop_types: option_flags.DropRecordTypes = None,
    resume_leaf: flags.ResumeLeaf = None,
    strict_pointer: flags.StrictPointer = False,
    extension: flags.PointerExtension = None,
    physical_tail: flags.PhysicalTail = False,
    single_chain: flags.SingleChain = False,
    as_json: flags.Json = False,
) -> Reply:
    """Shrink a session with no model: take out old tool output, and keep all that was said."""
    env = Environment.current(root)
    writes = fork or replace_original or output is not None
    path = flags.session_path(env, session, input_, scan_titles, writes=writes)
    destination = chosen_destination(
        dry_run, output, fork, replace_original, confirmed, work_dir, backup_dir, new_id
    )
    options = TrimOptions(
        keep_recent=keep_recent,
        target_estimated_tokens=ceiling,
        selection=flags.selection(
            resume_leaf, strict_pointer, extension, physical_tail, single_chain
        ),
        side_records=option_flags.side_records(policy, snapshots, keep_types, drop_types),
    )
    report = trim(path, destination, options, env=env)
    sent = report.estimated_characters_sent
    saved = round(100 * (sent.before - sent.after) / sent.before)
    removed = ", ".join(
        counted(count, _NOUNS[kind]) for kind, count in report.removed.items() if count
    )
    return rewrite_reply(
        report,
        f"sent    {sent.before:,} -> {sent.after:,} characters ({saved}% less; estimate)",
        f"removed {removed}; `recall` reads them back"
        if removed
        else "removed nothing that the model sees",
    )
