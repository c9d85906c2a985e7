"""Find members in a JSON text, and change some while every other byte stays."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .parsing import STRING, encode, encode_quickly, parse_line

Key = str | int
DELETE: Any = object()

_SPACE = re.compile(rb"[ \t\r\n]*")
_SCALAR = re.compile(rb"[^,\]} \t\r\n]+")
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + STRING.pattern + rb")*+[\[\]{}]", re.DOTALL)
_CANONICAL_LIMIT = 4 << 20


class Edit(NamedTuple):
    """Set the value at `path`, adding the last member if it is absent; or DELETE it."""

    path: tuple[Key, ...]
    value: Any


class Member(NamedTuple):
    key: Key
    start: int  # Of the key, or of an array's item.
    value_start: int
    end: int


def _after(pattern: re.Pattern[bytes], raw: bytes, at: int) -> int:
    if found := pattern.match(raw, at):
        return found.end()
    raise ValueError(f"malformed JSON at byte {at}")


def value_end(raw: bytes, at: int) -> int:
    """Just past the value that starts at `at`. Raises ValueError where it does not end."""
    first = raw[at : at + 1]
    if first == b'"':
        return _after(STRING, raw, at)
    if first not in (b"{", b"["):
        return _after(_SCALAR, raw, at)
    depth = 0
    while True:
        at = _after(_TO_BRACKET, raw, at)
        depth += 1 if raw[at - 1] in b"{[" else -1
        if depth == 0:
            return at


def members(raw: bytes, start: int = 0) -> list[Member]:
    """The members of the object, or the items of the array, at `start` in valid JSON."""
    at = _after(_SPACE, raw, start)
    if raw[at : at + 1] not in (b"{", b"["):
        raise ValueError(f"no object or array at byte {at}")
    in_object, found = raw[at] == ord("{"), list[Member]()
    at = _after(_SPACE, raw, at + 1)
    while raw[at : at + 1] not in (b"}", b"]"):
        begin = at
        key: Key = len(found)
        if in_object:
            at = _after(STRING, raw, at)
            name = raw[begin:at].decode(errors="replace")
            key = json.loads(name) if "\\" in name else name[1:-1]
            at = _after(_SPACE, raw, _after(_SPACE, raw, at) + 1)
        found.append(Member(key, begin, at, value_end(raw, at)))
        at = _after(_SPACE, raw, found[-1].end)
        if raw[at : at + 1] == b",":
            at = _after(_SPACE, raw, at + 1)
    return found


def splice(raw: bytes, edits: Sequence[Edit]) -> bytes:
    """Apply edits whose paths all refer to `raw` as it is."""
    if not edits:
        return raw
    return _splice_canonical(raw, edits) or _splice_spans(raw, edits)


def members_along(raw: bytes, path: Sequence[Key]) -> Iterator[list[Member]]:
    """The members of the root, and then of each value on the way down `path`."""
    found = members(raw)
    yield found
    for key in path:
        found = members(raw, {member.key: member for member in found}[key].value_start)
        yield found


def _splice_canonical(raw: bytes, edits: Sequence[Edit]) -> bytes | None:
    """Edit the parsed value, where encoding it gives back the very same bytes. Else return None.

    On tool results this is about ten times as fast as finding the spans, and a trim edits most.
    """
    if len(raw) > _CANONICAL_LIMIT:
        return None
    root: Any = parse_line(raw)[0]
    if root is None or encode_quickly(root) != raw:
        return None
    targets = []
    for path, value in edits:
        holder = root
        for key in path[:-1]:
            holder = holder[key]
        targets.append((holder, path[-1], value))
    deleted_items: dict[tuple[int, int], list[Any]] = {}
    for holder, key, value in targets:
        if value is not DELETE:
            holder[key] = value
        elif isinstance(key, int):
            deleted_items[key, id(holder)] = holder
        else:
            holder.pop(key, None)
    for index, identity in sorted(deleted_items, reverse=True):
        del deleted_items[index, identity][index]
    return encode_quickly(root)  # The other encoder spells some numbers differently.


def _splice_spans(raw: bytes, edits: Sequence[Edit]) -> bytes:
    pieces: list[bytes | memoryview] = []  # Views, so that a huge line is copied only once.
    _add_spliced(pieces, raw, 0, len(raw), edits)
    return b"".join(pieces)


def _add_spliced(
    pieces: list[bytes | memoryview], raw: bytes, start: int, end: int, edits: Sequence[Edit]
) -> None:
    by_key: dict[Key, list[Edit]] = {}
    for path, value in edits:
        by_key.setdefault(path[0], []).append(Edit(path[1:], value))
    view, found = memoryview(raw), members(raw, start)
    opened = found[0].start if found else _after(_SPACE, raw, start) + 1
    winners = {member.key: member for member in found}
    pieces.append(view[start:opened])
    before = len(pieces)
    for index, member in enumerate(found):
        own = by_key.get(member.key, [])
        whole = [edit.value for edit in own if not edit.path]
        if whole and whole[-1] is DELETE:
            continue
        begin = found[index - 1].end if len(pieces) > before else member.start
        pieces.append(view[begin : member.value_start])
        if whole:
            pieces.append(encode(whole[-1]))
        elif own and winners[member.key] is member:
            _add_spliced(pieces, raw, member.value_start, member.end, own)
        else:
            pieces.append(view[member.value_start : member.end])
    for key, own in by_key.items():
        if key in winners:
            continue
        if own[-1].path or isinstance(key, int):
            raise KeyError(key)
        if own[-1].value is not DELETE:
            comma = b"," if len(pieces) > before else b""
            pieces += [comma, encode(key), b":", encode(own[-1].value)]
    pieces.append(view[found[-1].end if found else opened : end])
