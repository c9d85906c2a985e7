"""A summary's text as header, headings, statements and coverage lines. Nothing is judged here."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .pack.protocol import COVERAGE, HEADER_OPENING

if TYPE_CHECKING:
    from markdown_it.token import Token

_FENCE = re.compile(r"(`{3,}|~{3,})\s*[\w-]*")


@dataclass(frozen=True, slots=True)
class Heading:
    level: int
    title: str
    line: int


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a list item's text, a table row or a code block."""

    kind: str  # "text", "quote", "code", "row" or "head-row"
    text: str
    line: int
    section: str
    depth: int = 0  # Of list nesting.


@dataclass(slots=True)
class Outline:
    lines: list[str]  # A fence around the whole is blanked, so that numbers stay true.
    header: dict[str, str] | None = None
    header_line: int = 1
    headings: list[Heading] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    coverage: range = range(0)  # Line numbers, its heading included.
    body_line: int = 1

    def installed_lines(self) -> list[tuple[int, str]]:
        """Without the title, which cites nothing and so cannot be checked."""
        numbered = enumerate(self.lines, 1)
        first = next((h.line for h in self.headings if h.level == 2), self.body_line)
        return [(n, x) for n, x in numbered if n >= first and n not in self.coverage]


def unwrapped_lines(text: str) -> list[str]:
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff").replace("\xa0", " "))
    lines = [line.rstrip() for line in lines]
    filled = [index for index, line in enumerate(lines) if line.strip()]
    if len(filled) > 2 and (fence := _FENCE.fullmatch(lines[filled[0]].strip())):
        closing = [n for n in filled[1:] if lines[n].strip() == fence[1]]
        after_header = [n for n in closing if lines[n - 1].strip() == "-->"]
        if after_header or closing[-1:] == filled[-1:]:
            lines[filled[0]] = lines[(after_header or closing)[-1]] = ""
    return lines


def read_outline(text: str) -> Outline:
    from markdown_it import MarkdownIt  # Slow to import, and only a model's summary needs it.

    outline = Outline(unwrapped_lines(text))
    _read_header(outline)
    source = "\n" * (outline.body_line - 1) + "\n".join(outline.lines[outline.body_line - 1 :])
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("reference")
    _read_blocks(outline, parser.parse(source))
    for index, heading in enumerate(outline.headings):
        if heading.title == COVERAGE and not outline.coverage:
            later = outline.headings[index + 1 : index + 2]
            outline.coverage = range(
                heading.line, later[0].line if later else len(outline.lines) + 1
            )
    outline.blocks = [block for block in outline.blocks if block.line not in outline.coverage]
    return outline


def _read_header(outline: Outline) -> None:
    lines = [line.strip() for line in outline.lines]
    start = next((index for index, line in enumerate(lines) if line), 0)
    outline.header_line = start + 1
    if lines[start].startswith(HEADER_OPENING.rpartition(" ")[0]) and "-->" in lines[start:]:
        end = lines.index("-->", start)
        outline.body_line = end + 2
        pairs = [line.partition(":") for line in lines[start + 1 : end] if line]
        members = {name.strip(): value.strip() for name, _, value in pairs}
        if lines[start] == HEADER_OPENING and len(members) == len(pairs):
            outline.header = members


def _read_blocks(outline: Outline, tokens: "list[Token]") -> None:
    section, depth, quoting = "", 0, 0
    for index, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else 0
        match token.type:
            case "heading_open":
                title = " ".join(tokens[index + 1].content.split())
                outline.headings.append(Heading(int(token.tag[1]), title, line))
                section = title if token.tag == "h2" else section
            case "list_item_open" | "list_item_close":
                depth += token.nesting
            case "blockquote_open" | "blockquote_close":
                quoting += token.nesting
            case "paragraph_open":
                kind = "quote" if quoting else "text"
                outline.blocks.append(Block(kind, tokens[index + 1].content, line, section, depth))
            case "fence" | "code_block":
                outline.blocks.append(Block("code", token.content, line, section, depth))
            case "tr_open":
                kind = "head-row" if tokens[index + 1].type == "th_open" else "row"
                row = outline.lines[line - 1].replace("\\|", "|")
                outline.blocks.append(Block(kind, row, line, section, depth))
