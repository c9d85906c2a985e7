"""A bounded view of a line too large for any request.

One emoji makes Python hold a whole string at four bytes a character, so a 200 MB string cannot
be parsed in a gigabyte. Only the parsed view is abridged: records are always copied as bytes.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Any

ABRIDGED_LINE = 32 << 20  # The API's limit for a whole request.
_LONG_STRING = 256 << 10
_PIECE = 64 << 10

STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"', re.DOTALL)
_WHOLE_ESCAPES = re.compile(rb"(?:[^\\]++|\\[^u]|\\u....)*+", re.DOTALL)
_REST_OF_CHARACTER = re.compile(rb"\\u[dD][c-fC-F]..|[\x80-\xbf]{0,3}")


class Abridged(str):
    """Both ends of a long string. `size` is that of the whole, in UTF-8."""

    size: int


def abridge(raw: bytes, decode: Callable[[bytes], str]) -> tuple[bytes, list[Abridged]]:
    """The line with each long string as "\\0<index>", and those strings. Raises ValueError."""
    kept: list[bytes] = []
    strings: list[Abridged] = []
    copied = at = 0
    while (start := raw.find(b'"', at)) >= 0:
        if not (found := STRING.match(raw, start)):
            raise ValueError("unterminated string")
        at = found.end()
        if at - start > _LONG_STRING:
            kept += [raw[copied:start], b'"\\u0000abridged %d"' % len(strings)]
            strings.append(_ends(map(decode, _pieces(raw, start + 1, at - 1))))
            copied = at
    return (b"".join([*kept, raw[copied:]]) if strings else raw), strings


def put_back(body: dict[str, Any], strings: list[Abridged]) -> None:
    by_mark = {f"\0abridged {index}": text for index, text in enumerate(strings)}
    holders: list[Any] = [body] if strings else []
    while holders:
        holder = holders.pop()
        for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
            if isinstance(value, dict | list):
                holders.append(value)
            elif isinstance(value, str) and value in by_mark:
                holder[key] = by_mark[value]


def _pieces(raw: bytes, at: int, end: int) -> Iterator[bytes]:
    """Cut between characters, never inside an escape or a surrogate pair."""
    while at < end:
        cut = at
        for pattern, limit in ((_WHOLE_ESCAPES, min(at + _PIECE, end)), (_REST_OF_CHARACTER, end)):
            cut = found.end() if (found := pattern.match(raw, cut, limit)) else cut
        if cut == at:
            raise ValueError("incomplete escape")
        yield raw[at:cut]
        at = cut


def _ends(pieces: Iterator[str]) -> Abridged:
    head, before_last, last = next(pieces), "", ""
    size, cut, digest = len(head.encode()), 0, hashlib.sha256()
    for piece in pieces:
        encoded = piece.encode()
        size, cut = size + len(encoded), cut + len(before_last)
        digest.update(encoded)  # So that two views are equal only if the strings are.
        before_last, last = last, piece
    mark = f"\n[… {cut} characters not read, digest {digest.hexdigest()[:16]} …]\n"
    text = Abridged(f"{head}{mark}{before_last}{last}")
    text.size = size
    return text
