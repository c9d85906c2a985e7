"""Matching texts against a regular expression, which may be hostile."""

import json
import math
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..claude.transcript.parsing import encode
from ..errors import UsageError
from .errors import RegexTooSlow
from .passages import PASSAGE, Span
from .query import checked
from .ranking import Match, Ranking, Texts

_FIRST_SECONDS, _SECONDS_PER_CHARACTER = 3.0, 0.5e-6
_BATCH = 8 << 20


class Expression:
    """Each batch runs in a child process, on an allowance of time that grows with the text."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._seconds = checked(pattern), _FIRST_SECONDS
        self._starts([])

    def rank(self, texts: Texts, among: Iterable[int]) -> Ranking:
        """By the speaker, and then by the number of places that match."""
        matches = []
        for batch in _batches(texts, among):
            for at, starts in zip(batch, self._starts(list(batch.values())), strict=True):
                spans: list[Span] = []
                for start in starts:
                    if not spans or start > spans[-1].start + PASSAGE // 4:
                        spans.append(Span(start, start))
                if spans:
                    score = texts.weight(at) * math.log(20 + len(spans))
                    matches.append(Match(at, score, spans, True))
        return Ranking(sorted(matches, key=lambda m: (m.score, m.at), reverse=True), {})

    def _starts(self, texts: list[str]) -> list[list[int]]:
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
        found: str | list[list[int]] = json.loads(done.stdout)
        if isinstance(found, str):
            raise UsageError(f"The query is not a regular expression: {found}.")
        return found


def _batches(texts: Texts, among: Iterable[int]) -> Iterator[dict[int, str]]:
    batch: dict[int, str] = {}
    size = 0
    for at in among:
        if text := texts.text(at):
            batch[at] = text
            size += len(text) + 200
        if size >= _BATCH:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
