"""What `backups`, `restore` and `clean` have in common."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated

from ..claude.store import Environment, session_title
from ..claude.store.holdings import find_session_or_deleted
from ..masking import Masker
from ..operations.backups import Backup
from ..options import require
from ..text import one_line
from .flags import flag, target
from .terminal import size, width

BackupDir = Annotated[
    Path | None,
    flag("--backup-dir", "The folder in which you keep backups, if any.", metavar="DIR"),
]
REASONS = {
    "recall": "recall needs it",
    "newest": "the session's newest",
    "turns": "the only copy of some turns",
    "orphan": "may be the only copy",
    "elsewhere": "in another folder",
    "unknown": "may be needed",
    None: "can go",
}


def named_session(
    env: Environment,
    session: str | None,
    input_: str | None,
    scan_titles: bool,
    backup_dir: Path | None,
) -> Path:
    """As for any other command, but it may have been deleted."""
    if session is None and input_ is None:
        return target(env).path
    require(session is None or input_ is None, "Name one session, as SESSION or with --input.")
    backup_dir = backup_dir and env.absolute(backup_dir)
    name = session or input_ or ""
    return find_session_or_deleted(name, env, backup_dir, scan_titles=scan_titles)


def by_session(backups: list[Backup], *, env: Environment, with_reasons: bool) -> Iterator[str]:
    masker = Masker(env.cache_dir)
    for (name, folder), group in groupby(backups, lambda b: (b.session_id, b.path.parent)):
        own = list(group)
        session = own[0].session
        title = masker.mask(session_title(session or own[-1].path) or "")
        yield one_line(f"{name} {'' if session else '(deleted)'} {title}", width())
        yield f"  in {folder}"
        for backup in own:
            day = backup.modified[:10]
            notes = [REASONS[backup.kept_for]] * with_reasons + ["shared"] * backup.shares_bytes
            line = f"  {backup.path.suffix:10} {day} {size(backup.bytes):>9}  {', '.join(notes)}"
            yield line.rstrip()
