"""Rules on whole lines: `salvage-lines`, and the part of `duplicates` for repeated records."""

from collections.abc import Iterator

from ..checks import kinds
from ..checks.session import exact_repeats
from ..claude.topology import finding_kinds
from ..claude.transcript.salvage import pieces_of
from .job import Change, Job
from .links import broken_root


def salvage_records(job: Job) -> Iterator[Change]:
    """In any scope: whether such a line is live cannot be known until it is read."""
    for record in job.transcript.unreadable:
        pieces = pieces_of(job.transcript, record)
        if any(piece.body for piece in pieces):
            yield Change(record, [kinds.RECORD_SALVAGEABLE.code], lines=[p.data for p in pieces])


def drop_torn_lines(job: Job) -> Iterator[Change]:
    """Not while the chain is cut: a torn record tells `relink-parent` what was lost, and where."""
    is_cut = broken_root(job.conversation) is not None
    for record in job.transcript.unreadable:
        if not (is_cut and pieces_of(job.transcript, record)):
            yield Change(record, [finding_kinds.UNREADABLE_LINES.code], lines=(), stales=False)


def drop_repeated_records(job: Job) -> Iterator[Change]:
    for record in exact_repeats(job.conversation.graph, job.records):
        yield Change(record, [kinds.RECORD_REPEATED.code], lines=(), stales=False)
