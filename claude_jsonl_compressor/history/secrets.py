"""The records that tell what a secret is, so that it is known where another only repeats it."""

from collections.abc import Iterator

from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.parsing import content_span
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..patterns import lazy_pattern
from .history import History
from .messages import Message, ToolRecord

_ENV_FILE = lazy_pattern(rb"\.env(?:rc)?\b(?<!process\.env)")
_LONGEST_ENV_CALL = 8000  # Bytes. A longer one writes code that only mentions the file.
_LONGEST_ENV_RESULT = 100_000
_LONGEST_LINE = 2 << 20  # More is an image.
_MOST_ENV_RECORDS = 40
_BATCH = 1 << 20


def messages_with_secrets(history: History) -> Iterator[Message]:
    """Each round's file is searched, since a trim may have taken a secret's name away."""
    for source in history.sources:
        for record in records_with_secrets(source.transcript, source.records):
            yield ToolRecord(source, record)


def records_with_secrets(transcript: Transcript, records: list[Record]) -> Iterator[Record]:
    """Yield those that show a .env file, and for each secret with a name, one that names it."""
    from ..masking.rules import named_in_json

    yield from _env_files(transcript, records)
    known: set[str] = set()
    for batch in _batches(records):
        lines = [
            raw[slice(*content_span(raw))][:_LONGEST_LINE]
            for raw in map(transcript.whole_line, batch)
        ]
        for number, secrets in named_in_json(lines).items():
            if new := secrets - known:
                # It may stand in a member that is no text of the record, or have escapes.
                text = RecordContent.of(transcript, batch[number]).full_text
                if shown := {secret for secret in new if secret.partition("\\")[0] in text}:
                    known |= shown
                    yield batch[number]


def _batches(records: list[Record]) -> Iterator[list[Record]]:
    """Yield the records that may have text, a megabyte at a time. Many short searches cost more."""
    batch, size = [], 0
    for record in reversed(records):
        has_text = record.calls or record.results or record.flags & (Flag.PERSON | Flag.TEXT)
        if has_text or record.type == "attachment":
            batch.append(record)
            if (size := size + record.length) >= _BATCH:
                yield batch
                batch, size = [], 0
    yield batch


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
