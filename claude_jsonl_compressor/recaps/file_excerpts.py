"""Showing a file's view within some room: its edits and what is talked of first."""

import re
from functools import cached_property
from itertools import groupby

from ..text import one_line
from .excerpts import LONGEST_LINE, MARK_SIZE, as_data, shortened_line, size_of
from .file_views import FileView, Line

_DECLARATION = re.compile(
    r"\s{0,4}(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async) )*"
    r"(?:defp?|class|func|function|fn|interface|struct|enum|type|impl|trait|module)\b"
)
_TITLE = re.compile("#{1,3} ")
_DECLARED_NAME = re.compile(r"(?: ?\([^)]*\))? *(\w+)")  # Past a Go method's receiver.
_LONGEST_BLOCK = 25  # Lines. Code is cut at blank lines, and where there are none, this often.
_OUTLINE_SHARE = 0.2
_NAMED_REMOTENESS = 2  # A function that the talk is about counts as so many blocks from an edit.
_IN_PART = " Only a part of what was seen is shown."


class FileExcerpt:
    """Lines that were shown at step `hidden_from` or later are still in the conversation.

    `named` are the words of the newest talk. Several sizes are tried, so the ranking is kept.
    """

    def __init__(self, view: FileView, hidden_from: int, named: set[str]) -> None:
        self.view, self._hidden_from, self._named = view, hidden_from, named
        self._declaration = _TITLE if view.path.endswith((".md", ".mdx")) else _DECLARATION
        self.is_edited = any(line.is_edited for run in view.runs for line in run)
        self.size = size_of(_shown(view.lines)) + MARK_SIZE * len(view.runs) + len(view.path) + 200

    def text(self, room: int) -> str:
        """Show the blocks that fit, and of the rest what they declare."""
        view, blocks = self.view, self._blocks
        applied = ", with its edits applied" if view.edits else ""
        heading = f"### {one_line(view.path, 300)}\nAs it was at [{view.anchor}]{applied}."
        heading += f" {view.doubt}" if view.doubt else ""
        chosen, outline = self._chosen(room - size_of([heading, _IN_PART]))
        heading += _IN_PART if len(chosen) < len(blocks) else ""
        parts = []
        for _, stretch in groupby(enumerate(chosen), lambda pair: blocks[pair[1]][0] - pair[0]):
            if lines := _trimmed([line for _, at in stretch for line in blocks[at][1]]):
                first, last = lines[0].number, lines[-1].number
                title = f"Lines {first} to {last}:" if first else "At unknown lines:"
                parts += [title, as_data(_shown(lines))]
        if outline:
            parts += ["Declared in the parts that are left out:", as_data(outline)]
        return "\n".join([heading, *parts]) if parts else ""

    @cached_property
    def _blocks(self) -> list[tuple[int, list[Line]]]:
        """Each with a number, which rises by one only where a block directly follows another."""
        every = (block for run in self.view.runs for block in (*_blocks_of(run), []))
        return [
            (number, block)
            for number, block in enumerate(every)
            if any(line.seen_at < self._hidden_from or line.is_edited for line in block)
        ]

    @cached_property
    def _sizes(self) -> list[int]:
        return [size_of(_shown(block)) for _, block in self._blocks]

    @cached_property
    def _declared(self) -> dict[int, list[str]]:
        found = (
            (at, [shortened_line(x.text) for x in block if self._declaration.match(x.text)])
            for at, (_, block) in enumerate(self._blocks)
        )
        return {at: lines for at, lines in found if lines}

    @cached_property
    def _nearest_first(self) -> list[int]:
        blocks = [block for _, block in self._blocks]
        edited = [at for at, block in enumerate(blocks) if any(line.is_edited for line in block)]
        steps = [max(line.seen_at for line in block) for block in blocks]
        newest, in_named, is_named = max(steps), set(), False
        for at in range(len(blocks)):
            if lines := self._declared.get(at):
                names = (_DECLARED_NAME.match(self._declaration.sub("", x, 1)) for x in lines)
                is_named = any(name and name[1] in self._named for name in names)
            if is_named:
                in_named.add(at)

        def remoteness(at: int) -> float:
            """Count the blocks to an edit, or from the start of a read, and the steps since."""
            to_edits = [abs(at - edit) + (newest - steps[edit]) / 4 for edit in edited]
            to_read = at - steps.index(steps[at]) + (newest - steps[at]) / 4 + 3
            return min([*to_edits, _NAMED_REMOTENESS if at in in_named else to_read])

        return sorted(range(len(blocks)), key=remoteness)

    def _chosen(self, room: int) -> tuple[list[int], list[str]]:
        """Return the places of the blocks that fit, and the declarations in the others."""
        blocks, sizes = [block for _, block in self._blocks], self._sizes
        if not blocks or sum(sizes) + MARK_SIZE * _pieces(blocks) <= room:
            return [*range(len(blocks))], []
        reserved = sum(map(size_of, self._declared.values())) + MARK_SIZE
        reserved = min(reserved, int(room * _OUTLINE_SHARE))
        left, chosen = room - reserved, set[int]()
        for at in self._nearest_first:
            cost = sizes[at] + (0 if {at - 1, at + 1} & chosen else MARK_SIZE)
            if cost > left:
                break
            chosen.add(at)
            left -= cost
        left += reserved - MARK_SIZE
        declared = (x for at, lines in self._declared.items() if at not in chosen for x in lines)
        return sorted(chosen), [x for x in declared if (left := left - size_of([x])) >= 0]


def _shown(lines: list[Line]) -> list[str]:
    texts = [line.text for line in lines]
    return (
        [*map(shortened_line, texts)] if max(map(len, texts), default=0) > LONGEST_LINE else texts
    )


def _trimmed(lines: list[Line]) -> list[Line]:
    filled = [at for at, line in enumerate(lines) if line.text.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _blocks_of(run: list[Line]) -> list[list[Line]]:
    blocks: list[list[Line]] = [[]]
    for line in run:
        if len(blocks[-1]) == _LONGEST_BLOCK or (blocks[-1] and not blocks[-1][-1].text.strip()):
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def _pieces(blocks: list[list[Line]]) -> int:
    """Count the places where one block does not follow the other."""
    ends = {block[-1].number for block in blocks}
    return sum(not block[0].number or block[0].number - 1 not in ends for block in blocks)
