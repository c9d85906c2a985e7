"""`clean`: the backups that nothing needs, listed or deleted."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from ..claude.store import Environment
from ..errors import CompressorError, FileAccessError
from ..history.needs import Held, Survey
from ..results import Result
from ..transaction import deferred_interrupts, remove_backup, tidy_backups
from .backup_lock import deleting_backups
from .backups import Backup, described, disk_bytes
from .files import explained_io


class CleanIncomplete(CompressorError):
    """Some backups were deleted, and others could not be. No session was changed."""

    code = "clean-incomplete"
    exit_status = 4


@dataclass(frozen=True, kw_only=True)
class CleanReport(Result):
    schema = "clean"
    deleted: bool
    """False where `removable` is only a list."""
    removable: list[Backup]
    kept: list[Backup]
    freed_bytes: int
    """By deleting `removable`. Bytes that a kept backup shares are not freed."""


@explained_io()
def clean(
    *,
    delete: bool = False,
    orphans: bool = False,
    only_copies: bool = False,
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> CleanReport:
    """Never what `recall` needs or a session's newest.

    A deleted session's go only with `orphans`, and the only copy of a turn with `only_copies`.
    """
    env = env or Environment.current()
    backup_dir = backup_dir and env.absolute(backup_dir)
    with deleting_backups(backup_dir, env) if delete else nullcontext():
        survey = Survey(env, backup_dir)
        if survey.unreadable:
            raise FileAccessError(
                f"Could not read {survey.unreadable[0]}, so which backups it needs is unknown.",
                remedy="Nothing was deleted. Make it readable or move it away; "
                "if a newer release wrote it, upgrade.",
                unreadable=[str(path) for path in survey.unreadable],
            )
        held = survey.held(keep_orphans=not orphans, keep_turns=not only_copies)
        removable = [each for each in held if each.reason is None]
        kept = [described(each) for each in held if each.reason]
        listed = [*map(described, removable)]
        if delete:
            with deferred_interrupts():
                _delete(removable)
                tidy_backups({e.backup.path.parent for e in held if e.reason != "elsewhere"})
    return CleanReport(
        deleted=delete,
        removable=listed,
        kept=kept,
        freed_bytes=_freed(removable),
    )


def _delete(removable: list[Held]) -> None:
    """Each before its sources, so that whatever a kill or a failure leaves can still recall."""
    deleted, failures, spared = list[str](), list[CompressorError](), set[Path]()
    for each in sorted(removable, key=lambda each: (-each.rounds, each.backup.number)):
        path = each.backup.path
        try:
            if path not in spared:
                remove_backup(path)
                deleted.append(str(path))
                continue
        except FileAccessError as error:
            failures.append(error)
        spared |= each.sources
    if failures and not deleted:
        raise failures[0]
    if failures:
        raise CleanIncomplete(
            f"Deleted {len(deleted)} of {len(removable)} backups. {failures[0].cause}",
            remedy="Check its permissions, then run the command again.",
            deleted=deleted,
        )


def _freed(removable: list[Held]) -> int:
    statuses = [each.backup.status for each in removable]
    names = Counter((status.st_dev, status.st_ino) for status in statuses)
    whole = (
        status for status in statuses if names[status.st_dev, status.st_ino] >= status.st_nlink
    )
    return disk_bytes(whole)
