"""One walk over the live records that finds all that a trim could take out."""

from collections.abc import Iterator

from ...claude.topology import Conversation
from ...claude.transcript import Flag, Record, Transcript
from ...claude.transcript.content import THINKING_BLOCKS, blocks
from ...claude.transcript.parsing import as_object, as_text, parse_line
from ...claude.transcript.spans import DELETE, Edit, spliced_ahead
from ...history.rounds import Anchor
from ...progress import listener
from .notices import Notices
from .removal import Removal
from .tool_content import ToolContent

_UNTOUCHED = Flag.SUMMARY | Flag.BAD_MESSAGE
_PROGRESS_STEP = 10_000


def survey(
    conversation: Conversation,
    records: list[Record],
    round_: int,
    *,
    sparing: bool,
    planning: bool = True,
) -> Iterator[Removal]:
    """Thinking aside, and newest first. `records` are the live ones, or the end of them.

    `sparing` leaves the newest plan, and all but long errors and reports. Without `planning`, only
    the removals that save tokens are sure to be found.
    """
    transcript, live = conversation.transcript, conversation.records
    exchanges, notices = ToolContent(transcript, live, sparing), Notices(transcript, live, sparing)
    worth_reading = [record for record in records if _may_shrink(record, exchanges.slight)]
    if not planning:  # Only tokens count, and the copy beside a result has none.
        worth_reading = [r for r in worth_reading if not exchanges.is_slight_result(r)]
    for count, record in enumerate(reversed(worth_reading), 1):
        if count % _PROGRESS_STEP == 0:
            listener().advance("Weighing", count, len(worth_reading))
        anchor = Anchor(round_, "L", record.line)
        raw = transcript.whole_line(record)
        body = parse_line(raw, record.line)[0] or {}
        if record.calls:
            yield from exchanges.inputs(record, body, anchor)
        elif record.type == "attachment":
            yield from notices.attachment(record, body, anchor)
        elif planning and len(record.results) == 1 and not record.flags & (Flag.TEXT | Flag.IMAGE):
            for removal in list(exchanges.results(record, body, anchor)):  # At most one.
                edits = spliced_ahead(raw.rstrip(b"\r\n"), body, removal.edits or ())
                yield Removal(*removal[:-1], edits)
        else:
            if record.results:
                yield from exchanges.results(record, body, anchor)
            if record.flags & (Flag.TEXT | Flag.IMAGE):
                content = as_object(body.get("message")).get("content")
                yield from notices.content(record, content, anchor)


def _may_shrink(record: Record, slight: int) -> bool:
    if record.flags & _UNTOUCHED:
        return False
    if record.type != "user":
        return record.tokens > slight if record.calls else record.type == "attachment"
    # A slight result may have a large copy beside it.
    return bool(record.results or record.flags & Flag.IMAGE or not record.flags & Flag.PERSON)


def thinking_edits(transcript: Transcript, record: Record) -> list[Edit] | None:
    """The edits that take a record's thinking out, or None if nothing would be left of it."""
    if record.tokens == record.thinking_tokens:
        return None
    content = blocks(transcript.body(record))
    rest = [block for block in content if block.get("type") not in THINKING_BLOCKS]
    if all(b.get("type") == "text" and not as_text(b.get("text")).strip() for b in rest):
        return None
    return [
        Edit(("message", "content", index), DELETE)
        for index, block in enumerate(content)
        if block.get("type") in THINKING_BLOCKS
    ]
