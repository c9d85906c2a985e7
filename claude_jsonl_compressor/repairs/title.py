"""`repeat-title`: the resume picker reads only the two ends of a file."""

from collections.abc import Iterator

from ..claude.topology import Conversation
from ..claude.transcript import Record
from ..findings import Finding, FindingKind
from .job import Change, Job

TITLE_BURIED = FindingKind(
    "title-buried",
    "note",
    "The session's title is so far from both ends that the resume picker does not show it.",
    rule="repeat-title",
)
_TITLE = "custom-title"
_PICKER_READS = 64 << 10


def _buried(conversation: Conversation) -> Record | None:
    records, behind = conversation.transcript.records, 0
    for record in reversed(records) if conversation.transcript.has(kind=_TITLE) else ():
        behind += record.length
        if record.type == _TITLE:
            is_far = behind > _PICKER_READS and record.length < _PICKER_READS // 2
            before = sum(earlier.length for earlier in records[: record.line]) if is_far else 0
            return record if before > _PICKER_READS else None
    return None


def find_buried(conversation: Conversation) -> Iterator[Finding]:
    if record := _buried(conversation):
        yield TITLE_BURIED.at(record.line)


def repeat_title(job: Job) -> Iterator[Change]:
    if record := _buried(job.conversation):
        yield Change(None, [TITLE_BURIED.code], lines=[job.transcript.raw(record)], stales=False)
