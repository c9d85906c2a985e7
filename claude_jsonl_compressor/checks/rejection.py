"""The API error that a session ends in, and where in the conversation it points."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from ..claude.topology import Conversation
from ..claude.transcript import Flag, Record
from ..claude.transcript.api_errors import ApiError, api_error
from ..claude.transcript.content import blocks
from ..history.rounds import read_rounds

MENDED_ERROR = "mendedApiError"  # In a repair's own record: the uuid of the error that it mended.
_POSITION = re.compile(r"messages[.\[](\d{1,6})\]?(?:\.content[.\[](\d{1,6})\]?(?:\.(\w+))?)?")
_TOOL_ID = re.compile(r"\b(?:srvtoolu|toolu|call)_[\w-]+")
_REFUSED_MEMBER = re.compile(r"\.(\w+): Extra inputs are not permitted|blocks with (cache_control)")
_REFUSED_TYPE = re.compile(r"Input tag \\?'(\w+)\\?' found using")
_MOST_UNCOUNTED = 200


@dataclass(frozen=True)
class Rejection:
    conversation: Conversation
    error: ApiError
    record: Record
    unproven: list[
        Record
    ]  # The last reply that came, and all since: no request held them and passed.

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.error.text, re.IGNORECASE))

    @property
    def refused_members(self) -> set[str]:
        return {"".join(found) for found in _REFUSED_MEMBER.findall(self.error.text)}

    @property
    def refused_types(self) -> set[str]:
        return set(_REFUSED_TYPE.findall(self.error.text))

    @cached_property
    def operations_since(self) -> set[str]:
        """Those of ours that have tried to get past the error: a repair only by its named rule."""
        live, transcript = self.conversation.records, self.conversation.transcript
        later = {record.uuid for record in live[live.index(self.record) :]}
        done = {round_.operation for round_ in read_rounds(transcript) if round_.leaf in later}
        own = [r for r in transcript.records[self.record.line :] if r.flags & Flag.LINEAGE]
        if any(transcript.body(r).get(MENDED_ERROR) == self.record.uuid for r in own):
            return done | {"repair"}
        return done - {"repair"} if own else done  # A later round has absorbed the repair's record.

    @cached_property
    def named(self) -> Record | None:
        """The record that the error names, by a tool id or by its place in the request."""
        live, ids = self.conversation.records, set(_TOOL_ID.findall(self.error.text))
        if holder := next((r for r in live if ids and ids & {*r.calls, *r.results}), None):
            return holder
        if not (found := _POSITION.search(self.error.text)):
            return None
        sent = (r for r in live if r.is_message and not r.flags & Flag.SYNTHETIC)
        messages = [list(run) for _, run in groupby(sent, key=lambda record: record.type)]
        # The client adds messages of its own, so ours is at that place or somewhat before it.
        nearest = messages[: int(found[1]) + 1][::-1][:_MOST_UNCOUNTED]
        if found[2]:
            position, body = int(found[2]), self.conversation.transcript.body
            for message in nearest:
                held = [(r, block.get("type")) for r in message for block in blocks(body(r))]
                if position < len(held) and (not found[3] or held[position][1] == found[3]):
                    return held[position][0]
        return nearest[0][0] if nearest else None


def last_rejection(conversation: Conversation) -> Rejection | None:
    """None where a reply has come since."""
    live, body = conversation.records, conversation.transcript.body
    found: tuple[ApiError, Record] | None = None
    for record in reversed(live):
        if record.flags & Flag.SYNTHETIC:
            if not found and (error := api_error(body(record))):
                found = error, record
        elif record.response:
            if not found:
                return None
            start = next(at for at, other in enumerate(live) if other.response == record.response)
            return Rejection(conversation, *found, live[start:])
    return found and Rejection(conversation, *found, live)
