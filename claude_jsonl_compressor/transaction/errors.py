"""What can stop a write. Status 1 means that the session holds its old bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import CompressorError, FileAccessError

_HELD_ON_WINDOWS = (5, 32)  # Access denied, and a sharing violation.


class SessionLocked(CompressorError):
    """Another run of this tool is working on the same session, or on the backups."""

    code = "session-locked"


class SourceChanged(CompressorError):
    """The session changed after it was read, so nothing was written."""

    code = "source-changed"


class NoSpace(CompressorError):
    """The disk has too little room for the new file or its backup."""

    code = "no-space"


class TargetExists(CompressorError):
    """The path to be written is taken by something that must not be overwritten."""

    code = "target-exists"


class OwnerNotKept(CompressorError):
    """The new file could not be given the session's owner or group."""

    code = "owner-not-kept"


class WriteNotVerified(CompressorError):
    """A file did not read back as it was written. The session holds its old bytes."""

    code = "write-not-verified"


class LateLines(CompressorError):
    """Lines were written during the replacement. They are in a backup, not in the session."""

    code = "late-lines"
    exit_status = 4


class ReplacementUnconfirmed(CompressorError):
    """A program still holds the old file, or the system failed, so the result is unconfirmed."""

    code = "replacement-unconfirmed"
    exit_status = 4


class RollbackFailed(CompressorError):
    """The replaced session failed its check, and the original could not be put back."""

    code = "rollback-failed"
    exit_status = 4


def source_changed(session: Path) -> SourceChanged:
    return SourceChanged(
        f"{session} changed after it was read, so nothing was written.",
        remedy="Close whatever is writing to it, then run the command again.",
    )


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn the system's refusal into ours. Only for work that has changed nothing yet."""
    try:
        yield
    except OSError as error:
        advice = "Check the path, its permissions and the free space."
        if getattr(error, "winerror", None) in _HELD_ON_WINDOWS:
            advice = "If another program has the file open, close it and run the command again."
        raise FileAccessError(
            f"Could not {action}: {error}.", remedy=f"Nothing was changed. {advice}"
        ) from error
