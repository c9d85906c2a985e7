"""Turns one line into one object, accepting what the client's JSON parser accepts."""

import json
import mmap
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import orjson

from .errors import LimitExceeded
from .record import Flag

# Under a cap on memory, orjson is used only where there is room. It reserves many times the size
# of its text, and crashes the process where that fails. The standard library raises MemoryError.

_RESERVED_PER_BYTE = 32
_SLACK = 8 << 20  # Asked for on top, so that small texts need not each ask.
_left = 0


def _is_capped() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)


CAPPED = _is_capped()


def has_room(size: int) -> bool:
    """Return whether orjson has room for a JSON text of `size` bytes."""
    global _left
    _left -= size * _RESERVED_PER_BYTE
    if _left < 0:
        try:
            mmap.mmap(-1, size * _RESERVED_PER_BYTE + 2 * _SLACK, access=mmap.ACCESS_COPY).close()
        except (OSError, MemoryError):
            return False
        _left = _SLACK
    return True


def rough_size(value: object) -> int:
    """Estimate the size of a value's JSON, escapes aside. The estimate is never too low."""
    size, waiting = 0, [value]
    for item in waiting:
        size += 32
        if isinstance(item, str):
            size += len(item) if item.isascii() else 4 * len(item)
        elif isinstance(item, dict):
            waiting += item
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
    return size


# A bounded view of a line too large for any request.
#
# One emoji makes Python hold a whole string at four bytes a character, so a 200 MB string cannot
# be parsed in a gigabyte. Only the parsed view is abridged: records are always copied as bytes.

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
    import hashlib  # Seldom needed, and slow to load.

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


# One line to one object, accepting what the client's JSON parser accepts.

Json = dict[str, Any]

BOM = b"\xef\xbb\xbf"
_ORJSON_LIMIT = 16 << 20  # It reserves about twelve times its input.
_SURROGATE = re.compile(
    rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)
_OPENS_OBJECT = re.compile(rb"\s*\{")
_ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def replace_lone_surrogates(raw: bytes) -> bytes:
    """The same bytes, with each unpaired surrogate escape respelled as U+FFFD."""
    if not _ANY_SURROGATE.search(raw):
        return raw
    return _SURROGATE.sub(lambda found: b"\\ufffd" if found[1] else found[0], raw)


def parse_line(raw: bytes, line: int | None = None) -> tuple[Json | None, int]:
    """The line's object, or None where it has none, and flags for what had to be tolerated."""
    if len(raw) < _ORJSON_LIMIT and (not CAPPED or has_room(len(raw))):
        try:
            value = orjson.loads(raw)
        except orjson.JSONDecodeError:
            pass
        else:
            return (value if type(value) is dict else None), 0
    start = len(BOM) if line in (None, 1) and raw.startswith(BOM) else 0
    if not _OPENS_OBJECT.match(raw, start):  # The client too skips a later line with a BOM.
        return None, 0
    try:
        return (_parse_abridged if len(raw) > ABRIDGED_LINE else _parse_slowly)(raw[start:])
    except ValueError:
        return None, 0
    except RecursionError:
        raise LimitExceeded("The record is nested deeper than 500 levels.", line=line) from None


def _reject(constant: str) -> NoReturn:
    raise ValueError(constant)


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 19 else float(digits)


def _parse_slowly(raw: bytes) -> tuple[Any, int]:
    mended = replace_lone_surrogates(raw)
    flags = 0 if mended == raw else Flag.LONE_SURROGATE
    try:
        text = mended.decode()
    except UnicodeDecodeError:
        text, flags = mended.decode(errors="replace"), flags | Flag.BAD_UTF8
    return json.loads(text, parse_constant=_reject, parse_int=_integer), flags


def _parse_abridged(raw: bytes) -> tuple[Json, int]:
    tolerated = 0

    def decode(piece: bytes) -> str:
        nonlocal tolerated
        body, flags = parse_line(b'{"":"%b"}' % piece)
        if body is None:
            raise ValueError("malformed string")
        tolerated |= flags
        return as_text(body[""])

    short, strings = abridge(raw, decode)
    body, flags = _parse_slowly(short)
    put_back(body, strings)
    return body, flags | tolerated


def encode_quickly(value: object) -> bytes | None:
    """Encode with orjson. Return None if the value is too deep, too large, or not all UTF-8."""
    if CAPPED and not has_room(rough_size(value)):
        return None
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return None


def encode(value: object) -> bytes:
    """Compact JSON, as the client writes it."""
    if quick := encode_quickly(value):
        return quick
    # Half of a surrogate pair has no UTF-8, and becomes its JSON escape.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def content_span(raw: bytes) -> tuple[int, int]:
    """Return bounds that hold all of a line's text, without the bulk that follows a message."""
    start = raw.find(b'"content":', message) if (message := raw.find(b'"message":{')) >= 0 else -1
    if start < 0 or b'"attachment":' in raw[:start]:
        return 0, len(raw)
    end = raw.rfind(b',"toolUseResult":', start)
    end = end if end >= 0 else raw.rfind(b',"usage":{"input_tokens":', start)
    return start, end if end >= 0 else len(raw)
