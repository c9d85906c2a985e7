"""Where a text holds secrets: by a key's own form, or by the name or place that it is given.

Each search begins with a cheap test, since nearly all text holds none.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from .library import library_patterns

Span = tuple[int, int]

_CONTEXT = 60  # Characters before a token in which a pattern may look for its name.
_LONGEST_TOKEN = 4000  # A longer one is an encoded file.
_TOKEN = re.compile(r"[\w+/.-]{20,}={,2}", re.ASCII)
_DIGEST = re.compile(r"[0-9a-f-]+")
_HUMP = re.compile(r"[a-z][A-Z]")
_SWITCH = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")
# Keys of services that the library does not know, and starts of keys that were stored cut short.
_PREFIXED = re.compile(
    r"(?<![A-Za-z0-9])(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt)-"
    r"|AIza|GOCSPX-|ya29\.|hf_|gsk_|xai-|pplx-|r8_|tvly-|nvapi-|lsv2_|pcsk_|sb_secret_|sbp_|npm_"
    r"|pypi-AgE|dckr_pat_|do[opr]_v1_|shp(?:at|ss|ca)_|lin_api_|ntn_|figd_|glsa_|glc_|sntry[su]_"
    r"|hv[sb]\.|dp\.(?:pt|st)\.|xox[a-z]-|xapp-|ATATT|PMAK-|tskey-|AGE-SECRET-KEY-|dapi(?=[\da-f]{32}))"
    r"(?P<rest>[\w.-]{11,}\w)",
    re.ASCII,
)
_BOT_NUMBER = re.compile(r"\d{8}:$")  # What precedes a Telegram token.
_VARIABLE = re.compile(r"(?m)^\W*(?:\d+\W+|export )?[A-Z][A-Z\d_]+=[\"']?\Z")
_KEY_BLOCK = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-{4,5}(?:\s|\\[nr]|[>\"'+,]|\d+[→\t])*"
    r"((?=[A-Za-z\d+/]{16}|Proc-Type|Version|Comment)"
    r"(?:(?:(?!-----END).){1,14000}+(?=-----END)|(?:\s*+(?:\d+[→\t]|>)?\s*+[A-Za-z\d+/=\\]{16,})+))",
    re.DOTALL,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@\"'<>]{,100}:([^\s/\"'<>]{1,200})@[\w\[]")
# These two are searched for in lower case.
_NAMED = re.compile(
    r"(?:pass|pwd|secret|token|key|credential|auth|salt|cookie)[\w-]{,24}+(?P<close>\\?[\"']\]?)?"
    r"(?P<sign>=(?![=>])| ?: *+(?![=:])| +(?::?=|=>) +| is:? | )"
    r"(?:(?P<quote>\\?[\"'`])(?P<quoted>[^\"'`\n]{3,500}?)(?P=quote)"
    r"|[\"'`]?(?P<bare>[^\s\"'`]{3,4000}))"
)
_ARGUMENTS = {
    "bearer ": re.compile(r"bearer ([\w.~+/-]{12,}=*)"),
    "basic ": re.compile(r"authorization\W{1,6}basic ([a-z\d+/]{8,}=*)"),
    "token ": re.compile(r"authorization\W{1,6}token ([\w.-]{12,})"),
    "curl ": re.compile(r"curl [^\n]{,300}?(?:-u|--user) [\"']?[^\s:]+:([^\s\"']{3,})"),
    "mysql": re.compile(r"mysql\w* [^\n]{,200}?(?<= )-p[\"']?([^\s\"']{4,})"),
}
_NAME_BEFORE = re.compile(r"[\w-]*\Z")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD_NAME = re.compile(
    r"(?:passw(?:or)?d|passphrase|\bpass|. pwd|secret|secret key(?: base)?)$"
)
_KEY_NAME = re.compile(
    r"(?:token|credentials?|\bauth|salt|cookie|(?:api|access|private|auth|encryption|signing"
    r"|master|license|account|app|client|role|service|deploy|admin|session) ?keys?)$"
)
_STAGE = re.compile(r"(?: (?:prod|production|dev|staging|test|live|old|new|value|base|b))+$")
_STAND_IN = re.compile(
    r"[$%<{\[(*…]|\.\.|[~.]?/[\w.-]+/|\w+://|(?:x+|true|false|null|none|nil|undefined|string|str|yes"
    r"|pass|passw(?:or)?d|secret|token|required|optional|redacted)$|your[\W_]|.*(?:\.\.\.|xxxx|\$\{)",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z_&*][\w.:]*[(\[<{]|[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+$|[A-Z_]+$")


class Rules:
    def __init__(self, cache_dir: Path) -> None:
        self._cache_dir = cache_dir

    def spans(self, text: str) -> Iterator[Span]:
        """Yield the place of each secret. They may overlap."""
        lower = text.replace("İ", "I").lower()  # The one letter whose lower case is longer.
        yield from self._tokens(text)
        yield from _named_values(text, lower)
        found = [*_KEY_BLOCK.finditer(text), *_URL_PASSWORD.finditer(text)]
        for word, pattern in _ARGUMENTS.items():
            if word in lower:
                found += [at for at in pattern.finditer(lower) if not at[1].isalpha()]
        for at in found:
            if not _STAND_IN.match(value := text[slice(*at.span(1))]) or len(value) > 200:
                yield at.start(1), at.start(1) + len(value.rstrip())

    @staticmethod
    def looks_random(text: str) -> bool:
        return _is_random(text)

    @cached_property
    def _library(self) -> list[re.Pattern[str]]:
        return library_patterns(self._cache_dir)

    def _tokens(self, text: str) -> Iterator[Span]:
        for token in _TOKEN.finditer(text):
            word, (start, end) = token[0], token.span()
            if len(word) > _LONGEST_TOKEN or _DIGEST.fullmatch(word):
                continue
            if not (_is_random(word) or word.isupper()):
                continue
            if (key := _PREFIXED.search(word)) and _is_random(key["rest"]):
                yield start + key.start(), start + key.end()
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


def _is_random(text: str) -> bool:
    return len(_SWITCH.findall(text)) >= 2 or len(_HUMP.findall(text)) * 5 > len(text)


def _is_opaque(word: str) -> bool:
    """Whether it is of both cases and digits throughout, as no name, path or hash is."""
    mixed = len(_SWITCH.findall(word)) + len(_HUMP.findall(word))
    return mixed * 5 >= len(word) and bool(_HUMP.search(word)) and not word.startswith("/")


def _named_values(text: str, lower: str) -> Iterator[Span]:
    at = 0
    while found := _NAMED.search(lower, at):
        at = found.end("sign")
        start, end = found.span("quoted" if found["quoted"] else "bare")
        lead = text[max(found.start() - _CONTEXT, 0) : found.start()]
        name_end = found.start("close" if found["close"] else "sign")
        name = "".join(_NAME_BEFORE.findall(lead)) + text[found.start() : name_end]
        sign, value = found["sign"], text[start:end]
        # The second is a test's verdict.
        if (sign == " " and not name.startswith("--")) or name + sign == "PASS: ":
            continue
        # As in a .env file, where nothing is code and a value may hold any mark.
        is_setting = name.isupper() and sign in ("=", ": ") and not found["close"]
        if not found["quoted"]:
            value = value if is_setting else re.split(r"&\w+=|;\w", value)[0]
            value = value.rstrip(",;" if is_setting else ",;.:)]}\\")
        if _is_secret(name, value, is_setting, is_quoted=bool(found["quoted"])):
            yield start, start + len(value)


def _is_secret(name: str, value: str, is_setting: bool, *, is_quoted: bool) -> bool:
    words = _STAGE.sub("", " ".join(_NAME_WORD.findall(name)).lower())
    if len(value) < 4 or (_STAND_IN.match(value) and not _is_opaque(value[1:])):
        return False
    if not is_quoted and _CODE.match(value) and not (is_setting and re.search(r"\d", value)):
        return False
    has_digit = bool(re.search(r"\d", value))
    if _PASSWORD_NAME.search(words):
        if is_setting:
            return not (value.isdigit() and words.endswith("pass"))
        if " " in value or words == "pass":
            return False
        is_name = re.fullmatch(r"[A-Z_]+|.*(?i:passw|secret)[A-Za-z_]*|\W+", value)
        return (has_digit and len(value) > 5) or (is_quoted and not is_name)
    if " " in value or len(value) < 8 or not value.isascii():
        return False
    if _KEY_NAME.search(words):
        is_mixed = has_digit and not value.isdigit()
        return (
            is_setting
            or (_is_random(value) and len(value) >= 12)
            or (is_mixed and len(value) >= 16)
        )
    if is_setting and words.endswith("key"):
        return _is_random(value)
    return words.endswith("key") and len(value) >= 20 and _is_opaque(value)
