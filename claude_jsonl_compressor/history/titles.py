"""A session's title, for the files that we write."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from ..claude.store.listing import given_title, session_title
from ..claude.store.titles import begins_as
from ..claude.topology import Conversation
from ..claude.transcript.record import Flag, Record
from ..text import one_line
from .compactions import earlier_history


def title_of(path: Path, conversation: Conversation) -> str:
    """The title that `list` shows, unless that is a prompt of another branch. May be empty."""
    if title := given_title(path):
        return title
    listed = session_title(path) or ""

    def prompts(records: Iterable[Record]) -> Iterator[str]:
        spoken = (record for record in records if record.flags & Flag.PERSON)
        return (one_line(conversation.transcript.words(record), 200) for record in spoken)

    live = conversation.records
    first = next((words for words in prompts(live) if words[:1] not in "/!"), "")
    others = prompts(chain(reversed(live), chain.from_iterable(earlier_history(conversation))))
    return listed if begins_as(listed, chain([first], others)) else first
