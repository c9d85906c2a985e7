"""`clean`."""

from collections import Counter
from typing import Annotated

from ...operations.backups import clean
from ...text import counted
from ..backups_view import REASONS, BackupDir, by_session
from ..flags import EnvironmentFlags, flag
from ..suggestions import command_line
from ..terminal import size
from ..wiring import Reply


def command(
    env: EnvironmentFlags,
    delete: Annotated[bool, flag("--delete", "Delete them. Without this, only list them.")] = False,
    orphans: Annotated[
        bool,
        flag("--orphans", "Include the backups of deleted sessions, which may be the only copy."),
    ] = False,
    only_copies: Annotated[
        bool,
        flag("--only-copies", "Include backups that hold the only copy of turns that you undid."),
    ] = False,
    backup_dir: BackupDir = None,
) -> Reply:
    """Show the backups that can go, and with --delete free their space.

    What `recall` needs, and each session's newest backup, always stay.
    """
    done = clean(
        delete=delete, orphans=orphans, only_copies=only_copies, backup_dir=backup_dir, env=env
    )
    lines = list(by_session(done.removable, env=env, with_reasons=False))
    lines += [
        f"{backup.path.name} has {counted(backup.turns_nowhere_else, 'turn')} "
        "that no other file of its session has."
        for backup in done.removable
        if backup.turns_nowhere_else
    ]
    count, freed = counted(len(done.removable), "backup"), size(done.freed_bytes)
    if not done.removable:
        lines.append("No backup can go.")
    elif delete:
        lines += ["", f"Deleted {count}, which freed {freed}."]
    else:
        lines += ["", f"{count} can go, which frees {freed}. Nothing was deleted."]
    kept = Counter(backup.kept_for for backup in done.kept)
    lines += [f"  {number:>4,} kept: {REASONS[reason]}" for reason, number in kept.most_common()]
    if kept["orphan"]:
        lines.append(f"To include deleted sessions: {command_line('clean', '--orphans')}")
    if kept["turns"]:
        lines.append(f"To give up those turns: {command_line('clean', '--only-copies')}")
    if done.removable and not delete:
        chosen = {"--orphans": orphans, "--only-copies": only_copies}
        flags = [name for name, is_given in chosen.items() if is_given]
        lines.append("Once they are deleted, `restore` cannot go back to those states.")
        lines.append(f"Next: {command_line('clean', *flags, '--delete')}")
    return Reply(done, "\n".join(lines), changed_something=delete and bool(done.removable))
