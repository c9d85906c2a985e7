"""Matching texts against words or a regular expression."""

import json
import re
import subprocess
import sys
import time
import unicodedata
from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple, Protocol

from ..errors import UsageError
from ..options import require
from ..transcript.parsing import encode
from .errors import RegexTooSlow

_LONGEST_QUERY = 1000
_MOST_WORDS = 32
_FIRST_SECONDS, _SECONDS_PER_CHARACTER = 3.0, 0.5e-6


class Match(NamedTuple):
    counts: tuple[int, ...]  # For each word of the query.
    start: int
    as_phrase: bool = False


class Matcher(Protocol):
    def match(self, texts: list[str]) -> list[Match | None]: ...


def matcher_for(query: str, regex: bool) -> Matcher:
    require(bool(query.strip()), "The query is empty.")
    require(len(query) <= _LONGEST_QUERY, f"A query may have {_LONGEST_QUERY} characters at most.")
    return _Expression(query) if regex else _Words(query)


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


class _Words:
    """Substrings in any case, which serves languages without spaces too."""

    def __init__(self, query: str) -> None:
        words = _folded(query).split()
        self._words = list(dict.fromkeys(words))[:_MOST_WORDS]
        self._phrase = re.compile(r"\s++".join(map(re.escape, words)))

    def match(self, texts: list[str]) -> list[Match | None]:
        return [self._match(text) for text in texts]

    def _match(self, text: str) -> Match | None:
        folded = _folded(text)
        counts = tuple(map(folded.count, self._words))
        if not any(counts):
            return None
        if phrase := all(counts) and self._phrase.search(folded):
            start = phrase.start()
        else:
            rarest = min((n, word) for n, word in zip(counts, self._words, strict=True) if n)
            start = folded.find(rarest[1])
        if len(folded) != len(text):  # Folding moved it.
            start = bisect_left(range(len(text)), start, key=lambda at: len(_folded(text[:at])))
        return Match(counts, start, bool(phrase))


class _Expression:
    """Each batch runs in a child process, on an allowance of time that grows with the text."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._seconds = pattern, _FIRST_SECONDS
        self.match([])

    def match(self, texts: list[str]) -> list[Match | None]:
        self._seconds += sum(map(len, texts)) * _SECONDS_PER_CHARACTER
        worker = Path(__file__).with_name("regex_worker.py")
        request, started = encode([self._pattern, self._seconds, texts]), time.monotonic()
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", worker],
                input=request,
                capture_output=True,
                timeout=self._seconds,
                check=True,
            )
        except (subprocess.TimeoutExpired, subprocess.CalledProcessError):
            raise RegexTooSlow(
                "The regular expression needs too much time or memory.",
                remedy="Avoid a leading `.*` and nested repeats such as `(a+)+`, or drop --regex.",
            ) from None
        self._seconds = max(self._seconds - (time.monotonic() - started), 1.0)
        found = json.loads(done.stdout)
        if isinstance(found, str):
            raise UsageError(f"The query is not a regular expression: {found}.")
        return [Match((count,), start) if count else None for count, start in found]
