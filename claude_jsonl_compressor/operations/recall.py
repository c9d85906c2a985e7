"""`recall`: search what left a session, or read one record of it."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UsageError
from ..history.layers import Past
from ..history.rounds import Anchor
from ..history.sources import Places, source_gone
from ..options import require
from ..results import Result
from ..retrieval.anchors import Recalled, resolve
from ..retrieval.matching import matcher_for
from ..retrieval.media import media_of
from ..retrieval.search import Hit, search
from ..store import Environment
from ..topology import load
from ..transaction import write_file
from ..transcript import open_transcript
from .files import explained_io, require_safe_output
from .sessions import SessionName, locate

MOST_HITS = 50
PAGE_CHARACTERS = 20_000  # The client cuts a command's output at 30,000.


@dataclass(frozen=True, slots=True)
class MissingSource:
    round: int
    message: str


@dataclass(frozen=True, kw_only=True)
class RecallResult(Result):
    schema = "recall"
    session: Path
    hits: list[Hit]
    """For a query, this page of them, best first. For an anchor, the one record."""
    total: int
    page: int
    pages: int
    missing_sources: list[MissingSource]
    """Rounds that could not be read, so that the answer may be incomplete."""
    partial: bool = False
    """No removed record has every word, so these have only some."""
    still_in_session: int = 0
    """Matching records that were never removed, and are not among the hits."""
    media: int = 0
    """Images and documents in the anchor's record."""
    saved: tuple[Path, ...] = ()


@explained_io()
def recall(
    session: SessionName,
    query: str | None = None,
    *,
    anchor: str | None = None,
    regex: bool = False,
    limit: int = 10,
    page: int = 1,
    backup_dir: Path | None = None,
    raw: bool = False,
    save_media: Path | None = None,
    env: Environment | None = None,
) -> RecallResult:
    """Give a query or an anchor. With an anchor, `raw` gives the record's JSON line, and
    `save_media` is a folder for its images; nothing else is ever written."""
    require((query is None) != (anchor is None), "Give either a query or --anchor.")
    require(query is not None or not regex, "--regex goes with a query.")
    require(query is None or not (raw or save_media), "--raw and --save-media go with --anchor.")
    require(1 <= limit <= MOST_HITS, f"--limit must be from 1 to {MOST_HITS}.")
    require(page >= 1, "--page must be at least 1.")
    asked = matcher_for(query, regex) if query is not None else _parsed(anchor or "")
    path, env = locate(session, env)
    places = Places(path, env.projects_dir, backup_dir and env.absolute(backup_dir))
    with open_transcript(path) as transcript:
        past = Past(load(transcript), places)
        if isinstance(asked, Anchor):
            found = resolve(past, asked)
            result = _record_page(found, page, raw, _blank(path, past))
            return replace(result, saved=_save(found, save_media, env)) if save_media else result
        outcome = search(past, asked)
    if past.missing and len(past.missing) == len(past.rounds) and not outcome.hits:
        raise source_gone(past.missing[0])
    return replace(
        _blank(path, past),
        hits=outcome.hits[(page - 1) * limit : page * limit],
        total=len(outcome.hits),
        page=page,
        pages=_pages(len(outcome.hits), limit, page),
        partial=outcome.partial,
        still_in_session=outcome.still_in_session,
    )


def _parsed(text: str) -> Anchor:
    if anchor := Anchor.parse(text):
        return anchor
    raise UsageError("--anchor must look like R1:L42, R1:H3 or L42.")


def _blank(path: Path, past: Past) -> RecallResult:
    missing = [MissingSource(round_.number, str(source_gone(round_))) for round_ in past.missing]
    return RecallResult(session=path, hits=[], total=1, page=1, pages=1, missing_sources=missing)


def _pages(size: int, per_page: int, page: int) -> int:
    pages = max(1, -(-size // per_page))
    require(page <= pages, f"There is no page {page}; the last is {pages}.")
    return pages


def _record_page(found: Recalled, page: int, raw: bool, blank: RecallResult) -> RecallResult:
    text = found.raw if raw else found.hit.text
    shown = text[(page - 1) * PAGE_CHARACTERS : page * PAGE_CHARACTERS]
    return replace(
        blank,
        hits=[replace(found.hit, text=shown, characters=len(text))],
        page=page,
        pages=_pages(len(text), PAGE_CHARACTERS, page),
        media=len(media_of(found.body)),
    )


def _save(found: Recalled, folder: Path, env: Environment) -> tuple[Path, ...]:
    saved = []
    for medium in media_of(found.body):
        # Named by content, so that saving again, or from another session, replaces nothing else.
        digest = hashlib.sha256(medium.data).hexdigest()[:12]
        name = f"{found.hit.anchor.replace(':', '-')}-{digest}.{medium.extension}"
        path = env.absolute(folder) / name
        require_safe_output(path, env)
        write_file(path, [medium.data])
        saved.append(path)
    return tuple(saved)
