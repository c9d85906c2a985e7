"""A destination's guards, and the paths that follow from it. All before any long work is done."""

import os
import re
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from ..claude.store import Environment, require_closed, require_live_session, require_outside_config
from ..errors import CompressorError
from ..fingerprint import file_signature
from ..options import require
from ..transaction import next_backup_path
from .destinations import Destination, DryRun, Fork, Output, Replace
from .files import require_safe_output
from .reports import report_paths

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class ConfirmationMissing(CompressorError):
    """Replacing or restoring a session needs --confirm-session-closed."""

    code = "confirmation-missing"
    exit_status = 2


def require_replaceable(session: Path, confirmed: bool, env: Environment) -> None:
    if not confirmed:
        raise ConfirmationMissing(
            "If Claude Code has the session open while its file is replaced, history can be lost.",
            remedy="Close the session there, then add --confirm-session-closed.",
        )
    require_live_session(session, env)
    require_closed(session, env)


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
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
