"""Tools that the API runs itself. A call and its result are both blocks of the assistant's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..claude.topology.finding_kinds import CALL_UNANSWERED, RESULT_ORPHANED
from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.parsing import as_text
from ..findings import Finding, FindingKind
from . import kinds
from .flaws import Placed, placed_blocks
from .shapes import SERVER_CALLS, SERVER_RESULTS, SHAPES

_ID = re.compile(r"srvtoolu_[A-Za-z0-9_]+")
_ORPHANED = replace(RESULT_ORPHANED, description="A server tool's result has no call before it.")
_UNANSWERED = replace(
    CALL_UNANSWERED,
    severity="warning",
    description="A server tool's call has no result; a current client leaves it out.",
)


@dataclass(slots=True)
class ServerExchange:
    call: Placed | None = None
    result: Placed | None = None
    between: list[Record] = field(default_factory=list)  # They split the reply in two.
    is_open: bool = False  # No other reply follows, so its result may yet come.

    @property
    def halves(self) -> list[Placed]:
        return [half for half in (self.call, self.result) if half]

    @property
    def is_advice(self) -> bool:
        """The client takes these out by itself once the API has refused one."""
        names = (half.block.get("name", half.block["type"]) for half in self.halves)
        return any(name in ("advisor", "advisor_tool_result") for name in names)

    @property
    def damage(self) -> FindingKind | None:
        """What `tool-pairing` mends."""
        if self.call is None:
            return _ORPHANED
        if self.result is None:
            return None if self.is_open else _UNANSWERED
        if any(SHAPES[half.block["type"]].lacks(half.block) for half in self.halves):
            return kinds.SERVER_BLOCK_MALFORMED
        return kinds.SERVER_RESULT_APART if self.between else None

    @property
    def has_foreign_id(self) -> bool:
        call = self.call.block if self.call and self.result else {}
        return call.get("type") == "server_tool_use" and not _ID.fullmatch(as_text(call.get("id")))


def server_exchanges(transcript: Transcript, live: list[Record]) -> list[ServerExchange]:
    exchanges, waiting = list[ServerExchange](), dict[str, tuple[ServerExchange, int]]()
    for index, record in enumerate(live if transcript.has(Flag.UNUSUAL_BLOCK) else ()):
        if record.flags & Flag.UNUSUAL_BLOCK and record.type == "assistant":
            for placed in placed_blocks(transcript, record):
                kind = as_text(placed.block.get("type")) if placed.result is None else ""
                if kind in SERVER_CALLS:
                    exchanges.append(ServerExchange(placed))
                    waiting[as_text(placed.block.get("id"))] = exchanges[-1], index
                elif kind in SERVER_RESULTS:
                    if found := waiting.pop(as_text(placed.block.get("tool_use_id")), None):
                        found[0].result, found[0].between = (
                            placed,
                            _splitting(live, found[1], index),
                        )
                    else:
                        exchanges.append(ServerExchange(result=placed))
    if waiting:
        replies = (r for r in reversed(live) if r.response and not r.flags & Flag.SYNTHETIC)
        newest = next((record.response for record in replies), "")
        for exchange, index in waiting.values():
            exchange.is_open = live[index].response == newest
    return exchanges


def _splitting(live: list[Record], call: int, result: int) -> list[Record]:
    """The client sends these as a user's message. Results and attachments it puts elsewhere."""
    inside = (record for record in live[call + 1 : result] if not record.results)
    return [
        record for record in inside if record.type == "user" or record.subtype == "local_command"
    ]


def server_findings(transcript: Transcript, live: list[Record]) -> Iterator[Finding]:
    for exchange in server_exchanges(transcript, live):
        if kind := exchange.damage:
            kind = replace(kind, severity="warning") if exchange.is_advice else kind
            yield kind.at(exchange.halves[-1].record.line)
        if exchange.has_foreign_id:
            yield kinds.SERVER_ID_INVALID.at(exchange.halves[0].record.line)
