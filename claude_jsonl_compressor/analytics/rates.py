"""Adds up the digests of many sessions over a period. Copied history counts once."""

from dataclasses import dataclass
from pathlib import Path

from .activity import Span
from .digest import Digest, Mark

_LEAST_SECONDS = 6 * 60  # A tenth of an hour.


@dataclass(frozen=True, slots=True)
class Known:
    path: Path
    modified: float
    digest: Digest


@dataclass(frozen=True, slots=True)
class Share:
    """What happened in the period in this file, and in none that it was copied from."""

    path: Path
    marks: list[Mark]
    seconds: float
    directory: str


def shares(files: list[Known], since: float | None) -> list[Share]:
    """One for each file with anything in the period. An undated event is in no period."""
    counted: set[str] = set()
    claimed: dict[str, Span] = {}
    found = []
    for file in sorted(files, key=_originals_first):
        marks = [
            mark
            for mark in file.digest.marks
            if mark.identity not in counted
            if since is None or (mark.time is not None and mark.time >= since)
        ]
        counted.update(mark.identity for mark in marks)
        spans = [span for span in file.digest.spans if span.end >= (since or 0)]
        seconds = sum(_claim(span, claimed, since or 0) for span in spans)
        if marks or spans:
            found.append(Share(file.path, marks, seconds, file.digest.directory))
    return found


def per_hour(count: int, seconds: float) -> float | None:
    """None for compactions in too little time for a rate to mean anything."""
    if not count:
        return 0.0
    return round(count * 3600 / seconds, 3) if seconds >= _LEAST_SECONDS else None


def _originals_first(file: Known) -> tuple[bool, float, float, str]:
    """A fork that does not say so starts no earlier than its original, and is usually newer."""
    spans = file.digest.spans
    return file.digest.forked, spans[0].start if spans else 0, file.modified, file.path.name


def _claim(span: Span, claimed: dict[str, Span], since: float) -> float:
    """The span's seconds, less those of a span that begins or ends with the same message."""
    start = max(span.start, since)
    twin = claimed.get(span.first) or claimed.get(span.last)
    shared = max(0, min(span.end, twin.end) - max(start, twin.start)) if twin else 0
    if span.first and (twin is None or span.end > twin.end):
        claimed[span.first] = claimed[span.last] = span
    return span.end - start - shared
