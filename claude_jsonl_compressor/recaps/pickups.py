"""What a recap tells of the sessions that were picked up. It is masked, as it has left its own."""

import re
from collections.abc import Callable

from ..claude.store.environment import Environment
from ..claude.transcript.tokens import utf8_size
from ..errors import CompressorError
from ..history import History
from ..history.pickups import PickUp, newest_pick_ups, open_earlier
from ..history.words import STORY_HEADING
from ..masking import Masker
from ..text import one_line, paragraphs
from .excerpts import lines_of, output_within
from .secrets import learn_secrets

_HEADING = "## Picked up from session {name}\n\nThis came before the session's own story."
_OWN_ANCHOR = re.compile(r"(?<![\w/])R\d+:[LH]\d+")
_FIRST_SHARE, _LEAST_SHARE = 0.5, 0.08  # Of the room for story and working set.
_HALVED_AT = 200  # Records since the pick-up.
_LEAST_ROOM = 1200  # Bytes. With less, the session is only named.
_MOST_TOLD = 5
ROOM_BEFORE_NAMES = 0.9  # The rest is for the name before each anchor.

# Gives a story, and the texts beside it that may name its secrets.
Storyteller = Callable[[History, int], tuple[str, list[str]]]


def with_name(text: str, name: str) -> str:
    """Put a session's name before each of its own anchors. Quoted data stays as it is."""
    lines = text.split("\n")
    return "\n".join(
        line if line.lstrip().startswith(">") else _OWN_ANCHOR.sub(rf"{name}/\g<0>", line)
        for line in lines
    )


def picked_up_stories(history: History, room: int, tell: Storyteller) -> str:
    """Tell each picked-up session in a share of the room that falls as this one grows."""
    told = newest_pick_ups(history)[-_MOST_TOLD:]
    stories = []
    for pick_up in told:
        since = len(history.records) - pick_up.position
        share = max(_FIRST_SHARE * _HALVED_AT / (_HALVED_AT + since), _LEAST_SHARE)
        stories.append(_story(history, pick_up, int(room * share) // len(told), tell))
    text = paragraphs(*stories)
    return text if utf8_size(text) <= room else ""


def _story(history: History, pick_up: PickUp, room: int, tell: Storyteller) -> str:
    earlier = pick_up.note.sessions[0]
    heading = _HEADING.format(name=earlier.name)
    if room < _LEAST_ROOM:
        return f"{heading} Recall reaches it."
    room = int((room - len(heading)) * ROOM_BEFORE_NAMES)
    try:
        with open_earlier(earlier, history) as own:
            (story, sources), masker = tell(own, room), Masker(Environment.current().cache_dir)
            # What was masked at the pick-up is masked again, though less is told now.
            learn_secrets(masker, own, f"{story} {pick_up.note.text}", sources)
        story = with_name(masker.mask(story), earlier.name)
    except (CompressorError, OSError) as error:
        why = error.cause if isinstance(error, CompressorError) else f"{error}."
        heading += f" {one_line(why, 300)} This is from the recap that was picked up."
        stored = pick_up.note.text.partition(f"\n{STORY_HEADING}\n")[2]
        story = "\n".join(output_within(lines_of(stored), max(room - 400, 0), is_log=False))
    # Indented, so that none of it can pass for this session's own lines.
    lines = story.removeprefix(STORY_HEADING).strip().split("\n")
    return paragraphs(heading, "\n".join(f"  {line}" if line else "" for line in lines))
