"""The `pages` member of Read calls, which some providers reject and some models fill with junk."""

import re
from typing import NamedTuple

from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.content import blocks
from ..claude.transcript.parsing import Json, as_object, as_text
from ..findings import FindingKind
from . import kinds

_RANGE = re.compile(r"\s*0*[1-9][0-9]*\s*(?:-\s*(?:0*[1-9][0-9]*\s*)?)?")


class Pages(NamedTuple):
    position: int  # Of the block.
    call: str
    arguments: Json

    @property
    def is_range(self) -> bool:
        value = self.arguments["pages"]
        text = str(value) if type(value) is int else as_text(value)
        return all(map(_RANGE.fullmatch, text.split(",")))

    @property
    def kind(self) -> FindingKind:
        return kinds.READ_PAGES_RANGE if self.is_range else kinds.READ_PAGES_EMPTY


def pages_in(transcript: Transcript, record: Record) -> list[Pages]:
    if not record.flags & Flag.PAGES or record.type != "assistant":
        return []
    return [
        Pages(position, as_text(block.get("id")), block["input"])
        for position, block in enumerate(blocks(transcript.body(record)))
        if block.get("type") == "tool_use" and block.get("name") == "Read"
        if "pages" in as_object(block.get("input"))
    ]
