"""`uncompact`."""

from ...claude.store.environment import Environment
from ...operations.uncompact import uncompact
from .. import flags
from ..rewriting import chosen_destination, rewrite_reply
from ..terminal import Reply


def uncompact_command(
    session: flags.Session = None,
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
    as_json: flags.Json = False,
) -> Reply:
    """Undo the last compaction: bring back the earlier context, and keep the turns since."""
    env = Environment.current(root)
    writes = fork or replace_original or output is not None
    path = flags.session_path(env, session, input_, scan_titles, writes=writes)
    destination = chosen_destination(
        dry_run, output, fork, replace_original, confirmed, work_dir, backup_dir, new_id
    )
    return rewrite_reply(uncompact(path, destination, resume_leaf=resume_leaf, env=env))
