"""From a session's bytes to records."""

from .reader import (
    FOR_READING,
    Transcript,
    open_outline,
    open_transcript,
    read_transcript,
    skipping,
)
from .record import Flag, Record, Thread
from .record_types import Role

__all__ = [
    "FOR_READING",
    "Flag",
    "Record",
    "Role",
    "Thread",
    "Transcript",
    "open_outline",
    "open_transcript",
    "read_transcript",
    "skipping",
]
