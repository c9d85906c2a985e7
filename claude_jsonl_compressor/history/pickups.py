"""The earlier sessions that the user brought into a history with /pickup."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..claude.transcript.labels import PICK_UP_VERSION, Earlier, PickUpNote, require_known
from ..claude.transcript.record import Flag, Record
from ..errors import CompressorError
from .history import History, open_file
from .layers import Source
from .sources import Places
from .words import Quote


class EarlierSessionGone(CompressorError):
    """A session that /pickup brought in has been deleted since."""

    code = "earlier-session-gone"


class PickUp(NamedTuple):
    position: int  # Of its note in the history.
    note: PickUpNote

    @property
    def pins(self) -> list[Quote]:
        return [Quote(anchor, text) for anchor, text in self.note.pins]


def pick_ups(history: History) -> list[PickUp]:
    """Return them oldest first. A note counts only right after the output of our own command."""
    notes = {
        record.uuid
        for source in history.sources
        if source.transcript.has(kind="local_command")
        for before, record in pairwise(source.records)
        if before.subtype == "local_command" and record.flags & Flag.META
        if source.content(before).is_pick_up_output
    }
    found = []
    for position, record in enumerate(history.records if notes else []):
        if record.uuid in notes and (note := history.at(position).content.pick_up_note):
            require_known(note.version, PICK_UP_VERSION, record.line)
            found.append(PickUp(position, note))
    return found


def newest_pick_ups(history: History) -> list[PickUp]:
    """Return each session's last, oldest first. A pin may have been taken back there since."""
    newest = {each.note.sessions[0].file: each for each in pick_ups(history)}
    return sorted(newest.values(), key=lambda each: each.position)


def earlier_sessions(history: History) -> list[Earlier]:
    """Return each session once, the last picked up first, with those that it had picked up."""
    found: dict[str, Earlier] = {}
    for pick_up in reversed(pick_ups(history)):
        for earlier in pick_up.note.sessions:
            if earlier.until > found.setdefault(earlier.file, earlier).until:
                found[earlier.file] = earlier
    return list(found.values())


def file_of(session: str, places: Places) -> Path | None:
    """Find a session by its id, or by its path where it is in no project's folder."""
    if Path(session).is_absolute():
        candidates = [Path(session)]
    else:
        folders = [places.session.parent, *sorted(places.projects_dir.glob("*"))]
        candidates = [folder / f"{session}.jsonl" for folder in folders]
    return next((path for path in candidates if path.is_file()), None)


@contextmanager
def open_earlier(earlier: Earlier, later: History) -> Iterator[History]:
    """Open its history as far as it was picked up. What was said there since stays there."""

    def picked_up(source: Source) -> list[Record]:
        records = list(source.records)
        while records and not "" < source.content(records[-1]).time <= earlier.until:
            records.pop()
        return records

    if path := file_of(earlier.file, later.layers.places):
        with open_file(later.layers.places.of(path), picked_up) as history:
            if history.records:
                yield history
                return
    fate = "rewound" if path else "deleted"
    raise EarlierSessionGone(
        f"The picked-up session {earlier.file} was {fate}, so its history cannot be recalled.",
        remedy="If you have a copy, put it back in the project's folder.",
    )
