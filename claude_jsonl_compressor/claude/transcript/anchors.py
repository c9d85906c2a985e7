"""Anchors, which name a record in text, and the stubs that a trim leaves with one."""

import re
from typing import NamedTuple, Self

STUB_OPENING = b"[trimmed: "
STUB = re.compile(r"\[trimmed: [^\n]{1,300}?; cjc recall --anchor R(\d{1,6}):L(\d{1,12})\]")


class Anchor(NamedTuple):
    """Line `number` of a round's source (L) or of its handoff file (H)."""

    round: int | None
    kind: str
    number: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = re.fullmatch(r"\[?(?:R(\d{1,9}):)?([LH])(\d{1,12})\]?", text.strip().upper())
        return cls(int(found[1]) if found[1] else None, found[2], int(found[3])) if found else None

    def __str__(self) -> str:
        return f"{f'R{self.round}:' if self.round else ''}{self.kind}{self.number}"
