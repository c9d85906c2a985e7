"""Reading a summary as header, headings, statements, anchors and coverage. Nothing is judged."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from string import digits
from typing import TYPE_CHECKING

from .pack.protocol import COVERAGE, HEADER_OPENING

if TYPE_CHECKING:
    from markdown_it.token import Token

_FENCE = re.compile(r"(`{3,}|~{3,})\s*[\w-]*")
CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
_DOUBLE_QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”')
_TOKEN = re.compile(r"(?<![A-Za-z0-9_#/\\.=])(?:R\d+:)?[LH]\d+(?![A-Za-z0-9_]|\.[A-Za-z])")
_ONLY_ANCHORS = re.compile(r"(?:(?:R\d+:)?[LH]\d+[\s,;–-]*)+")
_BRACKETED = re.compile(rf"[\[(（【]\s*{_ONLY_ANCHORS.pattern}[\])）】]")
_LINE_OF_A_FILE = re.compile(r"(?:\.\w+:|#L\d+-|:L\d+-)$")
_TERM = re.compile(
    r"(?:/[LH]\d)?[ -]?(?:cach|norm|regulari|loss|penalt|distance|layer|network|switch|support|"
    r"head|tag|element|title|visa|gpu|rollup|chain|缓存|キャッシュ|正则)",
    re.IGNORECASE,
)
_LARGEST_TERM = 9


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


def find_anchors(text: str, shown: Container[str]) -> Iterator[re.Match[str]]:
    """Not `file.md#L280`, not "L2 cache", and nothing inside a quotation or a longer code span."""
    skipped = [m.span() for m in CODE_SPAN.finditer(text) if not _ONLY_ANCHORS.fullmatch(m[2])]
    cited = [found.span() for found in _BRACKETED.finditer(text)]
    quoted = [found.span() for found in _DOUBLE_QUOTED.finditer(text)]
    for token in _TOKEN.finditer(text):
        start = token.start()
        if _within(start, skipped):
            continue
        if _within(start, cited):
            yield token
        elif not _within(start, quoted) and not _LINE_OF_A_FILE.search(
            text, max(0, start - 20), start
        ):
            if not _TERM.match(text, token.end()) and (token[0] in shown or not _is_term(token[0])):
                yield token


def number_of(anchor: str) -> int:
    return int(anchor.rpartition(":")[2][1:])


def _within(position: int, spans: list[tuple[int, int]]) -> bool:
    return any(start <= position < end for start, end in spans)


def _is_term(token: str) -> bool:
    return token.startswith("H") or (token.startswith("L") and int(token[1:]) <= _LARGEST_TERM)


def cited_anchors(text: str, shown: Container[str]) -> list[str]:
    """In order. A range, `L10-L20`, cites all that the pack showed between its ends."""
    anchors: list[str] = []
    end = -1
    for token in find_anchors(text, shown):
        first = anchors[-1] if anchors else ""
        if text[end : token.start()].strip() in ("-", "–") and first in shown and token[0] in shown:
            between = (
                f"{first.rstrip(digits)}{n}"
                for n in range(number_of(first) + 1, number_of(token[0]))
            )
            anchors += [anchor for anchor in between if anchor in shown]
        anchors.append(token[0])
        end = token.end()
    return list(dict.fromkeys(anchors))


def rewrite_anchors(text: str, shown: Container[str], prefix: str | None) -> str:
    """Put `prefix` before each anchor that names no round; with None, blank every anchor."""
    for token in reversed(list(find_anchors(text, shown))):
        if prefix is None:
            text = text[: token.start()] + text[token.end() :]
        elif not token[0].startswith("R"):
            text = text[: token.start()] + prefix + text[token.start() :]
    return text
