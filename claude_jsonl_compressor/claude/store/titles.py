"""A session's title, read from the ends of its file."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from ...text import one_line
from ..transcript.content import is_blocked_prompt
from ..transcript.parsing import Json, as_text
from ..transcript.record import Thread
from ..transcript.record_types import TITLES, ZERO_UUID
from .head_and_tail import Ends, is_command, read_object, typed, wider_tail

_LENGTH = 200
_COMPARED = 150  # The client notes only the start of a prompt.
_POINTER, _NOTE = "last-prompt", "lastPrompt"


def given_title(path: Path, ends: Ends) -> str | None:
    """Return the title that the user or the client gave, in the order of the resume picker."""
    custom, automatic = TITLES
    return _first(
        [
            ends.last_text(*custom),
            read_object(path.parent / path.stem / "custom-title.json").get(custom[1]),
            ends.last_text(*automatic),
            None if ends.last_text(_POINTER, _NOTE) else ends.last_text("summary", "summary"),
        ]
    )


def title_of(path: Path, ends: Ends) -> str | None:
    """Return the given title, or else a prompt that was neither rewound nor blocked."""
    return given_title(path, ends) or _first([_noted_prompt(ends.tail)]) or _any_prompt(path, ends)


def begins_as(title: str, texts: Iterable[str]) -> bool:
    """Return whether one of the texts has the words that a title begins with."""
    start = one_line(title, _LENGTH).removesuffix("…")[:_COMPARED]
    return bool(start) and any(start in " ".join(text.split()) for text in texts)


def _first(candidates: Iterable[object]) -> str | None:
    titles = (one_line(text, _LENGTH) for text in candidates if isinstance(text, str))
    return next(filter(None, titles), None)


def _noted_prompt(tail: list[Json]) -> str:
    """Return the last prompt that the client noted, unless the records show it to be undone."""
    pointers = [at for at, record in enumerate(tail) if record.get("type") == _POINTER]
    at = next((at for at in reversed(pointers) if tail[at].get(_NOTE)), None)
    if at is None:
        return ""
    note, (live, dead) = as_text(tail[at][_NOTE]), _live_and_dead(tail)
    if begins_as(note, typed(live)):
        return note
    blocked = (as_text(record.get("content")) for record in tail if is_blocked_prompt(record))
    if begins_as(note, [*typed(dead), *blocked]):
        return ""
    # The prompt lies before these records. Only a rewind and a newer prompt can have undone it.
    is_outdated = any(typed(tail[at:])) or any(record.get("explicit") for record in tail[at:])
    return "" if is_outdated else note


def _any_prompt(path: Path, ends: Ends) -> str | None:
    """Return the first prompt. In a huge file it may be rewound unseen, so take the last there."""
    records, is_whole = ends.tail, ends.head is ends.tail
    if records and not is_whole:
        with suppress(OSError):
            records, is_whole = wider_tail(path)
    live = _live_and_dead(records if is_whole else ends.head + records, is_whole=is_whole)[0]
    prompts = sorted(typed(live if is_whole else live[::-1]), key=is_command)
    return _first([_noted_prompt(records), *prompts])


def _live_and_dead(records: list[Json], *, is_whole: bool = False) -> tuple[list[Json], list[Json]]:
    """Tell the branch that a resume goes on from, as far as it lies here, from the rest."""
    unreached = {r["uuid"]: r for r in records if as_text(r.get("uuid")) and Thread.MAIN.holds(r)}
    before = {later: earlier for earlier, later in pairwise(unreached)} if is_whole else {}
    uuid = ""
    for record in records:
        if record.get("type") == _POINTER and record.get("explicit"):
            # A leaf that lies before these records has rewound them all.
            named = as_text(record.get("leafUuid"))
            uuid = named if named in unreached or not (is_whole or named == ZERO_UUID) else uuid
        elif record.get("type") in ("user", "assistant") and Thread.MAIN.holds(record):
            uuid = as_text(record.get("uuid"))
    while node := unreached.pop(uuid, None):
        parent = as_text(node.get("parentUuid") or node.get("logicalParentUuid"))
        uuid = before.get(uuid, "") if parent and parent not in unreached else parent
    live = [record for record in records if as_text(record.get("uuid")) not in unreached]
    return live, list(unreached.values())
