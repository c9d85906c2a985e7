"""Telling anchors from text that only looks like one."""

import re
from collections.abc import Container, Iterator
from string import digits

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
