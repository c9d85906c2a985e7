"""Where a rewrite goes, and the guards and paths that follow from that before any long work."""

import os
import re
import shlex
import uuid
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Self

from ..claude.store.environment import Environment, require_live_session, require_outside_config
from ..claude.topology import Conversation, Mode
from ..claude.topology.stranded import other_writers, strands_turns
from ..errors import require
from ..findings import Finding, Refusal
from ..fingerprint import file_signature
from ..history.compactions import earlier_history
from ..history.rounds import read_rounds
from ..text import one_line
from ..transaction.backups import next_backup_path
from .files import OutputIsInput, require_safe_output
from .reports import report_paths
from .sessions import require_replaceable

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class DryRun:
    """Run the whole plan and its check, and write nothing."""

    target_session_id: str | None = None
    backup_dir: Path | None = None  # Where earlier backups are looked for.


@dataclass(frozen=True, slots=True)
class Output:
    """A candidate file outside any config folder, with its two reports beside it."""

    path: Path
    _: KW_ONLY
    target_session_id: str | None = None
    backup_dir: Path | None = None  # Where earlier backups are looked for.


@dataclass(frozen=True, slots=True, kw_only=True)
class Fork:
    """A new session beside the original, which stays untouched and may be open."""

    target_session_id: str | None = None
    work_dir: Path | None = None
    backup_dir: Path | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Replace:
    """The live session itself, after a verified backup."""

    confirm_session_closed: bool
    target_session_id: str | None = None
    work_dir: Path | None = None
    backup_dir: Path | None = None


Destination = DryRun | Output | Fork | Replace


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    """The paths of one rewrite, once its destination has passed every guard."""

    operation: str
    session: Path
    signature: tuple[int, ...]  # Of the session, before it was read.
    destination: Destination
    env: Environment
    session_id: str | None  # To write over `sessionId`.
    path: Path  # The file that will be written, unless it is a dry run.
    reports: Path  # Their common stem.
    source_home: Path  # Where the source's bytes will be found afterwards.

    @classmethod
    def to(
        cls,
        destination: Destination,
        operation: str,
        session: Path,
        env: Environment,
        *inputs: Path,
    ) -> Self:
        """`inputs` are other files that the run reads, and so must not write."""
        new_id = destination.target_session_id
        require(
            new_id is None or bool(_UUID.fullmatch(new_id)),
            "--target-session-id must be a UUID, like a session's id.",
        )
        path = reports = source_home = session
        backups = destination.backup_dir and env.absolute(destination.backup_dir)
        destination = replace(destination, backup_dir=backups)
        if isinstance(destination, Output):
            path = reports = env.absolute(destination.path)
            require_safe_output(path, env, session, *inputs)
            for target in report_paths(path):
                require_safe_output(target, env, session, *inputs)
        elif not isinstance(destination, DryRun):
            path, new_id = _live_target(destination, operation, session, env)
            work = env.absolute(destination.work_dir or env.state_dir / "reports")
            reports = work / f"{path.stem}.{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.{operation}"
            require_outside_config(reports, env)
            source_home = next_backup_path(path, backups)
        return cls(
            operation=operation,
            session=session,
            signature=file_signature(session.stat()),
            destination=destination,
            env=env,
            session_id=new_id,
            path=path,
            reports=reports,
            # A session holds only valid text. The path is a hint, and the file's name survives.
            source_home=Path(os.fsencode(source_home).decode(errors="replace")),
        )

    def require_nothing_stranded(self, source: Conversation) -> None:
        """Refuse to replace a session with one that lacks turns which nobody rewound."""
        if not isinstance(self.destination, Replace) or self.operation == "repair":
            return
        findings = chain(source.findings, _behind_compactions(source))
        if source.leaf and (finding := next(filter(strands_turns, findings), None)):
            leaf = shlex.quote(one_line(source.leaf.uuid, 80))
            raise Refusal(
                replace(
                    finding,
                    message=f"{finding.message} A replacement would leave them only in the backup.",
                    remedy=f"{finding.remedy} To go on without them, add --resume-leaf {leaf}.",
                )
            )


def _behind_compactions(source: Conversation) -> Iterator[Finding]:
    if source.mode is Mode.ACTIVE_CHAIN and (earlier := earlier_history(source)):
        yield from other_writers(source.graph, [*chain(source.records, *earlier)])


def _live_target(
    destination: Fork | Replace, operation: str, session: Path, env: Environment
) -> tuple[Path, str | None]:
    new_id = destination.target_session_id
    if isinstance(destination, Fork):
        require_live_session(session, env)
        new_id = new_id or str(uuid.uuid4())
        return session.with_name(f"{new_id}.jsonl"), new_id
    require_replaceable(session, destination.confirm_session_closed, env)
    # A repair changes no byte that it does not name.
    takes_file_name = _UUID.fullmatch(session.stem) and operation != "repair"
    return session, new_id or (session.stem if takes_file_name else None)


def require_no_source(path: Path, source: Conversation) -> None:
    """Refuse to write over a file that holds an earlier round of this session."""
    for earlier in read_rounds(source.transcript) if path.is_file() else ():
        if earlier.source.is_prefix_of(path):
            raise OutputIsInput(
                f"{path} is the source of round {earlier.number}, which `recall` reads.",
                remedy="Choose another path.",
            )
