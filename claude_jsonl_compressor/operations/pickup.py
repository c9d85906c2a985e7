"""`/pickup`: bring an earlier session's recap and pins into the running one. Nothing is written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..claude.store.environment import Environment, real
from ..claude.store.errors import SessionNotFound
from ..claude.store.head_and_tail import read_ends
from ..claude.store.listing import find_session, last_worked_in
from ..claude.store.projects import session_paths
from ..claude.store.subagents import thread_of
from ..claude.transcript.labels import Earlier, PickUpNote
from ..claude.transcript.record import Flag, Thread
from ..claude.transcript.tokens import utf8_size
from ..errors import UsageError
from ..history import History, Places, open_file
from ..history.pickups import earlier_sessions, file_of
from ..history.stored import missing_history
from ..history.titles import title_of
from ..history.words import Quote
from ..masking import Masker
from ..recaps.budget import Budget
from ..recaps.pickups import ROOM_BEFORE_NAMES, with_name
from ..recaps.recap import RecapOptions, write_recap
from ..recaps.secrets import learn_secrets
from ..recaps.spoken import Spoken
from ..text import counted, paragraphs
from .running import RunningSession, open_running

_INTRODUCTION = (
    "# Picked up from session {name}\n\n"
    "The user brought in this recap of an earlier session, which code wrote. It tells how things "
    "stood on {date}: wait for the user's next request, and read a file again before you edit it. "
    "The jsonl-compressor `recall` tool now searches that session too, and reads its anchors, such "
    "as {name}/R{round}:L42. Without that tool, read its transcript: {path}"
)
_PINNED = "Pinned by the user; these hold here too, until unpinned:"
_NAME_LENGTH, _TITLE_LENGTH = 8, 60
_LEAST_RECAP = 4000  # Bytes, however many pins there are.


# The sessions that /clear has just ended, the last one first, with the newest messages that the
# client then held. A rewind just before /clear never reaches the file.
Cleared = Mapping[str, Sequence[str]]


class PickedUp(NamedTuple):
    text: str  # For the user.
    note: str = ""  # For the model. Without one, nothing changes.


def pick_up(
    session: Path, named: str, cleared: Cleared, budget: Budget, env: Environment
) -> PickedUp:
    places = Places(session, env.projects_dir)
    if named and named not in ("latest", "previous"):
        paths: Iterator[Path] = iter([_named(named, session, env)])
    else:
        paths, named = _previous(places, cleared, env), ""
    for path in paths:
        held = cleared.get(path.stem)
        opened = open_running(RunningSession(path), held) if held else open_file(places.of(path))
        with opened as history:
            if any(history.flagged(Flag.PERSON | Flag.SUMMARY)):
                return _picked_up(history, places, budget, env)
    if named:
        return PickedUp("That session is empty, so there is nothing to pick up.")
    return PickedUp("This project has no earlier session, so there is nothing to pick up.")


def _named(name: str, session: Path, env: Environment) -> Path:
    try:
        path = find_session(name, env, scan_titles=True)
    except SessionNotFound as error:
        raise SessionNotFound(error.cause, remedy="It may have been deleted.") from error
    if real(path) == real(session):
        raise UsageError("That is this session. /pickup alone takes the one before it.")
    if thread_of(path) is Thread.SUBAGENT:
        raise UsageError("That is a subagent's transcript. Pick up the session that started it.")
    return path


def _previous(places: Places, cleared: Cleared, env: Environment) -> Iterator[Path]:
    own = places.session
    # One in which nothing happened may have no file.
    for id_ in (id_ for id_, held in cleared.items() if held):
        if not (path := file_of(id_, places)):
            raise SessionNotFound(
                f"The session that was cleared, {id_}, has been deleted.",
                remedy="To pick up another, name it: /pickup SESSION.",
            )
        yield path
    others = [
        path
        for path in session_paths(env, own.parent.name)
        if path.stem not in (own.stem, *cleared)
    ]
    for path in last_worked_in(others, len(others)):
        if not read_ends(path).is_empty():
            yield path


def _picked_up(history: History, places: Places, budget: Budget, env: Environment) -> PickedUp:
    path, masker = history.session.path, Masker(env.cache_dir)
    earlier = _as_earlier(history, places)
    name, date = earlier.name, earlier.until[:10]
    opening = _INTRODUCTION.format(name=name, date=date, round=history.present, path=path)
    pins = Spoken.of(history).pins
    room = budget.size - utf8_size(opening) - sum(utf8_size(str(pin)) for pin in pins)
    room = int(max(room, _LEAST_RECAP) * ROOM_BEFORE_NAMES)
    recap = write_recap(history, [], replace(budget, size=room), RecapOptions(has_pins=False))
    learn_secrets(masker, history, recap.text, [*recap.sources, *(pin.head for pin in pins)])
    pins = [Quote(with_name(pin.anchor, name), masker.mask(pin.head)) for pin in pins]
    pinned = paragraphs(_PINNED, *(f"User {pin}" for pin in pins)) if pins else ""
    told = with_name(masker.mask(recap.text), name)
    before = [each for each in earlier_sessions(history) if each.file != earlier.file]
    gone = [
        f"Session {e.file}, picked up before, was deleted."
        for e in before
        if not file_of(e.file, places)
    ]
    text = paragraphs(opening, *gone, pinned, told)
    note = PickUpNote(text, [earlier, *before], [(pin.anchor, pin.head) for pin in pins])

    title = masker.line(title_of(path, history.conversation), _TITLE_LENGTH)
    tokens = round(int(history.conversation.transcript.estimator.dense(text)), -2)
    lines = [
        f"Picked up session {name} ({', '.join(filter(None, [title, date]))}): a recap of about "
        f"{tokens:,} tokens, and {counted(len(pins), 'pin')}. Recall now reaches it"
        + (
            f", and {counted(len(before) - len(gone), 'session')} before it."
            if len(before) > len(gone)
            else "."
        ),
        *gone,
    ]
    if missing := missing_history(history):
        lines.append(f"{missing}.")
    if masker.count:
        lines.append(f"{counted(masker.count, 'secret')} masked in the recap; recall is exact.")
    return PickedUp(" ".join(lines), note.labelled())


def _as_earlier(history: History, places: Places) -> Earlier:
    path = history.session.path
    file = path.stem if file_of(path.stem, places) == path else str(path)
    name = "".join(c if c.isalnum() else "-" for c in path.stem)
    alike = [other for other in path.parent.glob(f"{name[:_NAME_LENGTH]}*.jsonl") if other != path]
    times = (message.time for message in history.messages(newest_first=True))
    until = next(filter(None, times), "")
    return Earlier(name if alike else name[:_NAME_LENGTH], file, until)
