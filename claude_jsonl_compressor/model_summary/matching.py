"""Whether a claimed string occurs in a record, fairly to ordinary writing."""

import re
import unicodedata
from functools import lru_cache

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
