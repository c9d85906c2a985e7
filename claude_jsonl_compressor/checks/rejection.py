"""Finds the API error that a session ends in, and the records that it may be about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from ..claude.topology import Conversation
from ..claude.transcript.content import ApiError, api_error, blocks
from ..claude.transcript.record import Flag, Record
from ..findings import Finding, FindingKind
from ..history.rounds import read_rounds
from .blocks import SHAPES, Flaw, ServerExchange, placed_blocks, server_exchanges
from .media import media_in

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
        """Our operations that tried to get past the error. A repair counts by its rule."""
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
    """Return the API error that the session ends in, or None where a reply has come since."""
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


# What an API error may be about, where the file alone shows no fault.

_SUSPECT = FindingKind("api-error-suspect", "warning", "The API's error may be about this record.")
SUSPECT_THINKING, SUSPECT_SERVER_TOOL, SUSPECT_BLOCK = (
    replace(_SUSPECT, description=f"The API's error may be about this: {what}.", rule=rule)
    for what, rule in (
        ("thinking that it cannot verify", "drop-thinking"),
        ("a server tool's result that it no longer takes", "drop-server-tools"),
        ("a block that looks sound to us", "stub-rejected"),
    )
)
ABOUT_MEDIA = r"\bimages?\b|\bPDF\b|\bdocument\b|too much media"


def suspect_exchanges(
    conversation: Conversation, rejection: Rejection | None
) -> list[ServerExchange]:
    """Return the exchanges that the error names, or all if it names none."""
    every = server_exchanges(conversation.transcript, conversation.records)
    tools = ("advisor", "web_search", "web_fetch", "code_execution", "mcp_tool")
    wordings = {**{tool: tool for tool in tools}, "tool_search": "tool.reference|tool_search"}
    named = [tool for tool, wording in wordings.items() if rejection and rejection.says(wording)]

    def is_named(exchange: ServerExchange) -> bool:
        labels = (f"{half.block['type']} {half.block.get('name')}" for half in exchange.halves)
        return any(tool in label for label in labels for tool in named)

    return [exchange for exchange in every if not named or is_named(exchange)]


def suspect_records(rejection: Rejection) -> list[Record]:
    """Return the records in which an image or a document that looks sound may be the cause."""
    if "repair" in rejection.operations_since:
        return []
    holders = [record for record in rejection.unproven if record.flags & Flag.IMAGE]
    named = rejection.named
    if not rejection.says(ABOUT_MEDIA):
        return [] if rejection.refused_types else holders
    if named and named.flags & Flag.IMAGE:
        return [named]
    return holders or [r for r in rejection.conversation.records if r.flags & Flag.IMAGE]


def suspect_blocks(
    conversation: Conversation, rejection: Rejection, holders: list[Record]
) -> Iterator[Flaw]:
    """The media of `holders`, and blocks of a type that the API says it does not know."""
    transcript = conversation.transcript
    yield from (medium.stubbed(SUSPECT_BLOCK) for medium in media_in(transcript, holders))
    unknown = rejection.refused_types - (SHAPES.keys() - {"tool_reference", "search_result"})
    for record in conversation.records if unknown else ():
        if record.flags & Flag.UNUSUAL_BLOCK:
            for placed in placed_blocks(transcript, record):
                if (kind := placed.block.get("type")) in list(unknown):
                    yield Flaw(record, SUSPECT_BLOCK, placed.stub(f"a block of type {kind}"))


def guess_thinking(rejection: Rejection) -> Iterator[Finding]:
    thoughts = [r for r in rejection.conversation.records if r.flags & Flag.THINKING]
    if thoughts:
        yield SUSPECT_THINKING.at(
            (rejection.named if rejection.named in thoughts else thoughts[-1]).line
        )


def guess_server_tools(rejection: Rejection) -> Iterator[Finding]:
    if suspects := suspect_exchanges(rejection.conversation, rejection):
        yield SUSPECT_SERVER_TOOL.at(suspects[-1].halves[-1].record.line)


def guess_blocks(rejection: Rejection) -> Iterator[Finding]:
    flaws = suspect_blocks(rejection.conversation, rejection, suspect_records(rejection))
    yield from dict.fromkeys(flaw.finding for flaw in flaws)
