"""Turns a session's bytes into records.

`reader` streams the file, `parsing` decodes each line, and `indexing` makes its `Record`.

To support a new record type, add its name to `_TYPES` in `record_types`, which also lists
attachments and tools. If it has text that the client sends, read that in `content`. If a person
can speak in it, tell that in `speech`. Code outside this package asks `decoded`, and never JSON.
"""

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
