"""Rules on whole lines: `salvage-lines`, `repeat-title`, and `duplicates` of records."""

from collections.abc import Iterator

from ...checks import kinds
from ...checks.session import exact_repeats
from ...claude.topology import Conversation, finding_kinds
from ...claude.transcript.record import Record
from ...claude.transcript.salvage import pieces_of
from ...findings import Finding, FindingKind
from ..job import Change, Job
from .links import broken_root

TITLE_BURIED = FindingKind(
    "title-buried",
    "note",
    "The session's title is so far from both ends that the resume picker does not show it.",
    rule="repeat-title",
)
_TITLE = "custom-title"
_PICKER_READS = 64 << 10


def salvage_records(job: Job) -> Iterator[Change]:
    """Split whole records out of unreadable lines, in any scope: any of them may be live."""
    for record in job.transcript.unreadable:
        pieces = pieces_of(job.transcript, record)
        if any(piece.body for piece in pieces):
            yield Change(record, [kinds.RECORD_SALVAGEABLE.code], lines=[p.data for p in pieces])


def drop_torn_lines(job: Job) -> Iterator[Change]:
    """Drop torn lines, unless the chain is cut: one may tell `relink-parent` what was lost."""
    is_cut = broken_root(job.conversation) is not None
    for record in job.transcript.unreadable:
        if not (is_cut and pieces_of(job.transcript, record)):
            yield Change(record, [finding_kinds.UNREADABLE_LINES.code], lines=(), stales=False)


def drop_repeated_records(job: Job) -> Iterator[Change]:
    for record in exact_repeats(job.conversation.graph, job.records):
        yield Change(record, [kinds.RECORD_REPEATED.code], lines=(), stales=False)


def _buried_title(conversation: Conversation) -> Record | None:
    records, behind = conversation.transcript.records, 0
    for record in reversed(records) if conversation.transcript.has(kind=_TITLE) else ():
        behind += record.length
        if record.type == _TITLE:
            is_far = behind > _PICKER_READS and record.length < _PICKER_READS // 2
            before = sum(earlier.length for earlier in records[: record.line]) if is_far else 0
            return record if before > _PICKER_READS else None
    return None


def find_buried_title(conversation: Conversation) -> Iterator[Finding]:
    if record := _buried_title(conversation):
        yield TITLE_BURIED.at(record.line)


def repeat_title(job: Job) -> Iterator[Change]:
    if record := _buried_title(job.conversation):
        yield Change(None, [TITLE_BURIED.code], lines=[job.transcript.raw(record)], stales=False)
