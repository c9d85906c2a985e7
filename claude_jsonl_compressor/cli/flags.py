"""The flags that name a session and a destination."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..claude.store import Environment, find_session
from ..operations.destinations import Destination, DryRun, Fork, Output, Replace
from ..options import require
from .help import (
    DESTINATION_PANEL,
    PLACES_PANEL,
    SESSION_PANEL,
)
from .suggestions import concerning
from .wiring import Group


def flag(name: str, text: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, metavar=metavar)


@dataclass(frozen=True, slots=True)
class Target:
    path: Path
    env: Environment


def _environment(
    root: Annotated[
        Path | None,
        flag(
            "--root",
            "Look for sessions in this folder, not ~/.claude/projects.",
            SESSION_PANEL,
            "DIR",
        ),
    ] = None,
) -> Environment:
    return Environment.current(root)


EnvironmentFlags = Annotated[Environment, Group(_environment)]
SessionArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="SESSION",
        help="An id or its start, a path, or `latest`. Inside Claude Code it may be left out.",
    ),
]
InputFlag = Annotated[str | None, flag("--input", "The same as SESSION.", SESSION_PANEL, "SESSION")]
ScanTitlesFlag = Annotated[
    bool, flag("--scan-titles", "Let SESSION be words of a title.", SESSION_PANEL)
]


def target(
    env: EnvironmentFlags,
    session: SessionArgument = None,
    input_: InputFlag = None,
    scan_titles: ScanTitlesFlag = False,
) -> Target:
    if session is None and input_ is None:
        session = env.own_session
    require(
        (session is None) != (input_ is None),
        "Name one session, as SESSION or with --input. `list` shows them.",
    )
    concerning(path := find_session(session or input_ or "", env, scan_titles=scan_titles))
    return Target(path, env)


TargetFlags = Annotated[Target, Group(target)]
ConfirmFlag = Annotated[
    bool,
    flag(
        "--confirm-session-closed",
        "Say that Claude Code does not have the session open.",
        DESTINATION_PANEL,
    ),
]
BackupDirFlag = Annotated[
    Path | None,
    flag("--backup-dir", "Keep and look for backups here.", PLACES_PANEL, "DIR"),
]
SourceDirFlag = Annotated[
    Path | None, flag("--backup-dir", "Look for backups here too.", metavar="DIR")
]
ShowSecretsFlag = Annotated[
    bool, flag("--show-secrets", "Show passwords and keys, which are otherwise masked.")
]
WorkDirFlag = Annotated[
    Path | None,
    flag("--work-dir", "Keep reports and finished parts of a summary here.", PLACES_PANEL, "DIR"),
]
DryRunFlag = Annotated[
    bool, flag("--dry-run", "Nowhere: only show what would change.", DESTINATION_PANEL)
]


def destination(
    dry_run: DryRunFlag = False,
    output: Annotated[
        Path | None,
        flag(
            "--output",
            "A file to look at, outside Claude Code's folders.",
            DESTINATION_PANEL,
            "FILE",
        ),
    ] = None,
    fork: Annotated[
        bool,
        flag(
            "--fork",
            "A new session. The original stays as it is, and may be open.",
            DESTINATION_PANEL,
        ),
    ] = False,
    replace: Annotated[
        bool,
        flag(
            "--replace-original",
            "The session itself, after a backup. Needs --confirm-session-closed.",
            DESTINATION_PANEL,
        ),
    ] = False,
    confirmed: ConfirmFlag = False,
    work_dir: WorkDirFlag = None,
    backup_dir: BackupDirFlag = None,
    new_id: Annotated[
        str | None,
        flag("--target-session-id", "Give the result this session id.", PLACES_PANEL, "ID"),
    ] = None,
) -> Destination:
    require(
        sum([dry_run, output is not None, fork, replace]) == 1,
        "Give exactly one destination: --dry-run, --output FILE, --fork, "
        "or --replace-original --confirm-session-closed.",
    )
    if output is not None:
        return Output(output, target_session_id=new_id, backup_dir=backup_dir)
    if fork:
        return Fork(target_session_id=new_id, work_dir=work_dir, backup_dir=backup_dir)
    if replace:
        return Replace(
            confirm_session_closed=confirmed,
            target_session_id=new_id,
            work_dir=work_dir,
            backup_dir=backup_dir,
        )
    return DryRun(target_session_id=new_id, backup_dir=backup_dir)


DestinationFlags = Annotated[Destination, Group(destination)]
