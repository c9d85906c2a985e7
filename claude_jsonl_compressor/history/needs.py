"""Which backups must stay. It asks `Places` where each source is, exactly as `recall` does."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from ..claude.store.environment import Environment, real
from ..claude.store.head_and_tail import marked_records
from ..claude.store.holdings import Holdings, holdings_under
from ..claude.store.projects import projects_folders
from ..claude.transcript.errors import LimitExceeded, NotASession, WrongEncoding
from ..claude.transcript.reader import open_outline
from ..claude.transcript.record import Flag
from ..errors import CompressorError
from ..fingerprint import Fingerprint
from ..transaction.names import BackupName, backed_up_name, backups_in
from .rounds import Round, rounds_in
from .sources import Places

# Why a backup stays:
#   recall     a session needs it, or a backup that stays and so may be restored
#   newest     it is its session's last
#   turns      it has turns that nothing else which stays has, or such a backup needs it
#   orphan     its session is gone, or only such a backup needs it
#   elsewhere  it is in a folder that this run was not given
#   unknown    something that may need it could not be read
Reason = Literal["recall", "newest", "turns", "orphan", "elsewhere", "unknown"]
_TURNS: Reason = "turns"


@dataclass(frozen=True, slots=True)
class Held:
    backup: BackupName
    session: Path | None  # None if it is gone.
    reason: Reason | None
    sources: frozenset[Path]  # The backups that `recall` would read, were this one restored.
    rounds: int
    lone_turns: int = 0  # Those that neither its session nor a backup that stays has.


def _turns_in(path: Path) -> dict[str, int]:
    """Map the uuid of each thing that was said or done to the number of its turn."""
    turns, number = dict[str, int](), 0
    with suppress(NotASession, FileNotFoundError):
        try:
            with open_outline(path) as transcript:
                records = transcript.records
        except (WrongEncoding, LimitExceeded):
            return {str(path): 0}  # What it holds is unknown, so no other file stands for it.
        for record in records:
            number += record.is_prompt
            if record.flags & (Flag.PERSON | Flag.TEXT) or record.calls or record.results:
                turns[record.uuid] = number
    return turns


class Survey:
    """Reads every session and backup once. Sessions of other projects folders count as well."""

    def __init__(self, env: Environment, backup_dir: Path | None) -> None:
        self._env, self._backup_dir = env, backup_dir
        self.unreadable: list[Path] = []
        self._rounds: dict[Path, list[Round]] = {}
        self._roots: dict[Path, Path] = {}  # For each session and backup, its projects folder.
        self._sessions: dict[Path, os.stat_result] = {}
        self._backups: dict[Path, BackupName] = {}
        self._own: set[Path] = set()  # The backups that this run may delete.
        self._found: dict[tuple[Places, str, Fingerprint], Path | None] = {}
        # Again until nothing is new: the client moves a session when it enters a worktree.
        while self._read_new_files():
            pass
        self._foreign = self._backups.keys() - self._own
        self._named = {p.name: path for path in self._sessions for p in (real(path), path)}
        self._sources: dict[Path, frozenset[Path]] = {}
        while unseen := [path for path in self._rounds if path not in self._sources]:
            self._sources |= {path: self._sources_of(path) for path in unseen}

    def held(self, *, keep_orphans: bool, keep_turns: bool = True) -> list[Held]:
        """Each session's oldest first."""
        reasons = self._reasons(keep_orphans)
        lone = {} if self.unreadable else self._lone_turns(reasons, keep_turns)
        if keep_turns:
            reasons = dict.fromkeys({*lone, *self._needed_by(lone)}, _TURNS) | reasons
        shown = (b for path, b in self._backups.items() if path not in self._foreign)
        return [
            Held(
                backup,
                self._session_of(backup),
                reasons.get(backup.path, "unknown" if self.unreadable else None),
                self._sources[backup.path],
                len(self._rounds[backup.path]),
                lone.get(backup.path, 0),
            )
            for backup in sorted(shown, key=lambda b: (b.session_name, b.path.parent, b.number))
        ]

    def _reasons(self, keep_orphans: bool) -> dict[Path, Reason]:
        orphans = {path for path, backup in self._backups.items() if not self._session_of(backup)}
        by_number = sorted(self._backups.values(), key=lambda backup: backup.number)
        newest = {*{(b.path.parent, b.session_name): b.path for b in by_number}.values()} - orphans
        elsewhere = self._backups.keys() - self._own
        weakest_first: dict[Reason, set[Path]] = {
            "orphan": orphans | self._needed_by(orphans) if keep_orphans else set(),
            "elsewhere": elsewhere,
            "newest": newest,
            "recall": self._needed_by([*self._sessions, *newest, *elsewhere]),
        }
        return {path: reason for reason, paths in weakest_first.items() for path in paths}

    def _lone_turns(self, staying: Iterable[Path], keep: bool) -> dict[Path, int]:
        """Count them for each backup that could go. With `keep`, a newer one covers the older.

        A state that `restore` replaced may be the only place of what was said in it.
        """
        staying, lone = set(staying), dict[Path, int]()
        by_session: defaultdict[Path, list[Path]] = defaultdict(list)
        for backup in sorted(self._backups.values(), key=lambda backup: -backup.number):
            if session := self._session_of(backup):
                by_session[session].append(backup.path)
        for session, backups in by_session.items():
            turns_in = cache(_turns_in)
            for path in backups:
                if path in staying:
                    continue
                left = turns_in(path)
                for holder in [session, *(other for other in backups if other in staying)]:
                    held = turns_in(holder) if left else {}
                    left = {uuid: turn for uuid, turn in left.items() if uuid not in held}
                if left:
                    lone[path] = len(set(left.values()))
                    if keep:
                        staying |= {path, *self._needed_by([path])}
        return lone

    def _needed_by(self, holders: Iterable[Path]) -> set[Path]:
        needed, pending = set[Path](), list(holders)
        while pending:
            more = self._sources[pending.pop()] - needed
            needed |= more
            pending += more
        return needed

    def _session_of(self, backup: BackupName) -> Path | None:
        beside = backup.path.with_name(backup.session_name)
        return beside if beside in self._sessions else self._named.get(backup.session_name)

    def _read_new_files(self) -> bool:
        before = len(self._rounds)
        for root in projects_folders(self._env):
            self._take(holdings_under(root), root, own=root == self._env.projects_dir)
        if self._backup_dir:
            self._take(holdings_under(self._backup_dir, 0), self._env.projects_dir, own=True)
        return len(self._rounds) > before

    def _take(self, held: Holdings, root: Path, *, own: bool) -> None:
        self.unreadable += [path for path in held.unreadable if path not in self.unreadable]
        for path in held.sessions:
            if path not in self._rounds and (status := self._read(path, root)):
                self._sessions[path] = status
        live = {(status.st_dev, status.st_ino) for status in self._sessions.values()}
        for backup in held.backups:
            # A replacement that is under way, or was killed, has a "backup" that is the session.
            is_live = (backup.status.st_dev, backup.status.st_ino) in live
            if backup.is_file and not is_live and backup.path not in self._rounds:
                if self._read(backup.path, root):
                    self._backups[backup.path] = backup
                    self._own |= {backup.path} if own else set()

    def _read(self, path: Path, root: Path) -> os.stat_result | None:
        """None for what has gone meanwhile, or is no file."""
        try:
            status = path.stat()
        except OSError as error:
            is_gone = isinstance(error, FileNotFoundError) and not path.is_symlink()
            if not is_gone and path not in self.unreadable:
                self.unreadable.append(path)
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        self._roots[path], self._rounds[path] = root, []
        try:
            for content in marked_records(path):
                self._rounds[path] += rounds_in(content)
        except (OSError, CompressorError):
            self.unreadable.append(path)
        return status

    def _sources_of(self, holder: Path) -> frozenset[Path]:
        session = holder
        if backup := self._backups.get(holder):
            session = self._session_of(backup) or holder.with_name(backup.session_name)
        # `recall` may be run with this --backup-dir, or without.
        ways = {Places(session, self._roots[holder], given) for given in (None, self._backup_dir)}
        found = (self._source(way, each) for way in ways for each in self._rounds[holder])
        return frozenset(filter(None, found)) - {holder}

    def _source(self, places: Places, round_: Round) -> Path | None:
        """The first backup that has it. A session that has it too may be deleted any day."""
        key = places, round_.source_path, round_.source
        if key not in self._found:
            # Twice, since the search passes over a read that fails. One that fails each time
            # has already made its file unreadable.
            holders = (real(path) for _ in range(2) for path in places.holders(round_))
            self._found[key] = next((p for p in holders if self._is_backup(p, places)), None)
        return self._found[key]

    def _is_backup(self, path: Path, places: Places) -> bool:
        """One in an earlier --backup-dir is taken in, with those that could be restored there."""
        if path not in self._backups and (name := backed_up_name(path)):
            with suppress(OSError):
                beside = Holdings(backups=backups_in(path.parent, name))
                self._take(beside, places.projects_dir, own=False)
                if places.projects_dir != self._env.projects_dir:
                    self._foreign |= {backup.path for backup in beside.backups} - self._own
        return path in self._backups
