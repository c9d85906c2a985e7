"""Rules on images, documents and huge lines: `stub-oversized` and `stub-rejected`."""

import json
from collections.abc import Iterator

from ...checks import kinds
from ...checks.blocks import Flaw, removal_label
from ...checks.media import content_flaws, media_in, over_limits, too_large
from ...checks.rejection import suspect_blocks
from ...checks.session import HUGE_LINE
from ...claude.transcript.content import THINKING_BLOCKS
from ...claude.transcript.parsing import Json, parse_line
from ...claude.transcript.record import Flag, Record
from ...claude.transcript.spans import Edit, Key, Member, members, splice
from ...claude.transcript.speech import person_words
from ...findings import FindingKind
from ..job import Change, Job
from ..options import Scope

HUGE_LINE_LEFT = FindingKind(
    "line-huge-left",
    "warning",
    "The line's bulk is a person's own words or signed thinking, so it was left.",
    "`compress` summarizes it, and keeps it for `recall`.",
)
_BULKY_BYTES = 64 << 10  # A smaller value is never stubbed.
_SHOWN_BYTES = 2000  # The start of a stubbed text stays.
_DEEPEST = 12  # A value nested deeper is stubbed whole.
_Path = tuple[Key, ...]


def oversized_media(job: Job) -> Iterator[Flaw]:
    yield from over_limits(job.transcript, job.conversation.records)[0]
    for medium in media_in(job.transcript, _not_live(job)):
        if flaw := too_large(job.transcript, medium):
            yield flaw


def broken_media(job: Job) -> Iterator[Flaw]:
    transcript = job.transcript
    yield from content_flaws(transcript, over_limits(transcript, job.conversation.records)[1])
    for record in _not_live(job):
        yield from content_flaws(transcript, over_limits(transcript, [record])[1])


def rejected_blocks(job: Job) -> Iterator[Flaw]:
    if job.rejection:
        holders = [record for record in job.conversation.records if record.uuid in job.suspects]
        yield from suspect_blocks(job.conversation, job.rejection, holders)


def _not_live(job: Job) -> list[Record]:
    live = set(job.conversation.records) if job.options.scope is Scope.ALL else None
    return [record for record in job.records if record not in live] if live else []


def _label(what: str, size: int) -> str:
    return removal_label(f"{what} of {size:,} bytes")


def stub_huge_lines(job: Job) -> Iterator[Change]:
    for record in job.records:
        if record.length > HUGE_LINE and record.type:
            if edits := _enough_stubs(job, record):
                sent = any(edit.path[0] != "toolUseResult" for edit in edits)
                yield Change(record, [kinds.LINE_HUGE.code], edits, stales=sent)
            else:
                job.left.append(HUGE_LINE_LEFT.at(record.line))


def _enough_stubs(job: Job, record: Record) -> list[Edit]:
    """The copy that is never sent goes first, then the largest, until the line is small enough."""
    raw = job.transcript.raw(record)
    stubs = list(_stubs(raw, (), members(raw)))
    stubs.sort(key=lambda stub: (stub[0].path[0] != "toolUseResult", -stub[1]))
    edits, size = list[Edit](), record.length
    for edit, saved in stubs:
        if size > HUGE_LINE and (_is_media(edit) or not _loses_words(job, record, edit)):
            edits.append(edit)
            size -= saved
    return edits


def _is_media(edit: Edit) -> bool:
    return isinstance(edit.value, dict)


def _loses_words(job: Job, record: Record, edit: Edit) -> bool:
    if not record.flags & (Flag.PERSON | Flag.SUMMARY):
        return False
    if record.flags & Flag.SUMMARY:
        return edit.path[0] == "message"
    after = parse_line(splice(job.transcript.raw(record), [edit]))[0] or {}
    return job.transcript.words(record) != person_words(after, job.transcript.questions)


def _stubs(raw: bytes, path: _Path, found: list[Member]) -> Iterator[tuple[Edit, int]]:
    """Each bulky value that a stub can stand in for, with its size."""
    for member in {member.key: member for member in found}.values():
        here, size = (*path, member.key), member.end - member.value_start
        if size < _BULKY_BYTES:
            continue
        if raw[member.value_start] == ord('"'):
            yield (
                Edit(here, f"{_beginning(raw, member)}\n{_label('the rest of a text', size)}"),
                size,
            )
        elif raw[member.value_start] in b"{[":
            yield from _in_container(raw, here, member)


def _in_container(raw: bytes, path: _Path, member: Member) -> Iterator[tuple[Edit, int]]:
    inner, size = members(raw, member.value_start), member.end - member.value_start
    holds_blocks = path[0] in ("message", "attachment") and "input" not in path
    kind = _type_of(raw, inner) if holds_blocks and isinstance(path[-1], int) else ""
    bulky = sum(m.end - m.start for m in inner if m.end - m.value_start >= _BULKY_BYTES)
    is_free_form = path[0] != "message" or "input" in path[:-1] or path[3:] == ("content",)
    if kind in ("image", "document"):
        stub: Json = {"type": "text", "text": _label(f"an attached {kind}", size)}
        yield Edit(path, stub), size
    elif is_free_form and path != ("attachment",) and (bulky < size // 2 or len(path) > _DEEPEST):
        yield Edit(path, _label("data", size)), size
    elif kind not in THINKING_BLOCKS:
        yield from _stubs(raw, path, inner)


def _type_of(raw: bytes, found: list[Member]) -> str:
    named = (m for m in reversed(found) if m.key == "type")
    return next((raw[m.value_start + 1 : m.end - 1].decode(errors="replace") for m in named), "")


def _beginning(raw: bytes, string: Member) -> str:
    head = raw[string.value_start : string.value_start + _SHOWN_BYTES].decode(errors="ignore")
    while True:  # At most as many rounds as an escape is long.
        try:
            return str(json.loads(f'{head}"')).encode(errors="ignore").decode()
        except ValueError:
            head = head[:-1]
