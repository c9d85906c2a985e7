"""`recall`: search what left a session or read one record of it, and word the answer."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..claude.store.environment import Environment
from ..claude.store.side_state import saved_outputs
from ..claude.transcript.anchors import Anchor
from ..errors import UsageError, require
from ..history import History, open_file
from ..history.linked import Link, Links
from ..history.rounds import Round
from ..history.sources import Places, source_gone
from ..history.stored import CUT_OFF
from ..results import Result
from ..retrieval.anchors import AnchorUnknown, Recalled, resolve
from ..retrieval.corpus import Corpus, Filters
from ..retrieval.excerpts import (
    Hit,
    excerpt_lines,
    heading_of,
    indented_text,
    steps_of,
    who_of,
)
from ..retrieval.hits import Page, beside, page_count, parts_page
from ..retrieval.linked import attributed, page_with_links
from ..retrieval.query import Query
from ..retrieval.ranking import Expression
from ..text import counted, printable, shorten
from ..transaction.create import write_file
from .files import explained_io, require_safe_output
from .sessions import SessionName, locate, warn_of_unreadable

MOST_HITS = 50
MOST_AROUND = 20
PAGE_CHARACTERS = 20_000  # The client cuts a command's output at 30,000.
_MOST_CHARACTERS = 28_000  # The client cuts a command's output at 30,000.
_IN_ANOTHER = re.compile(r"\s*\[?([\w-]+)/([^\]]*)\]?\s*")  # Such as 1a2b3c4d/R1:L42.
_EXTENSIONS = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/pdf": "pdf",
}


@dataclass(frozen=True, slots=True)
class MissingSource:
    round: int
    message: str


@dataclass(frozen=True, kw_only=True)
class RecallResult(Result):
    schema = "recall"
    session: Path
    hits: list[Hit]
    """This page of what was removed: best first for a query, oldest first for filters alone.
    For an anchor, the one record; with a query too, its matching parts."""
    total: int
    page: int
    pages: int
    missing_sources: list[MissingSource]
    """Rounds that could not be read, so that the answer may be incomplete."""
    partial: bool = False
    """No removed record has every word, so these have only some."""
    still_in_session: int = 0
    """How many matching records were never removed. They are not among the hits."""
    media: int = 0
    """Images and documents in the anchor's record."""
    saved: tuple[Path, ...] = ()
    anchor: str | None = None
    """Where an anchor was asked for, that of the record as it first was."""
    in_session: list[Hit] = field(default_factory=list)
    """This page of the matching records that were never removed."""
    before: list[Hit] = field(default_factory=list)
    """With `around`, the messages before the anchor's record, oldest first."""
    after: list[Hit] = field(default_factory=list)
    """With `around`, the messages after it."""
    history_cut_off: bool = False
    """The session's earliest messages cannot be reached, so they were not searched."""
    unread_transcripts: list[str] = field(default_factory=list)
    """Why a picked-up session or a subagent's transcript could not be searched."""
    moved_outputs: list[Path] = field(default_factory=list)
    """A fork's copies of large outputs, which the hits name by a path that is gone."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RecallRequest:
    query: str | None = None
    anchor: str | None = None
    regex: bool = False
    limit: int = 10
    page: int = 1
    raw: bool = False
    save_media: Path | None = None
    around: int = 0
    filters: Filters = field(default_factory=Filters)

    def __post_init__(self) -> None:
        query, filters = self.query, self.filters
        transcript, anchor = _divided(self.anchor)
        if anchor is None:
            asks = query is not None or bool(filters) or bool(transcript)
            require(asks, "Give a query, --anchor, or a filter.")
            alone = not (self.raw or self.save_media or self.around)
            require(alone, "--around, --raw and --save-media go with --anchor.")
        else:
            require(not filters, "--speaker, --tool, --errors and --file do not go with --anchor.")
            _parsed(anchor)
        require(query is not None or not self.regex, "--regex goes with a query.")
        require(query is None or not self.raw, "--raw prints a whole record, and takes no query.")
        require(0 <= self.around <= MOST_AROUND, f"--around must be from 0 to {MOST_AROUND}.")
        require(1 <= self.limit <= MOST_HITS, f"--limit must be from 1 to {MOST_HITS}.")
        require(self.page >= 1, "--page must be at least 1.")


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
    around: int = 0,
    speaker: str | None = None,
    tool: str | None = None,
    errors: bool = False,
    file: str | Path | None = None,
    env: Environment | None = None,
) -> RecallResult:
    """Search with a query, or read the record at an anchor, or with both its matching parts.

    `speaker`, `tool`, `errors` and `file` narrow a query; alone, they list records in order.
    With an anchor, `around` adds that many messages on each side, `raw` gives the record's JSON
    line, and `save_media` is a folder for its images; nothing else is ever written.
    """
    request = RecallRequest(
        query=query,
        anchor=anchor,
        regex=regex,
        limit=limit,
        page=page,
        raw=raw,
        save_media=save_media,
        around=around,
        filters=Filters(speaker, tool, errors, None if file is None else str(file)),
    )
    path, env = locate(session, env)
    places = Places(path, env.projects_dir, backup_dir and env.absolute(backup_dir))
    with open_file(places) as history:
        warn_of_unreadable(history.conversation.transcript)
        return recall_from(history, path, request, env)


def recall_from(
    history: History, path: Path, request: RecallRequest, env: Environment
) -> RecallResult:
    found = _recall_anywhere(history, path, request, env)
    hits = [*found.hits, *found.in_session, *found.before, *found.after]
    named = saved_outputs(each.text for hit in hits for each in (hit, *hit.paired))
    copies = (output.beside(path) for output in named if not output.original(env.projects_dir))
    return replace(found, moved_outputs=[*filter(None, copies)])


def _recall_anywhere(
    history: History, path: Path, request: RecallRequest, env: Environment
) -> RecallResult:
    name, anchor = _divided(request.anchor)
    links = Links(history)
    if not name:
        found = _recall_in(history, links, path, request, env)
        return replace(found, unread_transcripts=list(links.unread.values()))
    for link in links:
        if link.name == name:
            return _recall_in_link(link, path, replace(request, anchor=anchor or f"{name}/"), env)
    raise AnchorUnknown(
        links.unread.get(name)
        or f"This session reaches no subagent or picked-up session named {name}. "
        "It may have been rewound, or its file deleted.",
        remedy="Search with a query instead.",
    )


def is_anchor(text: str) -> bool:
    """Tell an anchor from a query, such as a folder's name."""
    name, anchor = _divided(text)
    return bool(Anchor.parse(anchor) if anchor else re.fullmatch("[0-9a-f]{8,}", name))


def _divided(anchor: str | None) -> tuple[str, str | None]:
    """Return the name of the transcript that an anchor is in, and the rest of it."""
    found = _IN_ANOTHER.fullmatch(anchor or "")
    return (found[1], found[2] or None) if found else ("", anchor)


def _recall_in_link(
    link: Link, path: Path, request: RecallRequest, env: Environment
) -> RecallResult:
    found = _recall_in(link.history, (), path, request, env)
    return replace(
        found,
        anchor=found.anchor and f"{link.name}/{found.anchor}",
        hits=[attributed(hit, link) for hit in found.hits],
        before=[attributed(hit, link) for hit in found.before],
        after=[attributed(hit, link) for hit in found.after],
    )


def _recall_in(
    history: History, links: Iterable[Link], path: Path, request: RecallRequest, env: Environment
) -> RecallResult:
    query, limit, page, around = request.query, request.limit, request.page, request.around
    asked = None if query is None else Expression(query) if request.regex else Query.of(query)
    name, anchor = _divided(request.anchor)
    if anchor is None:
        corpus = Corpus(history.as_first_written(), is_held=not name)
        found = page_with_links(corpus, links, asked, request.filters, limit, page)
        if history.missing and len(history.missing) == len(history.rounds) and not found.total:
            raise source_gone(history.missing[-1])
        result = _result(path, history.missing[::-1], found, page)
        return replace(result, history_cut_off=history.cut_off and not history.missing)
    record = resolve(history, _parsed(anchor))
    if asked:
        shown = parts_page(record.hit, asked, limit, page)
    else:
        shown = _whole(record, page, request.raw)
    before: list[Hit] = []
    after: list[Hit] = []
    missing = list(record.missing)
    if around and page == 1:
        before, after = _around(history, record, around, shown)
        missing += history.missing[::-1]
    return replace(
        _result(path, missing, shown, page),
        anchor=record.hit.anchor,
        before=before,
        after=after,
        media=len(record.content.media),
        saved=_save(record, request.save_media, env) if request.save_media else (),
    )


def _parsed(text: str) -> Anchor:
    if anchor := Anchor.parse(text):
        return anchor
    raise UsageError("--anchor must look like R1:L42, R1:H3, L42 or 1a2b3c4d/R1:L42.")


def _whole(record: Recalled, page: int, raw: bool) -> Page:
    text = record.raw if raw else record.hit.text
    shown = text[(page - 1) * PAGE_CHARACTERS : page * PAGE_CHARACTERS]
    paired = record.hit.paired if page == 1 and not raw else ()
    hit = replace(record.hit, text=shown, characters=len(text), paired=paired)
    return Page([hit], 1, page_count(len(text), PAGE_CHARACTERS, page))


def _around(
    history: History, record: Recalled, count: int, shown: Page
) -> tuple[list[Hit], list[Hit]]:
    require(bool(record.uuids), "--around needs a message, and this is a line of a handoff file.")
    room = PAGE_CHARACTERS * 6 // 5 - sum(len(hit.text) for hit in shown.hits)
    corpus = Corpus.of(history)
    at = corpus.position(record.uuids[0])
    return ([], []) if at is None else beside(corpus, at, count, room)


def _result(path: Path, gone: list[Round], shown: Page, page: int) -> RecallResult:
    missing = {round_.number: str(source_gone(round_)) for round_ in gone}
    return RecallResult(
        session=path,
        hits=shown.hits,
        total=shown.total,
        page=page,
        pages=shown.pages,
        missing_sources=[MissingSource(*source) for source in missing.items()],
        partial=shown.partial,
        still_in_session=shown.still_in_session,
        in_session=shown.in_session,
    )


def _save(found: Recalled, folder: Path, env: Environment) -> tuple[Path, ...]:
    saved = []
    for medium in found.content.media:
        # Named by content, so that saving again, or from another session, replaces nothing else.
        digest = hashlib.sha256(medium.data).hexdigest()[:12]
        extension = _EXTENSIONS.get(medium.media_type, "bin")
        name = f"{found.hit.anchor.replace(':', '-')}-{digest}.{extension}"
        path = env.absolute(folder) / name
        require_safe_output(path, env)
        write_file(path, [medium.data])
        saved.append(path)
    return tuple(saved)


def recall_text(found: RecallResult, *, as_tool: bool = False) -> str:
    """`as_tool` words the hints as a tool's arguments, where they are otherwise flags."""

    def option(name: str, value: object) -> str:
        return f"{name}={value}" if as_tool else f"--{name} {value}"

    records = _record_lines(found) if found.anchor else _hit_lines(found)
    lines = [shorten("\n".join(records), _MOST_CHARACTERS)]
    lines += [f"Saved {path}" for path in found.saved]
    lines += [f"The saved output {path.name} is now at {path}" for path in found.moved_outputs]
    if found.media and not found.saved:
        command = f"run cjc recall --anchor {found.anchor}" if as_tool else "add"
        lines.append(f"To see its images or documents, {command} --save-media DIR")
    lines += [f"warning: {source.message}" for source in found.missing_sources]
    lines += [f"warning: {why}" for why in found.unread_transcripts]
    if name := next((h.subagent for h in found.hits + found.in_session if h.subagent), None):
        steps = option("anchor", f"{name}/")
        lines.append(f"To list a subagent's steps, use {steps}; add a query to search only them")
    if found.history_cut_off:
        lines.append(f"warning: {CUT_OFF}.")
    if found.page < found.pages:
        more = option("page", found.page + 1)
        lines.append(f"Page {found.page} of {found.pages}. For more, add {more}")
    if not found.anchor and (best := found.hits or found.in_session):
        lines.append(
            f"To read a record whole, use {option('anchor', best[0].anchor)}; "
            f"for the messages beside it, add {option('around', 3)}"
        )
    return printable("\n".join(lines))


def _paired_lines(hit: Hit, shown: set[str]) -> list[str]:
    lines = []
    for other in hit.paired:
        role = "its result" if other.speaker in ("tool-result", "user") else "its call"
        role = role if hit.tool else "then"
        if other.anchor in shown:
            lines.append(f"+ {role}: {other.anchor}, above")
        else:
            lines += [f"+ {role}: {other.anchor}  {who_of(other)}", *indented_text(other)]
    return lines


def _hit_lines(found: RecallResult) -> list[str]:
    lines = [f"{counted(found.total, 'hit')} in what was removed"]
    if found.still_in_session:
        lines[0] += f", and {found.still_in_session:,} still in the session"
    lines[0] += ". No removed record has all of the words." if found.partial else "."
    marked = [(hit, "") for hit in found.hits]
    marked += [(hit, "[still in the session]") for hit in found.in_session]
    anchors: set[str] = set()
    said: dict[str, str] = {}  # The text of each record so far.
    for hit, note in sorted(marked, key=lambda item: item[0].rank):
        if said.get(hit.anchor) == hit.text:
            continue
        lines += ["", *excerpt_lines(hit, note), *_paired_lines(hit, anchors)]
        said |= {other.anchor: other.text for other in hit.paired if other.anchor not in anchors}
        anchors.add(hit.anchor)
    return [*lines, ""] if marked else lines


def _record_lines(found: RecallResult) -> list[str]:
    lines = []
    for hit in found.before:
        lines += [*excerpt_lines(hit), *_paired_lines(hit, set()), ""]
    if not found.hits:
        lines.append(f"Nothing in {found.anchor} matches the query.")
    for hit in found.hits:
        lines += [
            heading_of(hit, hit.timestamp, counted(hit.characters, "character"), steps_of(hit)),
            hit.text,
            *_paired_lines(hit, set()),
        ]
    for hit in found.after:
        lines += ["", *excerpt_lines(hit), *_paired_lines(hit, set())]
    return lines
