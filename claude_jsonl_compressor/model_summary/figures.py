"""Telling a figure that a summary changed from one that the model counted or converted itself."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from math import isclose
from typing import NamedTuple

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
