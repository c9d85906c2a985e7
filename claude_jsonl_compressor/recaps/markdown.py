"""Where Markdown's top-level blocks begin.

The tests hold this against markdown-it. Loading and running that took an eighth of a recap's time.
"""

import re
from collections.abc import Iterator
from typing import Literal

Block = Literal["text", "quote", "item", "fence", "indented"]

_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_HEADING = re.compile(r"#{1,6}(?:\s|$)")
_RULE = re.compile(r"([-*_])(?: *\1){2,}\s*$")
_UNDERLINE = re.compile(r"(?:=+|-+)\s*$")
_ITEM = re.compile(r"(?:[-*+]|(?P<number>\d{1,9})[.)])(?: {1,4}(?! )| |$)")
_CODE_INDENT = 4


def block_starts(lines: list[str]) -> Iterator[tuple[int, Block]]:
    """Yield the first line of each block. Each item of a list counts as one."""
    block: Block | None = None
    fence, inset = "", 0  # What ends the open code, and the column of the open item's content.
    goes_on = False  # Whether the line above is one of a paragraph.
    for at, line in enumerate(lines):
        text = (line := line.expandtabs(_CODE_INDENT)).lstrip(" ")
        indent, was_going_on, goes_on = len(line) - len(text), goes_on, False
        if fence and (indent >= inset or not text):
            is_closing = text.startswith(fence) and not text.rstrip().strip(fence[0])
            fence = "" if is_closing and indent < inset + _CODE_INDENT else fence
        elif text and inset and indent >= inset:
            fence = _opened_fence(text)
            goes_on = not fence
        elif text:
            new, goes_on = _begun_by(text, indent, block, was_going_on)
            if new:
                yield at, new
                item = _ITEM.match(text) if new == "item" else None
                block, inset = new, indent + item.end() if item else 0
                fence = (
                    _opened_fence(text[item.end() if item else 0 :]) if new != "indented" else ""
                )


def _begun_by(
    text: str, indent: int, block: Block | None, in_paragraph: bool
) -> tuple[Block | None, bool]:
    """Return the block that a line begins, if any, and whether a paragraph is open after it."""
    if indent >= _CODE_INDENT:
        return None if in_paragraph or block == "indented" else "indented", in_paragraph
    in_text = in_paragraph and block == "text"
    if in_text and _UNDERLINE.match(text):
        return None, False
    if _FENCE.match(text):
        return "fence", False
    if _HEADING.match(text) or _RULE.match(text):
        return "text", False
    # Only a list that begins with 1 interrupts a paragraph.
    if (item := _ITEM.match(text)) and not (in_text and item["number"] not in (None, "1")):
        return "item", True
    if text[0] == ">":
        return None if in_paragraph and block == "quote" else "quote", True
    return None if in_paragraph else "text", True


def _opened_fence(text: str) -> str:
    return found[0] if (found := _FENCE.match(text)) else ""
