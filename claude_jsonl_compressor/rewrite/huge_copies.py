"""The copy of its output that a tool stores beside a result is never sent, and can be megabytes."""

from collections.abc import Iterator, Sequence

from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.parsing import encode
from ..claude.transcript.spans import Edit, Key

_COPY = "toolUseResult"
HUGE, _BULKY = 250_000, 10_000


def huge_copy_edits(transcript: Transcript, record: Record, planned: Sequence[Edit]) -> list[Edit]:
    """For a record that is otherwise spared. The copy keeps its shape, which the client shows."""
    if record.length < HUGE or not record.results or record.flags & Flag.PERSON:
        return []
    if any(edit.path[:1] in ((), (_COPY,)) for edit in planned):
        return []
    copy = transcript.body(record).get(_COPY)
    return list(_emptied((_COPY,), copy)) if len(encode(copy)) >= HUGE else []


def _emptied(path: tuple[Key, ...], value: object) -> Iterator[Edit]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _emptied((*path, name), member)
    elif isinstance(value, str | list) and len(encode(value)) > _BULKY:
        yield Edit(path, type(value)())
