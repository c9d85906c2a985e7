"""Content that the live conversation holds more than once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice
from typing import Literal

from ..claude.transcript import Flag, Record
from ..claude.transcript.content import record_text
from .composition import ITEMS_SHOWN, Contents

_LEAST_TOKENS = 100
# Bodies are read to compare these, so on a huge session only the newest are.
_MOST_COMPARED = 1500
_LINES_LISTED = 20

Reason = Literal["same-result", "same-read", "same-text"]


@dataclass(frozen=True, slots=True)
class Repeat:
    reason: Reason
    tool: str | None
    label: str
    copies: int
    tokens: int
    """In all but the newest copy."""
    lines: list[int]
    """The first twenty."""


def find_repeats(contents: Contents) -> list[Repeat]:
    """The costliest first. No record is in two of them."""
    reads = _rereads(contents)
    taken = {record.line for group in reads for record in group}
    results = [r for r in contents.records if r.result_hash and r.line not in taken]
    copies = Counter(record.result_hash for record in results)
    similar = (record for record in results if copies[record.result_hash] > 1)
    alike = _groups((hash(record_text(contents.transcript.body(r))), r) for r in similar)
    found: list[tuple[Reason, list[Record]]] = [("same-read", group) for group in reads]
    found += [("same-result", group) for group in alike]
    found += [("same-text", group) for group in _same_texts(contents)]
    repeats = []
    for reason, group in nlargest(ITEMS_SHOWN, found, key=lambda entry: _spare(entry[1])):
        if (tokens := _spare(group)) >= _LEAST_TOKENS:
            item, lines = contents.item(group[-1]), [r.line for r in group[:_LINES_LISTED]]
            repeats.append(Repeat(reason, item.tool, item.label, len(group), tokens, lines))
    return repeats


def _spare(group: list[Record]) -> int:
    return sum(record.tokens for record in group[:-1])


def _groups(keyed: Iterable[tuple[Hashable, Record]]) -> list[list[Record]]:
    groups: defaultdict[Hashable, list[Record]] = defaultdict(list)
    for key, record in keyed:
        groups[key].append(record)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _rereads(contents: Contents) -> list[list[Record]]:
    """The same part of the same file, even if it changed in between."""
    reads = (
        record
        for record in reversed(contents.records)
        if len(record.results) == 1 and record.tokens >= _LEAST_TOKENS
        if not record.flags & Flag.ERROR and contents.tool_of(record.results[0]) == "Read"
    )
    asked = ((contents.calls.input(r.results[0]), r) for r in islice(reads, _MOST_COMPARED))
    return _groups((repr(sorted(arguments.items())), r) for arguments, r in asked if arguments)


def _same_texts(contents: Contents) -> list[list[Record]]:
    """Pastes, reminders and listings. Only records of equal weight can be equal."""
    texts = [
        record
        for record in contents.records
        if record.tokens >= _LEAST_TOKENS and not (record.response or record.results)
        if not record.flags & Flag.IMAGE
    ]
    weights = Counter(record.tokens for record in texts)
    suspects = [record for record in texts if weights[record.tokens] > 1][-_MOST_COMPARED:]
    return _groups((hash(record_text(contents.transcript.body(r))), r) for r in suspects)
