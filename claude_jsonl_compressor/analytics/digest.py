"""All that `stats` needs of one file. It holds no transcript text."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import orjson

from ..errors import CompressorError
from ..transcript.parsing import as_object, as_text
from .clock import seconds
from .compactions import find_history
from .events import describe
from .skim import Skim, Span, skim


class Mark(NamedTuple):
    """A counted compaction."""

    identity: str
    kind: str
    time: float | None
    messages_since_previous: int


@dataclass(frozen=True, slots=True)
class Digest:
    marks: list[Mark]
    spans: list[Span]
    forked: bool = False  # It says that it holds another session's history.
    unreadable_lines: int = 0
    refusal: str = ""  # The error's code, where nothing could be read.

    @classmethod
    def of_file(cls, path: Path) -> Self:
        with path.open("rb", buffering=1 << 18) as file:
            if not file.read(1):  # The client leaves empty files behind.
                return cls([], [])
            try:
                found = skim(file)
            except CompressorError as error:
                return cls([], [], refusal=error.code)
            marks = _marks(found)
        first = next((record.session for record in found.records if record.uuid), "")
        forked = found.forked or first not in ("", path.stem)
        return cls(marks, found.spans, forked, found.unreadable)

    def encode(self) -> bytes:
        members = [self.marks, self.spans, self.forked, self.unreadable_lines, self.refusal]
        return orjson.dumps(members, default=list)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        marks, spans, *rest = orjson.loads(data)
        return cls([*map(Mark._make, marks)], [*map(Span._make, spans)], *rest)


def _marks(found: Skim) -> list[Mark]:
    compactions = find_history(found).compactions
    marks = []
    for entry, event in zip(compactions, describe(found, compactions), strict=True):
        # The same for each copy of the event. A fork that renames records says what they were.
        body = found.body(entry.sign.record) if found.forked else {}
        uuid = as_text(as_object(body.get("forkedFrom")).get("messageUuid"))
        text = (event.leaf_uuid or event.session_id, event.compaction_summary or entry.line)
        identity = hashlib.sha256(ascii(uuid or entry.sign.record.uuid or text).encode())
        since, time = entry.messages_since_previous, seconds(event.timestamp)
        marks.append(Mark(identity.hexdigest()[:24], entry.kind, time, since))
    return marks
