"""Shortening a text at its own joints: between paragraphs, lists and code blocks, or lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, count, groupby, islice, pairwise

from ..claude.transcript.tokens import utf8_size
from ..text import counted, printable
from .markdown import block_starts

_LONGEST_PROSE = 40_000  # No more of one text could be shown.
_REMEMBERED = 400  # Texts. The next compaction tells many of them again.
_LONG_LIST = 1200  # A longer list may be cut between its items.
_LONG_PARAGRAPH = 2000  # A longer one is a listing, and may be cut between its lines.
LONGEST_LINE = 600
_LONGEST_WORD = 20  # On average. A line with fewer spaces is minified or encoded.
_SHORTEST_SENTENCE = 30  # Bytes. Less is "Perfect!".
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|(?<=[。！？：])|\n")
_ANNOUNCING = re.compile(
    r"(?:(?:now|next|first|then|ok|okay|good|great|perfect|so|finally|and),? )*"
    r"(?:let me|let['’]s|i['’]ll|i will|i['’]m going to|i need to|need to|now\b"
    r"|(?!(?:some|no|every|any)thing|during)[a-z]{3,}ing\b(?! is| was))|让我|现在|接下来|我来|次に",
    re.IGNORECASE,
)
_REASON = re.compile(r"\b(?:because|since|so that|instead|but|as the)\b| — |因为|ので")
_TROUBLE = re.compile(r"error|fail|exception|denied|fatal|panic|not found|cannot|assert|conflict")
_HEADING = re.compile(r"^ {0,3}#{1,6} +(.*?)[ #]*$", re.MULTILINE)
_NAME = re.compile(r"\d|\w[_.]\w|[a-z][A-Z]")
_WORDY = re.compile(r"\w")
MARK_SIZE = 40  # Room for a line that says what was left out.


def passages(text: str) -> list[str]:
    """Divide Markdown into parts that can each be read alone.

    A heading, or a line that ends in a colon, stays with what it introduces.
    """
    text = printable(text).strip()
    if len(text) > _LONGEST_PROSE:
        text = text[:_LONGEST_PROSE].rpartition("\n")[0] + "\n\n[… the rest is left to recall …]"
    parts: list[str] = []
    is_open = False
    for block, is_code in _blocks(text):
        if not _WORDY.search(block):
            continue
        # As a heading, it could pass for one of the recap's own.
        shown = block if is_code else _HEADING.sub(lambda m: f"**{m[1].replace('**', '')}**", block)
        if is_open:
            parts[-1] += f"\n{shown}"
        else:
            parts.append(shown)
        is_title = "\n" not in block and (shown.startswith("**") and shown.endswith("**"))
        is_open = not is_code and (is_title or block.rstrip("*").endswith((":", "：")))
    return parts


@lru_cache(maxsize=_REMEMBERED)
def _blocks(text: str) -> list[tuple[str, bool]]:
    """Return each top-level block, and whether it is code."""
    if "\n" not in text:
        return [(text, False)]
    lines = text.split("\n")
    starts: dict[int, bool] = {}
    found = pairwise([*block_starts(lines), (len(lines), "text")])
    for is_list, run in groupby(found, lambda pair: pair[0][1] == "item"):
        blocks = list(run)
        if is_list and sum(map(len, lines[blocks[0][0][0] : blocks[-1][1][0]])) <= _LONG_LIST:
            del blocks[1:]
        starts |= {at: block in ("fence", "indented") for (at, block), _ in blocks}
    size, is_code = 0, False
    for at, line in enumerate(lines):
        is_code = starts.get(at, is_code)
        if at in starts or (size > _LONG_PARAGRAPH and not is_code and line[:1].isalnum()):
            starts[at], size = is_code, 0
        size += len(line)
    bounds = pairwise(sorted({0, *starts, len(lines)}))
    return [("\n".join(lines[a:b]).strip("\n"), starts.get(a, False)) for a, b in bounds]


def substance(text: str) -> int:
    """Count the bytes of the sentences that do more than cheer, or announce the next call."""
    sentences = [sentence for sentence in _SENTENCE_END.split(text.strip()) if sentence]
    if len(sentences) == 1 and sentences[0].endswith((":", "：", "…", "...")):
        sentences = sentences if _REASON.search(text) else []
    said = (utf8_size(s) for s in sentences if _REASON.search(s) or not _ANNOUNCING.match(s))
    return sum(size for size in said if size >= _SHORTEST_SENTENCE)


def without_announcement(text: str) -> str:
    """Drop a last sentence that only leads up to the next call, which the story does not show."""
    text = text.strip()
    ends = [end.start() for end in _SENTENCE_END.finditer(text) if end.end() < len(text)]
    if ends and text.endswith((":", "：")) and not substance(text[ends[-1] :]):
        return text if is_specific(text[ends[-1] :]) else text[: ends[-1]]
    return text


def is_specific(text: str) -> bool:
    """Whether it has a figure, or a name from code."""
    return bool(_NAME.search(text))


def lines_of(output: str, *, whole_prose: bool = False) -> list[str]:
    """Return a tool's text as printable lines, of which none is very long.

    A whole issue or page can be one line of JSON. With `whole_prose`, only a blob is shortened.
    """
    lines = printable(output).strip("\n").split("\n") if output.strip() else ()
    return [
        line
        if len(line) <= LONGEST_LINE
        or (whole_prose and line.count(" ") * _LONGEST_WORD > len(line))
        else shortened_line(line)
        for line in map(str.rstrip, lines)
    ]


def shortened_line(line: str, longest: int = LONGEST_LINE) -> str:
    if len(line) <= longest + MARK_SIZE:
        return line
    return f"{line[:longest]} [… {len(line) - longest} characters cut …]"


def size_of(lines: Sequence[str]) -> int:
    """Return the bytes that these lines take when they are quoted."""
    return utf8_size("".join(lines)) + 3 * len(lines)


def troubles(lines: list[str]) -> Iterator[int]:
    """Yield the places of the lines that name an error."""
    for at in compress(count(), map(_TROUBLE.search, map(str.lower, lines))):
        if not lines[at].startswith(("===", "!!!", "***", "Exit code")):
            yield at


def output_within(lines: list[str], room: int, *, is_log: bool) -> list[str]:
    """Keep mostly the start of a listing. Of a log, keep the end and what surrounds errors."""
    whole, longest = lines, min(max(map(len, lines), default=0), room * 4 // 3)
    while size_of(lines) > room and longest > LONGEST_LINE:
        longest = max(longest * 3 // 4, LONGEST_LINE)
        lines = [shortened_line(line, longest) for line in whole]
    if size_of(lines) <= room:
        return lines
    last = len(lines) - 1
    order = [0, last, last - 1, *range(last)]
    if is_log:
        errors = list(islice(troubles(lines), 20))
        near = [at + step for at in errors for step in range(-1, 6)]
        order = [*range(last, last - 5, -1), *errors[:3], *near, *range(last, -1, -1)]
    kept: set[int] = set()
    room -= MARK_SIZE
    for at in order:
        if at not in kept and 0 <= at < len(lines):
            is_alone = kept and at - 1 not in kept and at + 1 not in kept
            room -= size_of([lines[at]]) + (MARK_SIZE if is_alone else 0)
            if room < 0:
                break
            kept.add(at)
    return with_marks([line if at in kept else None for at, line in enumerate(lines)], "left out")


def with_marks(lines: list[str | None], why: str) -> list[str]:
    """Put one line that counts them in place of each run of lines that are None."""
    marked: list[str] = []
    for is_gone, run in groupby(lines, lambda line: line is None):
        members = list(run)
        if is_gone:
            marked.append(f"[… {counted(len(members), 'line')} {why} …]")
        else:
            marked += [line for line in members if line is not None]
    return marked


def as_data(lines: Iterable[str]) -> str:
    """Put every line behind `>`, so that none can pass for the recap's own."""
    return "\n".join(f"> {line}" if line else ">" for line in lines)
