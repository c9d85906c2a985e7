"""Dividing a text into pieces, and telling which of them say something. All return spans."""

import re
from collections.abc import Iterable
from itertools import islice

Span = tuple[int, int]

_LINE = re.compile(r"\S[^\n]*")
_SENTENCE = re.compile(
    r"(?=\S).{40,360}?(?:[.!?](?=\s)|[。！？]|$)|(?=\S).{1,360}(?=\s|$)|(?=\S).{1,360}"
)
_LONG_LINE, _LONGEST_OUTPUT_LINE = 260, 200
_WORDY = re.compile(r"\w")
_SENTENCE_START = re.compile(r"(?:^|(?<=[.!?])\s+|(?<=[。！？\n]))(?=\S)")
_ANNOUNCING = re.compile(
    r"(?:(?:now|next|first|then|ok|okay|good|great|perfect|so|finally),? )*"
    r"(?:let me|let's|i'll|i will|i'm going to|i need to|now (?:for|to)\b)"
    r"|让我|现在|接下来|我来|次に",
    re.IGNORECASE,
)
_REASON = re.compile(r"\b(?:because|since|so that|instead|but|as the)\b| — |因为|ので")
_SHORTEST_FINDING = 20  # Bytes. Less is "Perfect!".
# A name has an inner mark or capital, or a digit.
_NAME = re.compile(
    r"(?<![\w.])(?=[A-Za-z]*(?:[\d_]|[a-z][A-Z]|\.[a-z]{2}))[\w.-]{2,60}\w", re.ASCII
)
_TROUBLE = re.compile(r"error|fail|exception|denied|fatal|panic|not found|cannot|assert|conflict")
_VERDICT = re.compile(
    r"\d.*(?:pass|fail|error|warning|issue|problem|\bok\b|%)|^(?:ok|fail|pass|error)\b"
)
_BANNERS = ("===", "!!!", "***", "---")
_TELLING_CODE = re.compile(
    r"(?://+|#|/?\*+|--|\"{3}) ?\w+\W+\w+\W+\w|(?:(?:export|pub|public|async|static) )*"
    r"(?:def|class|func|function|fn|interface|struct|enum|type)\b|\W*[A-Z_]{4,}\W*[=:]"
)
_CODE_LINES = 8
_ENDS = 6  # Lines at each end of an output that tell how it went.
_COMMON = 3  # A name on more lines than this points at none of them.


def prose(text: str, longest: int = 20_000, *, with_code: bool = False) -> list[Span]:
    """Lines, and the sentences of long lines. Of a longer text, both ends."""
    ends = [(0, longest * 3 // 4), (len(text) - longest // 4, len(text))]
    spans: list[Span] = []
    for start, end in ends if len(text) > longest else [(0, len(text))]:
        in_code = text.count("```", 0, start) % 2 == 1
        for line in _LINE.finditer(text, start, end):
            if line[0].startswith("```"):
                in_code = not in_code
            elif in_code and not with_code:
                continue
            elif len(line[0]) > _LONG_LINE:
                spans += [found.span() for found in _SENTENCE.finditer(text, *line.span())]
            elif _WORDY.search(line[0]):
                spans.append(line.span())
    return spans


def findings(text: str) -> list[Span]:
    """Of words before a tool call: all but the last sentences, where they only announce it."""
    end = len(text)
    for start in reversed(
        [found.end() for found in _SENTENCE_START.finditer(text, max(end - 600, 0))]
    ):
        sentence = text[start:end].strip()
        leads_in = end == len(text) and sentence.endswith((":", "：", "…", "..."))
        if _REASON.search(sentence) or not (leads_in or _ANNOUNCING.match(sentence)):
            break
        end = start
    said = text[:end].rstrip()
    return (
        prose(said, with_code=True)
        if len(said.encode(errors="replace")) >= _SHORTEST_FINDING
        else []
    )


def names_in(text: str) -> set[str]:
    """Identifiers, file names, hashes and figures: what can be recognized in any language."""
    return set(_NAME.findall(text))


def lines_with(text: str, names: Iterable[str], most: int = 4) -> list[Span]:
    """The lines in which these names first occur, those with the most first."""
    counts: dict[Span, int] = {}
    for name in sorted(names):
        if (at := text.find(name)) >= 0 and text.count(name) <= _COMMON:
            start = text.rfind("\n", 0, at) + 1
            start = start if at - start < _LONGEST_OUTPUT_LINE // 2 else at - 60
            if line := _LINE.search(text, start, start + _LONGEST_OUTPUT_LINE):
                counts[line.span()] = counts.get(line.span(), 0) + 1
    return apart(sorted(counts, key=lambda span: -counts[span]))[:most]


def new_code(text: str, replaced: str) -> list[Span]:
    """Of an edit: the comments that give its reasons and what it declares, then its other lines."""
    lines = [span for span in _lines(text, most=300) if text[slice(*span)] not in replaced]
    telling = [span for span in lines if _TELLING_CODE.match(text, span[0])]
    return apart(
        [*telling[:_CODE_LINES], *(lines if replaced and len(lines) <= _CODE_LINES else ())]
    )


def opening(output: str) -> list[Span]:
    return _lines(output, most=_ENDS)


def trouble(output: str) -> list[Span]:
    """Of an error: the lines that name it, then its end and its start."""
    lines = [
        span for span in _lines(output) if not output.startswith(("Exit code", "hint:"), span[0])
    ]
    named = [span for span in lines if _TROUBLE.search(output[slice(*span)].lower())]
    named = [span for span in named if not output.startswith(_BANNERS, span[0])]
    return apart([*named[:3], *named[-2:], *lines[-2:], *lines[: 1 if named else 4]])


def outcome(output: str) -> list[Span]:
    """Of a command that succeeded: its verdict, or all of a short output."""
    lines = _lines(output, len(output) - 1500)[-_ENDS:]
    verdicts = [span for span in lines if _VERDICT.search(output[slice(*span)].lower())]
    return verdicts[-3:] or (lines if output.count("\n") < _ENDS else [])


def _lines(text: str, start: int = 0, most: int = 2000) -> list[Span]:
    found = islice(_LINE.finditer(text, max(start, 0)), most)
    return [
        (m.start(), min(m.end(), m.start() + _LONGEST_OUTPUT_LINE))
        for m in found
        if _WORDY.search(m[0])
    ]


def apart(spans: Iterable[Span]) -> list[Span]:
    """Less those that overlap an earlier one."""
    kept: list[Span] = []
    for start, end in spans:
        if all(end <= begin or stop <= start for begin, stop in kept):
            kept.append((start, end))
    return kept
