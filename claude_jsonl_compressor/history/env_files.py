"""Where a session read or wrote a .env file, whose secrets other records may repeat unnamed."""

import re
from collections.abc import Iterable

from ..claude.transcript import Record, Transcript

_ENV_FILE = re.compile(rb"\.env(?:rc)?\b(?<!process\.env)")
_LONGEST_CALL = 8000  # Bytes. A longer one writes code that only mentions the file.
_LONGEST_RESULT = 100_000
_MOST = 40


def env_file_records(transcript: Transcript, records: Iterable[Record]) -> list[Record]:
    """Return the newest calls that name such a file, and their results."""
    calls: set[str] = set()
    found = []
    for record in records:
        if record.calls and record.length <= _LONGEST_CALL:
            if _ENV_FILE.search(transcript.whole_line(record)):
                calls.update(record.calls)
                found.append(record)
        elif record.length <= _LONGEST_RESULT and not calls.isdisjoint(record.results):
            found.append(record)
    return found[-_MOST:]
