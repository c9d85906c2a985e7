"""Looking for a summary's quotations, names and figures in the text of records."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from math import isclose
from typing import NamedTuple

from ..text import printable

_CJK = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\u0e00-\u0e7f"
_DROPPED = "\"'`*‘’‚‛“”„‟«»‹›「」『』\u200b\u200c\u200d\ufe0f\u00ad"
_SPELLING = str.maketrans(
    {**dict.fromkeys(_DROPPED), **dict.fromkeys("‐‑‒–—―−", "-"), "\\": "/", "、": ",", "。": "."}
)
_SPACE_BY_CJK = re.compile(f"(?<=[{_CJK}]) | (?=[{_CJK}])| (?=-)|(?<=-) ")
# An insertion stands for a few words, and may not be one that changes a rule's force.
_FORCE = "always|never|not|no|dont|do|may|must|can|should|only|please"
_GAP = re.compile(rf"\[(?![^\]]*\b(?:{_FORCE})\b)(?:[^\] ]+ ){{0,2}}[^\] ]*\]|\.\.\.+")
_NEGATION = re.compile(r"\b(never|not|dont|cannot|cant|wont|doesnt|shouldnt|mustnt) (?=\w)")
_NAME = re.compile(r"[\w./@~-]*\w")
_WORD = re.compile(f"[{_CJK}]+|[^\\W\\d_{_CJK}]{{4,}}")
_COMMON_WORDS = (
    "about after also asked assistant because been before being both continu could does done "
    "during each earlier from further have here into just later made more most need only other "
    "over record remain same section session several should some still such than that their "
    "them then there these they thing this those through user using various very were what when "
    "where which while will with work worked would your"
)
_COMMON = frozenset(_COMMON_WORDS.split())
_STEM = 5
_TOKEN = re.compile(
    r"(?<![a-z\d_.])\d+(?:[.,:-]\d+)*|[a-z%]+|[\u2e80-\ud7af]|[^\W\d_]+|[;\n]|\.(?!\w)"
)
_CODE = re.compile(r"\b\d+([a-z]\w*)", re.ASCII)
_PLAIN = re.compile(r"\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?")
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: float(value) for value, word in enumerate(_SPELLED.split())}
_MEASURES: dict[str, dict[str, float]] = {
    "time": {
        "ms msec millisecond": 0.001,
        "s sec second 秒": 1,
        "min minute 分": 60,
        "h hr hour": 3600,
        "day 天": 86_400,
        "week": 604_800,
    },
    "size": {
        "byte": 1,
        "kb kib kilobyte": 1e3,
        "mb mib megabyte": 1e6,
        "gb gib gigabyte": 1e9,
        "tb tib terabyte": 1e12,
    },
    "share": {"% percent": 1},
}
_UNITS = {
    form: (measure, factor)
    for measure, units in _MEASURES.items()
    for names, factor in units.items()
    for name in names.split()
    for form in (name, name + "s" * (len(name) > 1))
}
_FILLERS = "a an and are as at by for from has in is it of on or the to was were with . ; \n"
_NO_UNIT = frozenset(_FILLERS.split(" "))
_HEDGES = "about around roughly nearly over under some approximately total least most another"
_APPROXIMATE = frozenset(_HEDGES.split())
# What a reader of the records can count for itself.
_COUNTED = "file commit test edit change time step call command attempt error line issue option run"
_COUNTABLE = frozenset(_COUNTED.split())
_MOST_COUNTED = 30
_NEAR = 3  # Tokens.


def fold(text: str) -> str:
    """Without what a faithful writer may change: case, spacing, quote marks, emphasis, dashes."""
    plain = unicodedata.normalize("NFKC", printable(text)).casefold()
    return re.sub("([-/])\\1+", "\\1", " ".join(plain.translate(_SPELLING).split()))


def _tight(folded: str) -> str:
    return _SPACE_BY_CJK.sub("", folded)


@lru_cache(maxsize=256)  # Many claims cite one long record.
def _tight_records(folded: str) -> list[str]:
    return _tight(folded).split("\n")


@lru_cache(maxsize=256)
def _negations_joined(folded: str) -> str:
    return _NEGATION.sub(r"\1 x", folded)


def _is_word_character(text: str) -> bool:
    return text.isalnum() and text < "\u0e00"


def _find(needle: str, haystack: str, start: int = 0, whole_word: bool = False) -> int:
    """Never from the middle of a word: "safe" is not in "unsafe"."""
    while (at := haystack.find(needle, start)) >= 0:
        end = at + len(needle)
        joined_left = _is_word_character(needle[:1]) and _is_word_character(haystack[at - 1 : at])
        joined_right = _is_word_character(needle[-1:]) and _is_word_character(
            haystack[end : end + 1]
        )
        if not joined_left and not (whole_word and joined_right):
            return end
        start = at + 1
    return -1


def has_quotation(quotation: str, folded: str) -> bool:
    """The pieces around an ellipsis or a [bracketed] insertion must occur in their order."""
    wanted = fold(quotation.replace('\\"', '"'))
    readings = [[_tight(p.strip(" .,;:!?")) for p in r] for r in ([wanted], _GAP.split(wanted))]
    records = _tight_records(folded)
    if not any(readings[1]):  # Nothing but gaps.
        readings.pop()
    return any(_in_order(pieces, record) for pieces in readings for record in records)


def has_quotation_with_negations(quotation: str, folded: str) -> bool:
    """A negated word is respelled on both sides, so it matches only along with its negation."""
    return has_quotation(_negations_joined(fold(quotation)), _negations_joined(folded))


def _in_order(pieces: list[str], record: str) -> bool:
    at = 0
    return all((at := _find(piece, record, at, whole_word=True)) >= 0 for piece in pieces if piece)


def has_excerpt(excerpt: str, folded: str) -> bool:
    return _tight(fold(excerpt)) in _tight(folded)


def has_prefix(start: str, folded: str) -> bool:
    return _find(fold(start), folded) >= 0


def has_path(path: str, folded: str) -> bool:
    """Whole, or by its tail; a line number after it is not part of it."""
    wanted = re.sub(r"(?::l?\d[\d:,l-]*|#l\d[\dl-]*)$", "", fold(path))
    wanted = re.sub(r"^(?:~|\.+)/", "", wanted).rstrip("/")
    return all(
        re.search(rf"{re.escape(piece)}(?<![a-z0-9_]{re.escape(piece)})(?![a-z0-9_])", folded)
        for piece in (part.strip("/") for part in wanted.split("..."))
        if piece
    )


def missing_name(code: str, folded: str) -> str | None:
    """The first name in a code span that the record lacks. Punctuation between them is free."""
    if _find(fold(code), folded, whole_word=True) >= 0:
        return None
    bare = re.sub(r"<[\w -]+>|(?<=\w):L?\d[\d:,L-]*|#L\d[\dL-]*|\.\.\.|…", " ", code)
    for name in _NAME.findall(bare.replace("\\", "/")):
        is_file = "/" in name or re.search(r"\.[a-z]{1,4}$", name)
        parts = [name] if is_file else name.split(".")
        globbed = f"{name}*" in code or f"*{name}" in code
        if not all(fold(p) in folded if globbed else has_path(p, folded) for p in parts):
            return str(name)
    return None


def stems(folded: str) -> set[str]:
    """Distinctive word stems, and character pairs where a script has no spaces."""
    found: set[str] = set()
    for word in _WORD.findall(folded):
        if not _is_word_character(word[0]):
            found.update(word[at : at + 2] for at in range(len(word) - 1))
        elif word not in _COMMON and word[:7] not in _COMMON:
            found.add(word.removesuffix("s")[:_STEM])
    return found


class _Figure(NamedTuple):
    value: float
    written: str
    before: str  # The nearest word that says something.
    unit: str
    near: frozenset[str]


def changed_figures(statement: str, records: str) -> Iterator[tuple[str, str]]:
    """Each figure of the statement with the one that the records have instead. Both are folded."""
    for claimed in _figures(statement, spelled=False):
        if claimed.near & _APPROXIMATE or any(
            mark + claimed.written in statement for mark in "~+<>"
        ):
            continue
        by_word = _by_word(records)
        keys = {claimed.unit, claimed.before, _measure(claimed)} - {""}
        related = [figure for key in sorted(keys) for figure in by_word.get(key, ())]
        if not any(_supports(stated, claimed) for stated in related):
            if stated := next((f for f in related if _contradicts(f, claimed, records)), None):
                yield claimed.written, stated.written


def _supports(stated: _Figure, claimed: _Figure) -> bool:
    if _measure(claimed) and _measure(stated) == _measure(claimed):
        value = stated.value * _UNITS[stated.unit][1] / _UNITS[claimed.unit][1]
        if stated.unit != claimed.unit and isclose(value, claimed.value, rel_tol=0.05):
            return True
    elif _measure(claimed) and _measure(stated):
        return False
    else:
        value = stated.value
    decimals = len(f"{claimed.value:g}".partition(".")[2])
    return round(value, decimals) == claimed.value


def _contradicts(stated: _Figure, claimed: _Figure, records: str) -> bool:
    if stated.written.partition(" ")[0] in _NUMBERS:  # "one" is seldom a figure.
        return False
    same_thing = bool((claimed.near & stated.near) - _UNITS.keys() - {claimed.unit})
    if _measure(claimed):
        changed = same_thing or stated.value == claimed.value
        return changed and _measure(stated) == _measure(claimed)
    if claimed.unit:
        may_be_counted = claimed.unit in _COUNTABLE and claimed.value <= _MOST_COUNTED
        return stated.unit == claimed.unit and (same_thing or not may_be_counted)
    is_nowhere = claimed.written.split()[-1] not in records
    return bool(claimed.before) and claimed.before == stated.before and is_nowhere


def _measure(figure: _Figure) -> str:
    return f"#{_UNITS[figure.unit][0]}" if figure.unit in _UNITS else ""


@lru_cache(maxsize=64)
def _by_word(records: str) -> dict[str, list[_Figure]]:
    found: defaultdict[str, list[_Figure]] = defaultdict(list)
    for figure in _figures(records, spelled=True):
        for key in {*figure.near, _measure(figure)}:
            found[key].append(figure)
    return found


def _figures(text: str, *, spelled: bool) -> Iterator[_Figure]:
    tokens = ["", "", "", *_TOKEN.findall(_CODE.sub(_unless_measured, text)), "", "", ""]
    for at, token in enumerate(tokens):
        if spelled and token in _NUMBERS:
            value = _NUMBERS[token]
        elif token[:1].isdigit() and _PLAIN.fullmatch(token):
            value = float(token.replace(",", ""))
        else:
            continue
        words = [_word(each) for each in tokens[at - _NEAR : at + _NEAR + 1]]
        before = next((word for word in reversed(words[1:_NEAR]) if word), "")
        unit = words[_NEAR + 1]
        written = f"{token} {tokens[at + 1]}" if unit else f"{tokens[at - 1]} {token}".strip()
        yield _Figure(value, written, before, unit, frozenset(words) - {""})


def _unless_measured(found: re.Match[str]) -> str:
    """`5ms` is a figure; `5xx` and a hash are names."""
    return found[0] if found[1] in _UNITS else "name"


def _word(token: str) -> str:
    """In the singular, and empty where it says nothing."""
    if token in _NO_UNIT or token[:1].isdigit():
        return ""
    return (
        token
        if token in _UNITS or token in _APPROXIMATE
        else re.sub("ies$", "y", token).removesuffix("s")
    )
