"""`backups`, `restore` and `clean`: list a session's earlier states, go back, or free the disk."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from heapq import merge
from pathlib import Path

from ..claude.store.environment import Environment, real, require_session_place
from ..claude.store.head_and_tail import read_ends
from ..claude.store.holdings import stray_backups
from ..claude.store.registry import require_closed
from ..claude.transcript.errors import LimitExceeded, NotASession, WrongEncoding
from ..claude.transcript.reader import open_transcript
from ..claude.transcript.record import Record
from ..errors import CompressorError, FileAccessError
from ..fingerprint import Fingerprint, read_chunks
from ..history.needs import Held, Reason, Survey
from ..results import Result
from ..transaction.backups import list_backups, remove_backup, tidy_backups
from ..transaction.create import bring_back
from ..transaction.interrupts import deferred_interrupts
from ..transaction.replace import replace_session
from .files import explained_io
from .sessions import (
    SessionName,
    deleting_backups,
    keeping_backups,
    locate_even_if_deleted,
    require_replaceable,
)


@dataclass(frozen=True, slots=True)
class Backup:
    path: Path
    bytes: int
    modified: str
    session_id: str = ""
    session: Path | None = None
    """Null if the session was deleted."""
    recall_needs: bool | None = None
    """Null where it is not known, as in the list for one session."""
    kept_for: Reason | None = None
    """Why `clean` leaves it; null if it can go, and in the list for one session."""
    shares_bytes: bool = False
    """It is a hard link to the same file as another backup."""
    turns_nowhere_else: int = 0
    """Turns that neither its session nor another backup that stays has."""


@dataclass(frozen=True, kw_only=True)
class BackupList(Result):
    schema = "backups"
    session: Path | None
    """Null for the backups of all sessions."""
    backups: list[Backup]
    """Each session's oldest first."""
    disk_bytes: int = 0
    """Shared bytes count once."""
    unreadable: tuple[Path, ...] = ()
    """What these need is unknown, so no backup can go."""


@explained_io()
def backups(
    session: SessionName | None, *, backup_dir: Path | None = None, env: Environment | None = None
) -> BackupList:
    """List a session's backups, even a deleted one's. With None, list all and why each stays."""
    env = env or Environment.current()
    backup_dir = backup_dir and env.absolute(backup_dir)
    if session is None:
        return _all_backups(backup_dir, env)
    path, _ = locate_even_if_deleted(session, backup_dir, env)
    found = {backup: backup.stat() for backup in _backups_of(path, backup_dir, env)}
    live = path if path.exists() else None
    return BackupList(
        session=path,
        backups=[_entry(backup, status, path.name, live) for backup, status in found.items()],
        disk_bytes=disk_bytes(found.values()),
    )


def _backups_of(session: Path, backup_dir: Path | None, env: Environment) -> list[Path]:
    """List backups oldest first, also those that a move or a --backup-dir left elsewhere."""
    found = list_backups(session, backup_dir)
    if backup_dir or not session.is_relative_to(env.projects_dir):
        return found
    stray = (b.path for b in stray_backups(env, None, session.name))
    seen = {path.resolve() for path in found}
    found = [*(path for path in stray if path not in seen), *found]
    seen.update(found)
    sources = list(map(Path, read_ends(session).source_paths())) if session.is_file() else []
    own = (path for path in sources if path.name.startswith(f"{session.name}.backup"))
    elsewhere = [path for path in own if path.is_file() and path.resolve() not in seen]
    # Numbers order only one folder's. The source of the newest round, which is named first, is
    # older only than what was made since.
    newest, older = (
        (elsewhere[:1], elsewhere[1:]) if elsewhere[:1] == sources[:1] else ([], elsewhere)
    )
    return [*older, *merge(found, newest, key=lambda path: path.stat().st_ctime_ns)]


def _described(held: Held) -> Backup:
    backup, reason = held.backup, held.reason
    return replace(
        _entry(backup.path, backup.status, backup.session_name, held.session),
        recall_needs=None if reason == "unknown" else reason == "recall",
        kept_for=reason,
        turns_nowhere_else=held.lone_turns,
    )


def disk_bytes(statuses: Iterable[os.stat_result]) -> int:
    return sum({(status.st_dev, status.st_ino): status.st_size for status in statuses}.values())


def _all_backups(backup_dir: Path | None, env: Environment) -> BackupList:
    survey = Survey(env, backup_dir)
    held = survey.held(keep_orphans=True)
    return BackupList(
        session=None,
        backups=list(map(_described, held)),
        disk_bytes=disk_bytes(each.backup.status for each in held),
        unreadable=tuple(survey.unreadable),
    )


def _entry(path: Path, status: os.stat_result, name: str, session: Path | None) -> Backup:
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
    shares = status.st_nlink > 1
    return Backup(path, status.st_size, modified, Path(name).stem, session, shares_bytes=shares)


class NoBackup(CompressorError):
    """The session has no backup to restore, or the file named is another session's."""

    code = "no-backup"


@dataclass(frozen=True, kw_only=True)
class RestoreReport(Result):
    schema = "restore"
    session: Path
    restored_from: Path
    sha256: str
    backup: Path | None
    """Holds the file that was replaced; null if there was none, or it had these bytes already."""
    newer_turns: int
    """Turns that the replaced file had and the restored one lacks."""
    was_deleted: bool = False


@explained_io()
def restore(
    session: SessionName,
    *,
    confirm_session_closed: bool,
    backup: Path | None = None,
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> RestoreReport:
    """Restore `backup`, by default the newest, even of a deleted session."""
    env = env or Environment.current()
    backup_dir = backup_dir and env.absolute(backup_dir)
    path, named = locate_even_if_deleted(session, backup_dir, env)
    was_deleted = not path.exists()
    if was_deleted:
        require_session_place(path, env)
        require_closed(path, env)
    else:
        require_replaceable(path, confirm_session_closed, env)
    with keeping_backups(path, backup_dir, env):
        chosen = _choose_backup(path, backup or named, _backups_of(path, backup_dir, env), env)
        if not was_deleted:
            return _restore_over(path, chosen, backup_dir, env)
        _require_related(path, chosen, {r.session for r in readable_records(chosen)}, {path.stem})
        wanted = Fingerprint.of_file(chosen)
        bring_back(path, chosen, wanted)
    return RestoreReport(
        session=path,
        restored_from=chosen,
        sha256=wanted.sha256,
        backup=None,
        newer_turns=0,
        was_deleted=True,
    )


def _restore_over(
    path: Path, chosen: Path, backup_dir: Path | None, env: Environment
) -> RestoreReport:
    current, wanted = Fingerprint.of_file(path), Fingerprint.of_file(chosen)
    ours, known = readable_records(path), {record.uuid for record in readable_records(chosen)}
    _require_related(path, chosen, known, {record.uuid for record in ours})
    newer = len({record.uuid for record in ours if record.is_prompt} - known)
    kept = None
    if current != wanted:
        with chosen.open("rb") as file:
            kept = replace_session(
                path,
                source=current,
                chunks=read_chunks(file, wanted.size),
                candidate=wanted,
                lock_dir=env.state_dir / "locks",
                backup_dir=backup_dir,
                precondition=lambda: require_closed(path, env),
            ).backup
    return RestoreReport(
        session=path, restored_from=chosen, sha256=wanted.sha256, backup=kept, newer_turns=newer
    )


def _require_related(session: Path, chosen: Path, its_ids: set[str], our_ids: set[str]) -> None:
    named_after = chosen.name.startswith((session.name, real(session).name))
    if not named_after and its_ids.isdisjoint(our_ids):
        raise NoBackup(
            f"{chosen} shares no record with the session.",
            remedy="`cjc backups --all` shows which session each backup belongs to.",
        )


def _choose_backup(
    session: Path, named: Path | None, existing: list[Path], env: Environment
) -> Path:
    if named:
        return next(
            (path for path in reversed(existing) if path.name == str(named)), env.absolute(named)
        )
    if not existing:
        raise NoBackup(
            f"{session} has no backup.", remedy="If you keep them elsewhere, add --backup-dir."
        )
    return existing[-1]


def readable_records(path: Path) -> list[Record]:
    """Either file may be damaged past reading: that is a reason to restore, not to refuse."""
    try:
        with open_transcript(path) as transcript:
            return [record for record in transcript.records if record.uuid]
    except (NotASession, WrongEncoding, LimitExceeded):
        return []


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
    """List or delete the backups that can go: never what `recall` needs, or a session's newest.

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
        kept = [_described(each) for each in held if each.reason]
        listed = [*map(_described, removable)]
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
    """Delete each backup before its sources, so that what a failure leaves can still recall."""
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
