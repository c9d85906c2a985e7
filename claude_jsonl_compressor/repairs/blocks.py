"""Rules on single blocks. Each flaw comes from `checks` with the edits that mend it."""

from collections.abc import Callable, Iterable, Iterator

from ..checks.flaws import Flaw
from ..checks.media import content_flaws, media_in, over_limits, too_large
from ..checks.shapes import shape_flaws
from ..checks.suspects import suspect_blocks
from ..claude.transcript import Record
from ..claude.transcript.spans import DELETE, Edit
from .job import Change, Job, Scope


def mending(flaws: Callable[[Job], Iterable[Flaw]], rule: str) -> Callable[[Job], Iterator[Change]]:
    """A stage for those of the flaws that name this rule."""

    def stage(job: Job) -> Iterator[Change]:
        for flaw in flaws(job):
            if flaw.kind.rule == rule:
                # The client sends an attachment's stored rendering in place of its members.
                stale = [] if flaw.record.is_message else [Edit(("rendered",), DELETE)]
                yield Change(flaw.record, [flaw.kind.code], [*flaw.edits, *stale])

    return stage


def of_shape(job: Job) -> Iterator[Flaw]:
    refused = job.rejection.refused_members if job.rejection else ()
    return shape_flaws(job.transcript, job.records, refused)


def of_size(job: Job) -> Iterator[Flaw]:
    yield from over_limits(job.transcript, job.conversation.records)[0]
    for medium in media_in(job.transcript, _not_live(job)):
        if flaw := too_large(job.transcript, medium):
            yield flaw


def of_media(job: Job) -> Iterator[Flaw]:
    transcript = job.transcript
    yield from content_flaws(transcript, over_limits(transcript, job.conversation.records)[1])
    for record in _not_live(job):
        yield from content_flaws(transcript, over_limits(transcript, [record])[1])


def rejected(job: Job) -> Iterator[Flaw]:
    if job.rejection:
        holders = [record for record in job.conversation.records if record.uuid in job.suspects]
        yield from suspect_blocks(job.conversation, job.rejection, holders)


def _not_live(job: Job) -> list[Record]:
    live = set(job.conversation.records) if job.options.scope is Scope.ALL else None
    return [record for record in job.records if record not in live] if live else []
