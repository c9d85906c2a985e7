"""The records that tell what a secret is, so that it is known where another only repeats it."""

from collections.abc import Iterator

from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import UNSENT_COPY
from ..patterns import lazy_pattern
from .history import History
from .messages import Message, ToolRecord

_ENV_FILE = lazy_pattern(rb"\.env(?:rc)?\b(?<!process\.env)")
_LONGEST_ENV_CALL = 8000  # Bytes. A longer one writes code that only mentions the file.
_LONGEST_ENV_RESULT = 100_000
_LONGEST_LINE = 2 << 20  # More is an image.
_MOST_ENV_RECORDS = 40
_MOST_SEARCHED = 32 << 20  # Bytes of a file's newest records. All would double a huge file's time.


def messages_with_secrets(history: History) -> Iterator[Message]:
    """Each round's file is searched, since a trim may have taken a secret's name away."""
    for source in history.sources:
        for record in records_with_secrets(source.transcript, source.records):
            yield ToolRecord(source, record)


def records_with_secrets(transcript: Transcript, records: list[Record]) -> Iterator[Record]:
    """Yield those that show a .env file, and for each secret with a name, one that names it."""
    from ..masking.rules import named_in_json

    env_files, known, left = _env_files(transcript, records), set[str](), _MOST_SEARCHED
    yield from env_files
    for record in reversed(records):
        has_text = record.calls or record.results or record.flags & (Flag.PERSON | Flag.TEXT)
        if not (has_text or record.type == "attachment"):
            continue
        line = transcript.whole_line(record)
        if new := set(named_in_json(line.partition(UNSENT_COPY)[0][:_LONGEST_LINE])) - known:
            # It may stand in a member that is no text of the record. Escapes spell it otherwise.
            text = RecordContent.of_line(line).full_text
            if shown := {secret for secret in new if secret.partition("\\")[0] in text}:
                known |= shown
                yield record
        if (left := left - record.length) < 0:
            return


def _env_files(transcript: Transcript, records: list[Record]) -> list[Record]:
    """Return the newest calls that name a .env file, and their results."""
    calls: set[str] = set()
    found = []
    for record in records:
        if record.calls and record.length <= _LONGEST_ENV_CALL:
            if _ENV_FILE.search(transcript.whole_line(record)):
                calls.update(record.calls)
                found.append(record)
        elif record.length <= _LONGEST_ENV_RESULT and not calls.isdisjoint(record.results):
            found.append(record)
    return found[-_MOST_ENV_RECORDS:]
