"""One line to one object, accepting what the client's JSON parser accepts."""

import json
import re
from typing import Any, NoReturn

import orjson

from .abridging import ABRIDGED_LINE, abridge, put_back
from .errors import LimitExceeded
from .headroom import CAPPED, has_room, rough_size
from .record import Flag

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
    """None if it is too deep, too large for the memory left, or holds a path that is not UTF-8."""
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
