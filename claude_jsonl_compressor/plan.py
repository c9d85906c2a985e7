"""What a rewrite will write: ordered steps, and one fate for every source line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from .claude.transcript.parsing import BOM
from .claude.transcript.reader import Transcript
from .claude.transcript.record import Record
from .claude.transcript.spans import Edit, splice
from .claude.transcript.writing import names_other_session, session_edit
from .findings import Finding


class Fate(StrEnum):
    """What becomes of one line of the source."""

    KEPT = "kept"  # Byte for byte, but for a parent link or a session id.
    EDITED = "edited"
    SUMMARIZED = "summarized"
    REMOVED = "removed"  # Live, and taken out by a trim, a repair or --drop-thinking.
    BEFORE_COMPACTION = "before-compaction"
    INACTIVE = "inactive"  # Rewound or unattributed.
    SIDECHAIN = "sidechain"
    PROGRESS = "progress"
    REPEAT = "repeat"
    TEXT_COPY = "text-copy"
    BOOKKEEPING = "bookkeeping"
    CHECKPOINT_DROPPED = "checkpoint-dropped"
    UNKNOWN_TYPE = "unknown-type"
    BLANK = "blank"
    UNREADABLE = "unreadable"


class Step(NamedTuple):
    """Copy `source` with `edits` spliced in. `data` stands in for its bytes, or is a new line."""

    source: Record | None
    edits: Sequence[Edit] = ()
    data: bytes | None = None

    @classmethod
    def insert(cls, data: bytes) -> "Step":
        return cls(None, (), data)


@dataclass(frozen=True, slots=True)
class Plan:
    source: Transcript
    steps: list[Step]  # One for each line of the output.
    fates: list[Fate]  # `fates[n - 1]` is that of source line n.
    loads: list[str] | None  # The uuids that the client must load from the output, if known.
    notes: list[Finding] = field(default_factory=list)
    keeps_line_ends: bool = False  # Else each line ends in LF, and a BOM goes.
    session_id: str | None = None  # Written over every `sessionId`.

    def fate_counts(self) -> dict[str, int]:
        counts = Counter(self.fates)
        return {fate.value: counts[fate] for fate in Fate if counts[fate]}

    def edits_of(self, step: Step) -> Sequence[Edit]:
        if self.session_id is None:
            return step.edits
        if step.data is not None:
            differs = names_other_session(step.data, self.session_id)
        else:
            differs = step.source is not None and step.source.session not in ("", self.session_id)
        return [*step.edits, session_edit(self.session_id)] if differs else step.edits


def render(plan: Plan) -> Iterator[bytes]:
    """Yield the bytes of the output: each line, and then its line end."""
    last = len(plan.steps) - 1
    line_end = b"\n"
    if plan.keeps_line_ends and plan.source.whole_line(plan.source.records[0]).startswith(BOM):
        yield BOM
    for index, step in enumerate(plan.steps):
        whole = plan.source.whole_line(step.source) if step.source else b""
        raw = whole.removeprefix(BOM).rstrip(b"\r\n")
        ending = line_end
        if plan.keeps_line_ends and step.source:
            marked = whole.startswith(BOM)
            if marked and step.source.line > 1 and step.data is None:
                yield BOM
            ending = whole[len(raw) + (len(BOM) if marked else 0) :]
            if ending.endswith(b"\n"):
                line_end = b"\r\n" if ending.endswith(b"\r\n") else b"\n"
            elif index < last:
                ending = line_end
        del whole  # A huge line need not be held twice.
        yield splice(raw if step.data is None else step.data, plan.edits_of(step))
        yield ending
