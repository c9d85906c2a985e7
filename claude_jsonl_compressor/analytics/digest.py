"""All that `stats` needs of one file. It holds no transcript text."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ..claude.store.settings import started_in
from ..claude.transcript import Record, Transcript, open_outline
from ..claude.transcript.parsing import Json, as_object, as_text, encode, parse_line
from ..errors import CompressorError
from .activity import Activity, Span
from .clock import seconds
from .compactions import find_history
from .events import describe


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
    directory: str = ""

    @classmethod
    def of_file(cls, path: Path) -> Self:
        if not path.stat().st_size:  # The client leaves empty files behind.
            return cls([], [])
        activity, says_forked = Activity(), False

        def visit(record: Record, body: Json) -> None:
            nonlocal says_forked
            # A plugin's copy has the time of its original.
            if (record.type == "assistant" or record.type == "user") and not record.copy_of:
                activity.note(body.get("timestamp"), record.uuid)
                says_forked = says_forked or "forkedFrom" in body

        try:
            with open_outline(path, visit, replies=False) as found:
                marks, unreadable = _marks(found, says_forked), found.unreadable_lines()
                directory = _directory(path, found) if marks else ""  # Only these are listed.
        except CompressorError as error:
            return cls([], [], refusal=error.code)
        activity.close()
        first = next((record.session for record in found.records if record.uuid), "")
        forked = says_forked or first not in ("", path.stem)
        return cls(marks, activity.spans, forked, unreadable, "", directory)

    def encode(self) -> bytes:
        marks, spans = [*map(tuple, self.marks)], [*map(tuple, self.spans)]
        members = [marks, spans, self.forked, self.unreadable_lines, self.refusal, self.directory]
        return encode({"digest": members})

    @classmethod
    def decode(cls, data: bytes) -> Self:
        marks, spans, *rest = as_object(parse_line(data)[0])["digest"]
        return cls([*map(Mark._make, marks)], [*map(Span._make, spans)], *rest)


def _directory(path: Path, found: Transcript) -> str:
    ends = (next((r for r in rs if r.uuid), None) for rs in (found.records, found.records[::-1]))
    return str(started_in(path, [found.body(record) for record in ends if record]) or "")


def _marks(found: Transcript, forked: bool) -> list[Mark]:
    compactions = find_history(found).compactions
    marks = []
    for entry, event in zip(compactions, describe(found, compactions), strict=True):
        # The same for each copy of the event. A fork that renames records says what they were.
        body = found.body(entry.sign.record) if forked else {}
        uuid = as_text(as_object(body.get("forkedFrom")).get("messageUuid"))
        text = (event.leaf_uuid or event.session_id, event.compaction_summary or entry.line)
        identity = hashlib.sha256(ascii(uuid or entry.sign.record.uuid or text).encode())
        since, time = entry.messages_since_previous, seconds(event.timestamp)
        marks.append(Mark(identity.hexdigest()[:24], entry.kind, time, since))
    return marks
