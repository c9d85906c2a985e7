"""`remove-unsupported-read-pages`: delete exactly that member, from finished Read calls."""

from collections import defaultdict
from collections.abc import Iterator

from ..checks.read_pages import Pages, pages_in
from ..claude.transcript import Flag, Record
from ..claude.transcript.spans import DELETE, Edit, members_along
from ..errors import CompressorError
from ..findings import FindingKind
from .job import Change, Job

PAGES_PENDING = FindingKind(
    "read-pages-pending", "warning", "A Read call with `pages` has no result yet, and was left."
)
PAGES_LEFT = FindingKind(
    "read-pages-left",
    "warning",
    "A Read call with `pages` lacks a `file_path`, or exactly one result of its own, and was left.",
)


class DuplicateKeys(CompressorError):
    """A record to be edited has one key twice, so parsers may disagree on what it says."""

    code = "duplicate-keys"


def remove_read_pages(job: Job) -> Iterator[Change]:
    found = [(r, pages) for r in job.flagged(Flag.PAGES) for pages in pages_in(job.transcript, r)]
    results: defaultdict[str, list[Record]] = defaultdict(list)
    for record in job.records if found else ():
        for call in record.results:
            results[call].append(record)
    for record, pages in found:
        if job.options.only_invalid and pages.is_range:
            continue
        later = [result for result in results[pages.call] if result.line > record.line]
        if not later:
            job.left.append(PAGES_PENDING.at(record.line))
        elif not _is_finished(job, record, pages, later):
            job.left.append(PAGES_LEFT.at(record.line))
        else:
            path = ("message", "content", pages.position, "input")
            for level in members_along(job.transcript.raw(record), path):
                if len({member.key for member in level}) < len(level):
                    raise DuplicateKeys(
                        "The Read call's record has the same key twice in one object.",
                        remedy="Leave out this rule; `trim` and `compress` do not need it.",
                        line=record.line,
                    )
            yield Change(record, [pages.kind.code], [Edit((*path, "pages"), DELETE)])


def _is_finished(job: Job, record: Record, pages: Pages, results: list[Record]) -> bool:
    if "file_path" not in pages.arguments or not pages.call or len(results) != 1:
        return False
    source = job.transcript.body(results[0]).get("sourceToolAssistantUUID")
    return bool(record.session) and results[0].session == record.session and source == record.uuid
