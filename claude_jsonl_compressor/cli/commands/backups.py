"""`backups`, `restore` and `clean`."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated

from ...claude.store.environment import Environment
from ...claude.store.holdings import find_session_or_deleted
from ...claude.store.listing import RECENT, session_title
from ...errors import require
from ...masking import Masker
from ...operations.backups import Backup, BackupList, backups, clean, restore
from ...text import counted, one_line
from .. import flags
from ..flags import flag
from ..suggestions import command_line, resume_command, undo_command
from ..terminal import Reply, size, width

BackupDir = Annotated[
    Path | None,
    flag("--backup-dir", "The folder in which you keep backups, if any.", metavar="DIR"),
]
_REASONS = {
    "recall": "recall needs it",
    "newest": "the session's newest",
    "turns": "the only copy of some turns",
    "orphan": "may be the only copy",
    "elsewhere": "in another folder",
    "unknown": "may be needed",
    None: "can go",
}


def backups_command(
    session: flags.Session = None,
    everything: Annotated[
        bool, flag("--all", "Those of every session, and whether `recall` needs each.")
    ] = False,
    backup_dir: BackupDir = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    as_json: flags.Json = False,
) -> Reply:
    """List the backups of a session, even a deleted one, or with --all of every session."""
    env = Environment.current(root)
    path = None
    if everything:
        require(session is None and input_ is None, "Give either a session or --all.")
    else:
        path = _named_session(env, session, input_, scan_titles, backup_dir)
    found = backups(path, backup_dir=backup_dir, env=env)
    if not found.backups:
        return Reply(
            found, "No backups beside this session. If you keep them elsewhere, add --backup-dir."
        )
    if found.session is None:
        return Reply(found, "\n".join(_overview(found, env)))
    lines = [f"{each.modified} {size(each.bytes):>9}  {each.path}" for each in found.backups]
    newest = found.backups[-1]
    lines += [] if newest.session else ["The session itself was deleted."]
    lines.append(f"To restore the newest: {undo_command(found.session, newest.path)}")
    return Reply(found, "\n".join(lines))


def _overview(found: BackupList, env: Environment) -> list[str]:
    lines = [*_by_session(found.backups, env=env, with_reasons=True), ""]
    lines.append(f"{counted(len(found.backups), 'backup')}, {size(found.disk_bytes)} on disk.")
    if any(backup.shares_bytes for backup in found.backups):
        lines.append("Shared ones are identical, and take their space only once.")
    lines += [f"Could not read {path}, which may need some." for path in found.unreadable]
    if deleted := [backup for backup in found.backups if backup.session is None]:
        restore = command_line("restore", deleted[-1].path)
        lines.append(f"To bring a deleted session back: {restore}")
    if not found.unreadable:
        lines.append(f"Next: {command_line('clean')}")
    return lines


def restore_command(
    session: flags.Session = None,
    confirmed: Annotated[
        bool, flag("--confirm-session-closed", "Confirm that Claude Code does not have it open.")
    ] = False,
    backup: Annotated[
        Path | None, flag("--backup", "Restore this backup, not the newest.", metavar="FILE")
    ] = None,
    backup_dir: BackupDir = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    as_json: flags.Json = False,
) -> Reply:
    """Undo a change, or bring back a deleted session, from a backup.

    The current file is backed up first, so this can be undone too.
    """
    env = Environment.current(root)
    done = restore(
        _named_session(env, session, input_, scan_titles, backup_dir, writes=True),
        confirm_session_closed=confirmed,
        backup=backup,
        backup_dir=backup_dir,
        env=env,
    )
    if done.was_deleted:
        lines = [
            f"Brought back {done.session}",
            f"It is as it was when this backup was made: {done.restored_from}",
            f"Next: {resume_command(done.session)}",
        ]
    elif done.backup:
        newer = counted(done.newer_turns, "turn")
        lines = [
            f"Restored {done.restored_from}",
            f"The file that it replaced is kept as {done.backup}",
        ]
        if done.newer_turns:
            lines.append(f"That holds {newer} which the session now lacks.")
        lines.append(f"Undo: {undo_command(done.session, done.backup)}")
    else:
        return Reply(done, f"The session is already the same as {done.restored_from}")
    return Reply(done, "\n".join(lines), changed_something=True)


def clean_command(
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
    root: flags.Root = None,
    as_json: flags.Json = False,
) -> Reply:
    """Show the backups that can go, and with --delete free their space.

    What `recall` needs, and each session's newest backup, always stay.
    """
    env = Environment.current(root)
    done = clean(
        delete=delete, orphans=orphans, only_copies=only_copies, backup_dir=backup_dir, env=env
    )
    lines = list(_by_session(done.removable, env=env, with_reasons=False))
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
    lines += [f"  {number:>4,} kept: {_REASONS[reason]}" for reason, number in kept.most_common()]
    if kept["orphan"]:
        lines.append(f"To include deleted sessions: {command_line('clean', '--orphans')}")
    if kept["turns"]:
        lines.append(f"To give up those turns: {command_line('clean', '--only-copies')}")
    if done.removable and not delete:
        chosen = {"--orphans": orphans, "--only-copies": only_copies}
        again = [name for name, is_given in chosen.items() if is_given]
        lines.append("Once they are deleted, `restore` cannot go back to those states.")
        lines.append(f"Next: {command_line('clean', *again, '--delete')}")
    return Reply(done, "\n".join(lines), changed_something=delete and bool(done.removable))


def _named_session(
    env: Environment,
    session: str | None,
    input_: str | None,
    scan_titles: bool,
    backup_dir: Path | None,
    *,
    writes: bool = False,
) -> Path:
    """Find the session that the flags name, even if it was deleted."""
    if {session, input_} <= {None, *RECENT}:
        return flags.session_path(env, session, input_, scan_titles, writes=writes)
    require(session is None or input_ is None, "Name one session, as SESSION or with --input.")
    backup_dir = backup_dir and env.absolute(backup_dir)
    name = session or input_ or ""
    return find_session_or_deleted(name, env, backup_dir, scan_titles=scan_titles)


def _by_session(backups: list[Backup], *, env: Environment, with_reasons: bool) -> Iterator[str]:
    masker = Masker(env.cache_dir)
    for (name, folder), group in groupby(backups, lambda b: (b.session_id, b.path.parent)):
        own = list(group)
        session = own[0].session
        title = masker.mask(session_title(session or own[-1].path) or "")
        yield one_line(f"{name} {'' if session else '(deleted)'} {title}", width())
        yield f"  in {folder}"
        for backup in own:
            day = backup.modified[:10]
            notes = [_REASONS[backup.kept_for]] if with_reasons else []
            if backup.shares_bytes:
                notes.append("shared")
            line = f"  {backup.path.suffix:10} {day} {size(backup.bytes):>9}  {', '.join(notes)}"
            yield line.rstrip()
