"""Rules on what a message says: `blank-text`, `lone-surrogates`, and those on thinking."""

from collections.abc import Iterator

from ..checks import kinds
from ..checks.session import blanks_in_results, first_stale_thinking, is_blank_prompt
from ..checks.suspects import SUSPECT_THINKING
from ..claude.topology.finding_kinds import BLANK_TEXT
from ..claude.transcript import Flag, Record
from ..claude.transcript.content import THINKING_BLOCKS, blocks, is_blank_text
from ..claude.transcript.parsing import replace_lone_surrogates
from ..claude.transcript.spans import DELETE, Edit, members
from .job import Change, Job, Scope, without_blocks

_SENT_MEMBERS = ("message", "attachment", "rendered", "content")


def drop_blank_text(job: Job) -> Iterator[Change]:
    for record in job.flagged(Flag.BLANK_TEXT | Flag.BLANK_IN_RESULT):
        if record.flags & Flag.BLANK_TEXT and not record.flags & Flag.SUMMARY:
            content = enumerate(blocks(job.transcript.body(record)))
            doomed = {at: BLANK_TEXT.code for at, block in content if is_blank_text(block)}
            # The client strips the others itself, so that removing them changes no request.
            yield without_blocks(job.transcript, record, doomed, stales=is_blank_prompt(record))
        if paths := blanks_in_results(job.transcript, record):
            mends = [kinds.BLANK_TEXT_SENT.code] * len(paths)
            yield Change(record, mends, [Edit(path, DELETE) for path in paths])


def mend_surrogates(job: Job) -> Iterator[Change]:
    for record in job.flagged(Flag.LONE_SURROGATE):
        raw = job.transcript.raw(record)
        mended = replace_lone_surrogates(raw)
        sent = (member for member in members(raw) if member.key in _SENT_MEMBERS)
        stales = any(not mended.startswith(memoryview(raw)[m.start : m.end], m.start) for m in sent)
        yield Change(record, [kinds.LONE_SURROGATE.code], lines=[mended], stales=stales)


def drop_thinking(job: Job) -> Iterator[Change]:
    """From the first bad block on: the API takes no gap in the middle."""
    stale, broken = first_stale_thinking(job.conversation), False
    doomed: list[Record] = []
    for record in job.conversation.records:
        if record.flags & Flag.THINKING:
            broken = broken or record is stale or _is_bad(job, record)
            doomed += [record] * broken
    if job.options.scope is Scope.ALL:
        doomed += _off_the_chain(job)
    for record in doomed:
        unsigned = record.flags & Flag.UNSIGNED_THINKING
        code = (kinds.THINKING_UNSIGNED if unsigned else kinds.THINKING_STALE).code
        yield _without_thinking(job, record, code)


def drop_all_thinking(job: Job) -> Iterator[Change]:
    for record in job.flagged(Flag.THINKING):
        yield _without_thinking(job, record, SUSPECT_THINKING.code)


def _without_thinking(job: Job, record: Record, damage: str) -> Change:
    content = enumerate(blocks(job.transcript.body(record)))
    positions = {at: damage for at, block in content if block.get("type") in THINKING_BLOCKS}
    return without_blocks(job.transcript, record, positions, stales=False)


def _is_bad(job: Job, record: Record) -> bool:
    return bool(record.flags & Flag.UNSIGNED_THINKING) or record.uuid in job.stale


def _off_the_chain(job: Job) -> Iterator[Record]:
    live, tainted = set(job.conversation.records), set[str | None]()
    for record in job.records:
        if record.uuid and (record.parent in tainted or _is_bad(job, record)):
            tainted.add(record.uuid)
            if record.flags & Flag.THINKING and record not in live:
                yield record
