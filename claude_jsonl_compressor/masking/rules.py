"""Where a text holds secrets: by a key's own form, or by the name or place that it is given.

Each search begins with a cheap test, since nearly all text holds none. Of the detect-secrets
library only the patterns are used, never the verifiers.
"""

import json
import re
import string
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple, Self

from ..fingerprint import file_signature
from ..patterns import lazy_pattern

Span = tuple[int, int]

_CONTEXT = 60  # Characters before a token in which a pattern may look for its name.
_LONGEST_TOKEN = 4000  # A longer one is an encoded file.
# A token is sought where each character that it may have is an x, which is six times as fast.
_IN_TOKENS = f"{string.ascii_letters}{string.digits}_+/.-".encode()
_AS_X = bytes.maketrans(_IN_TOKENS, b"x" * len(_IN_TOKENS))
_TOKEN = lazy_pattern(b"x" * 20 + b"x*={,2}")
_DIGEST = lazy_pattern(r"[0-9a-f-]+")
_HUMP = lazy_pattern(r"[a-z][A-Z]")
_SWITCH = lazy_pattern(r"[A-Za-z]\d|\d[A-Za-z]")
# Keys of services that the library does not know, and starts of keys that were stored cut short.
_PREFIXED = lazy_pattern(
    r"(?<![A-Za-z0-9])(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt)-"
    r"|AIza|GOCSPX-|ya29\.|hf_|gsk_|xai-|pplx-|r8_|tvly-|nvapi-|lsv2_|pcsk_|sb_secret_|sbp_|npm_"
    r"|pypi-AgE|dckr_pat_|do[opr]_v1_|shp(?:at|ss|ca)_|lin_api_|ntn_|figd_|glsa_|glc_|sntry[su]_"
    r"|hv[sb]\.|dp\.(?:pt|st)\.|xox[a-z]-|xapp-|ATATT|PMAK-|tskey-|AGE-SECRET-KEY-|dapi(?=[\da-f]{32}))"
    r"(?P<rest>[\w.-]{11,}\w)",
    re.ASCII,
)
_BOT_NUMBER = lazy_pattern(r"\d{8}:$")  # What precedes a Telegram token.
_VARIABLE = lazy_pattern(r"(?m)^\W*(?:\d+\W+|export )?[A-Z][A-Z\d_]+=[\"']?\Z")
_KEY_BLOCK = lazy_pattern(
    r"PRIVATE KEY(?: BLOCK)?-{4,5}(?:\s|\\[nr]|[>\"'+,]|\d+[→\t])*"
    r"((?=[A-Za-z\d+/]{16}|Proc-Type|Version|Comment)"
    r"(?:(?:(?!-----).){1,14000}+(?=-----END)|(?:\s*+(?:\d+[→\t]|>)?\s*+[A-Za-z\d+/=\\]{16,})+))",
    re.DOTALL,
)
_URL_PASSWORD = lazy_pattern(
    r"://[^\s:/@\"'<>]{,100}:(?!\d+/)([^\s/\"'<>]{1,200}|[\w+/=]{1,200})@[\w\[]"
)
_URL_TOKEN = lazy_pattern(r"://(\w{20,200})@\w")
# These are searched for in lower case.
_NAMES = "pass|pw|secret|token|key|credential|auth|salt|cookie|_pat|密码|密钥"
_NAMED = lazy_pattern(
    rf"(?:{_NAMES})[\w-]{{,24}}+(?P<close>\\?[\"']\]?)?"
    r"(?P<sign>=(?![=>])| ?: *+(?![=:])| +(?::?=|=>) +| is:? |[ >：])"
    r"(?:(?P<quote>\\?[\"'`])(?P<quoted>[^\"'`\n]{3,500}?)(?P=quote)"
    r"|[\"'`]?(?P<bare>[^\s\"'`]{1,4000}))"
)
_ARGUMENTS = {
    "bearer ": lazy_pattern(r"bearer (?=\S*\d)([\w.~+/-]{12,}=*)"),
    "basic ": lazy_pattern(r"authorization\W{1,6}basic ([a-z\d+/]{8,}=*)"),
    "token ": lazy_pattern(r"authorization\W{1,6}token ([\w.-]{12,})"),
    "/webhooks/": lazy_pattern(r"/webhooks/\d+/([\w-]{30,})"),
    "curl ": lazy_pattern(r"curl [^\n]{,300}?(?:-u|--user) [\"']?[^\s:]+:([^\s\"']{3,})"),
    "mysql": lazy_pattern(r"mysql\w* [^\n]{,200}?(?<= )-p[\"']?([^\s\"']{4,})"),
}
# What follows one of `_NAMES` where `_NAMED` may match, in a line of JSON.
_THEN_A_VALUE = lazy_pattern(
    rb"""[\w-]{,24}+\\*["']?\]?"""
    rb"""(?: *+[:=]+>? *+| is:? |>|\xef\xbc\x9a| (?=[^\s\\]*\d))\\*["'`]?[^\s"'\\]{6}"""
)
_THEN_A_PASSWORD = lazy_pattern(rb'[^\s:/@"]*+:[^\s/@"]++@')
_CLUES: dict[str, re.Pattern[bytes] | None] = {
    **dict.fromkeys(_NAMES.split("|"), _THEN_A_VALUE),
    **dict.fromkeys(("bearer ", "curl ", "mysql")),
    "://": _THEN_A_PASSWORD,
}
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_CLOSING = ",;.:)]}\\"
_LONGEST_NESTING = 200
_LINE_START = lazy_pattern(r"[\s>#+-]*(?:[\w./-]*:?\d+[:→\t]\s*|[\w./-]*env[\w.]*:)?(?:export )?")
_NEXT_MEMBER = lazy_pattern(r"&\w+=|;\w|</")
_ANOTHER_NAME = lazy_pattern(r"[A-Z_]+|.*(?i:passw|secret)[A-Za-z_]*|\W+|[a-z]+(?:_[a-z]+)+")
_NAME_WORD = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD_NAME = lazy_pattern(
    r"(?:passw(?:or)?d|passphrase|\bpass|. pwd?|secret|secret key(?: base)?)$"
)
_KEY_NAME = lazy_pattern(
    r"(?:token|. pat|credentials?|\bauth|salt|cookie|(?:api|access|private|auth|encryption|signing"
    r"|master|license|account|app|client|role|service|deploy|admin|session) ?keys?)$"
)
_STAGE = lazy_pattern(r"(?: (?:prod|production|dev|staging|test|live|old|new|value|base|b))+$")
_STAND_IN = lazy_pattern(
    r"[$%<{\[(*…]|\.\.|[~.]?/[\w.-]+/|\w+://|(?:x+|true|false|null|none|nil|undefined|string|str|yes"
    r"|pass|passw(?:or)?d|secret|token|required|optional|redacted)$|your[\W_]|.*(?:\.\.\.|xxxx|\$\{)",
    re.IGNORECASE,
)
_CODE = lazy_pattern(
    r"[A-Za-z_&*][\w.:]*[(\[<{]|[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+$|[A-Z_]+$|\w*Key$"
)

_CACHE_NAME = "secret-patterns.json"
# Our own rules find these, and know where they end. Azure's would match any SHA-512.
_DETECTORS_LEFT_OUT = (
    "BasicAuthDetector",
    "PrivateKeyDetector",
    "KeywordDetector",
    "AzureStorageKeyDetector",
)


class Rules:
    """Our rules and the library's, whose patterns are loaded when a token first needs them."""

    def __init__(self, cache_dir: Path) -> None:
        self._cache_dir = cache_dir
        self._plain: set[str] = set()  # Tokens that are no key anywhere, such as paths.

    def spans(self, text: str, *, by_name: bool = True) -> Iterator[Span]:
        """Yield the place of each secret, or only of those with a known form. They may overlap."""
        yield from self._tokens(text)
        yield from _named(text) if by_name else ()
        if "PRIVATE KEY" in text:
            yield from _values(_KEY_BLOCK, text, text)

    @staticmethod
    def looks_random(text: str) -> bool:
        return _is_random(text)

    @cached_property
    def _library(self) -> list[re.Pattern[str]]:
        return _library_patterns(self._cache_dir)

    def _tokens(self, text: str) -> Iterator[Span]:
        for token in _TOKEN.finditer(text.encode("ascii", "replace").translate(_AS_X)):
            start, end = token.span()
            word = text[start:end]
            if len(word) > _LONGEST_TOKEN or word in self._plain or _DIGEST.fullmatch(word):
                continue
            if (key := _PREFIXED.search(word)) and _follows_a_prefix(key["rest"]):
                yield start + key.start(), start + key.end()
                continue
            if not (_is_random(word) or word.isupper()):
                self._plain.add(word)
                continue
            before = text[max(start - _CONTEXT, 0) : start]
            if _is_opaque(word) and (_VARIABLE.search(before) or _BOT_NUMBER.search(before)):
                yield start, end
                continue
            around = before.rpartition("\n")[2] + word
            shift = end - len(around)
            for pattern in self._library:
                if (found := pattern.search(around)) and found.end() + shift > start + 8:
                    yield max(start, found.start() + shift), end - (word[-1] == ".")


def named_in_json(lines: list[bytes]) -> dict[int, set[str]]:
    """Return the secrets that have a name in each line of JSON, at far less cost than parsing."""
    lower, starts = b"".join(lines).lower(), [0, *accumulate(map(len, lines))]
    secrets = defaultdict[int, set[str]](set)
    for place in sorted(_clues_in(lower)):
        number = bisect_right(starts, place) - 1
        line, at = lines[number], place - starts[number]
        before = line[max(at - _CONTEXT, 0) : at].rpartition(b"\\n")[2]
        around = before + line[at : at + 2 * _LONGEST_NESTING].partition(b"\\n")[0]
        text = around.decode(errors="replace").replace('\\"', '"').replace("\\t", "\t")
        secrets[number].update(text[start:end] for start, end in _named_in_line(text))
    return secrets


def _clues_in(lower: bytes) -> Iterator[int]:
    """To find each word in turn is several times as quick as one pattern for them all."""
    for word, then in _CLUES.items():
        needle, at = word.encode(), -1
        while (at := lower.find(needle, at + 1)) >= 0:
            if not then or then.match(lower, at + len(needle)):
                yield at


@lru_cache(maxsize=1024)  # A file that is read again repeats its lines.
def _named_in_line(text: str) -> list[Span]:
    return list(_named(text))


def _named(text: str) -> Iterator[Span]:
    """Yield the place of each secret that its name or its place in a command gives away."""
    lower = text.replace("İ", "I").lower()  # The one letter whose lower case is longer.
    yield from _named_values(text, lower)
    for pattern in (_URL_PASSWORD, _URL_TOKEN) if "@" in text else ():
        yield from _values(pattern, text, text)
    for word, pattern in _ARGUMENTS.items():
        if word in lower:
            yield from _values(pattern, lower, text)


def _values(pattern: re.Pattern[str], searched: str, text: str) -> Iterator[Span]:
    """Yield the place of each match's group, unless it only stands in for a secret."""
    for at in pattern.finditer(searched):
        if not _STAND_IN.match(value := text[slice(*at.span(1))]) or len(value) > 200:
            yield at.start(1), at.start(1) + len(value.rstrip())


def _follows_a_prefix(rest: str) -> bool:
    """Whether it is a key's body, where `npm_config_cache_folder` has only words."""
    longest = max(re.split(r"[_.-]", rest), key=len)
    if "xxxx" in rest.lower():
        return False
    return len(longest) >= 20 or _is_opaque(rest) or (len(longest) >= 10 and _is_mixed(longest))


def _is_random(text: str) -> bool:
    return len(_SWITCH.findall(text)) >= 2 or len(_HUMP.findall(text)) * 5 > len(text)


def _is_opaque(word: str) -> bool:
    """Whether it is of both cases and digits throughout, as no name, path or hash is."""
    mixed = len(_SWITCH.findall(word)) + len(_HUMP.findall(word))
    return mixed * 5 >= len(word) and bool(_HUMP.search(word)) and not word.startswith("/")


def _named_values(text: str, lower: str) -> Iterator[Span]:
    at = 0
    while found := _NAMED.search(lower, at):
        named = _Named.of(found, text)
        start = found.start("quoted" if found["quoted"] else "bare")
        if named.is_secret():
            yield start, start + len(named.value)
        # A value may hold another name, as a URL does. Going through a long one would be slow.
        at = max(found.end("sign"), found.end() - _LONGEST_NESTING)


class _Named(NamedTuple):
    """A name such as "password", and the value that follows it."""

    words: str  # Of the name, in lower case.
    value: str
    form: Literal["setting", "quoted", "line", "prose", "code"]

    @classmethod
    def of(cls, found: re.Match[str], text: str) -> Self:
        lead = text[max(found.start() - _CONTEXT, 0) : found.start()].rpartition("\n")[2]
        name_start = len(lead.rstrip(_NAME_CHARACTERS))
        name_end = found.start("close" if found["close"] else "sign")
        lead, name = lead[:name_start], lead[name_start:] + text[found.start() : name_end]
        words = " ".join(_NAME_WORD.findall(name)).lower() or "password"
        if words == "key":  # As in "the API key".
            words = " ".join([*lead.lower().split()[-1:], words])
        words, sign = _STAGE.sub("", words), found["sign"]
        value = text[slice(*found.span("quoted" if found["quoted"] else "bare"))]
        rest = text[found.end() : found.end() + _CONTEXT].partition("\n")[0].rstrip()
        starts_line = bool(_LINE_START.fullmatch(lead))
        if sign == " " and not name.startswith("--"):
            return cls(words, value.rstrip(_CLOSING), "prose")
        # A test's verdict, a constant's type, or the heading of a key block.
        if name + sign == "PASS: " or rest.startswith(" = ") or name.endswith("-"):
            return cls(words, "", "code")
        if name.isupper() and sign in ("=", ": ") and not found["close"]:
            if found["quoted"]:
                return cls(words, value, "setting")
            if starts_line and sign == "=":
                is_phrase = (value + rest).replace(" ", "").isalpha()
                return cls(words, value + rest if is_phrase else value, "setting")
            if not _CODE.match(value):
                return cls(words, value.rstrip(",;"), "setting")
        if found["quoted"]:
            return cls(words, value, "quoted")
        bare = _NEXT_MEMBER.split(value, maxsplit=1)[0].rstrip(_CLOSING)
        if sign == "=" and lead.endswith((";", "?", "&")):  # A connection string, or a URL.
            return cls(words, bare, "quoted")
        return cls(words, bare, "line" if starts_line and bare == value + rest else "code")

    def is_secret(self) -> bool:
        words, value, form = self
        is_password, is_key = _PASSWORD_NAME.search(words), _KEY_NAME.search(words)
        if len(value) < 4 or not (is_password or is_key or words.endswith("key")):
            return False
        if _STAND_IN.match(value) and not _is_opaque(value[1:]):
            return False
        if form == "setting":
            if is_password:
                return not (value.isdigit() and words.endswith("pass"))
            return len(value) >= 8 and bool(is_key or _is_random(value) or _is_mixed(value))
        if " " in value or not value.isascii() or (form != "quoted" and _CODE.match(value)):
            return False
        if form == "prose":
            is_named = (is_password or is_key) and len(value) >= 24 and value.isalnum()
            return _is_random(value) if is_named else len(value) >= 12 and _is_opaque(value)
        if is_password and words != "pass":
            if _is_mixed(value) or value.isdigit():
                return len(value) > 5
            stands_alone = form == "quoted" or (form == "line" and len(value) >= 8)
            return stands_alone and not _ANOTHER_NAME.fullmatch(value)
        if is_key:
            return len(value) >= 12 and (
                _is_random(value) or (len(value) >= 16 and _is_mixed(value))
            )
        return len(value) >= 20 and _is_opaque(value)


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _library_patterns(cache_dir: Path) -> list[re.Pattern[str]]:
    """Read the library's patterns from a cached copy: its import takes as long as a search."""
    spec = find_spec("detect_secrets")
    origin = spec.origin if spec else None
    installed = str([origin, origin and file_signature(Path(origin).stat()), _DETECTORS_LEFT_OUT])
    cache = cache_dir / _CACHE_NAME
    with suppress(OSError, ValueError, TypeError, KeyError, re.error):
        stored = json.loads(cache.read_bytes())
        if stored["installed"] == installed:
            return [re.compile(pattern, flags) for pattern, flags in stored["patterns"]]
    patterns = _imported_patterns()
    with suppress(OSError):  # A copy that is missing or torn only costs the import again.
        cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        listed = [(pattern.pattern, pattern.flags) for pattern in patterns]
        cache.write_text(json.dumps({"installed": installed, "patterns": listed}))
    return patterns


def _imported_patterns() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    detectors = get_mapping_from_secret_type_to_class().values()
    return [
        pattern
        for detector in detectors
        if issubclass(detector, RegexBasedDetector) and detector.__name__ not in _DETECTORS_LEFT_OUT
        for pattern in detector().denylist
    ]
