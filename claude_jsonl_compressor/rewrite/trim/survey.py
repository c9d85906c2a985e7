"""One walk over the live records that finds all that a trim could take out."""

from collections.abc import Iterator
from typing import NamedTuple

from ...progress import listener
from ...topology import Conversation
from ...transcript import Flag, Record
from ...transcript.content import THINKING_BLOCKS, blocks
from ...transcript.lineage import Anchor
from ...transcript.parsing import Json, as_object, as_text
from ...transcript.spans import DELETE, Edit
from .exchanges import Exchanges
from .notices import Notices
from .removal import Removal

_UNTOUCHED = Flag.SUMMARY | Flag.BAD_MESSAGE
_PROGRESS_STEP = 10_000


class Surveyed(NamedTuple):
    record: Record
    body: Json
    removals: list[Removal]  # Thinking aside.


def survey(conversation: Conversation, round_: int, *, sparing: bool) -> Iterator[Surveyed]:
    """Newest first. `sparing` leaves the newest plan, and all but long errors and reports."""
    transcript, live = conversation.transcript, conversation.records
    exchanges, notices = Exchanges(transcript, live, sparing), Notices(transcript, live, sparing)
    for count, record in enumerate(reversed(live), 1):
        body, anchor = transcript.body(record), Anchor(round_, "L", record.line)
        found: list[Removal] = []
        if record.flags & _UNTOUCHED:
            pass
        elif record.calls:
            found += exchanges.inputs(record, body, anchor)
        elif record.type == "user":
            if record.results:
                found += exchanges.results(record, body, anchor)
            if record.flags & (Flag.TEXT | Flag.IMAGE):
                content = as_object(body.get("message")).get("content")
                found += notices.content(record, content, anchor)
        elif record.type == "attachment":
            found += notices.attachment(record, body, anchor)
        yield Surveyed(record, body, found)
        if count % _PROGRESS_STEP == 0:
            listener().advance("Weighing", count, len(live))


def thinking_edits(body: Json) -> list[Edit] | None:
    """The edits that take a record's thinking out, or None if nothing would be left of it."""
    content = blocks(body)
    rest = [block for block in content if block.get("type") not in THINKING_BLOCKS]
    if all(b.get("type") == "text" and not as_text(b.get("text")).strip() for b in rest):
        return None
    return [
        Edit(("message", "content", index), DELETE)
        for index, block in enumerate(content)
        if block.get("type") in THINKING_BLOCKS
    ]
