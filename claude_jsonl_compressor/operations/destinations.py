"""Where a rewrite goes. Compress, trim and repair take exactly one."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path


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
