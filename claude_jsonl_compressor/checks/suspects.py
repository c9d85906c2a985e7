"""What an API error may be about, where the file alone shows no fault."""

from collections.abc import Iterator
from dataclasses import replace

from ..claude.topology import Conversation
from ..claude.transcript import Flag, Record
from ..findings import Finding, FindingKind
from .flaws import Flaw, placed_blocks
from .media import media_in
from .rejection import Rejection
from .server_tools import ServerExchange, server_exchanges
from .shapes import SHAPES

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
    """Those that the error names, if it names any; else all."""
    every = server_exchanges(conversation.transcript, conversation.records)
    tools = ("advisor", "web_search", "web_fetch", "code_execution", "mcp_tool")
    wordings = {**{tool: tool for tool in tools}, "tool_search": "tool.reference|tool_search"}
    named = [tool for tool, wording in wordings.items() if rejection and rejection.says(wording)]

    def is_named(exchange: ServerExchange) -> bool:
        labels = (f"{half.block['type']} {half.block.get('name')}" for half in exchange.halves)
        return any(tool in label for label in labels for tool in named)

    return [exchange for exchange in every if not named or is_named(exchange)]


def suspect_records(rejection: Rejection) -> list[Record]:
    """Where an image or a document that looks sound would be the cause."""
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
