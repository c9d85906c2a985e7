"""After the client's own compaction: the user's words from before it, verbatim and bounded."""

import time
from dataclasses import replace
from pathlib import Path

from ..claude.store import Environment
from ..claude.topology import Conversation, load
from ..claude.transcript import FOR_READING, Flag, Record, Transcript, open_transcript
from ..claude.transcript.content import record_text
from ..history.sources import Places
from ..history.timeline import open_timeline
from ..options import Selection
from ..recaps.spoken import PinsTooLarge, Spoken
from ..recaps.words import REMINDER, is_reminder
from ..text import paragraphs

# Past 10,000 UTF-16 units, the client swaps a hook's output for a preview.
_ROOM = 9000
_SECONDS_FOR_SOURCES = 3
_PINS_LEFT_OUT = (
    "The user's pinned messages are too long to repeat here, and none was cut. Tell the user so. "
    "Before going on, read each with `cjc recall --anchor ANCHOR`: {anchors}."
)


def words_during_compaction(session: Path, prompt_id: str | None) -> str:
    """The boundary is not on disk yet, and nor is a rewind made just before a /compact.

    So the file can be trusted only in the middle of a turn. Otherwise the words must wait.
    """
    with open_transcript(session, shortcut=FOR_READING) as transcript:
        conversation = _running(transcript)
        newest = [record for record in conversation.records if record.type == "user"][-3:]
        if prompt_id and all(transcript.body(r).get("promptId") != prompt_id for r in newest):
            return ""
        return _reminder(session, conversation, [])


def words_at_prompt(session: Path) -> str:
    """Those that had to wait; empty if the last compaction has had its reminder."""
    with open_transcript(session, shortcut=FOR_READING) as transcript:
        conversation = _running(transcript)
        root, *rest = conversation.records
        ours = any(r.flags & Flag.SUMMARY and r.flags & Flag.BUILT for r in rest)
        if ours or not root.flags & Flag.BOUNDARY:
            return ""
        hooks = (r for r in rest if r.subtype == "hook_additional_context" and r.line > root.line)
        if any(is_reminder(record_text(transcript.body(record))) for record in hooks):
            return ""
        return _reminder(session, conversation, [r for r in rest if r.line > root.line])


def _running(transcript: Transcript) -> Conversation:
    """A running client's branch is the one that it last wrote to, whatever the pointer says."""
    conversation = load(transcript)
    if conversation.errors and conversation.graph.newest:
        return load(transcript, Selection(resume_leaf=conversation.graph.newest.uuid))
    return conversation


def _reminder(session: Path, conversation: Conversation, since: list[Record]) -> str:
    """`since` are the records that came after the compaction."""
    deadline = time.monotonic() + _SECONDS_FOR_SOURCES
    places = Places(session, Environment.current().projects_dir, deadline=deadline)
    with open_timeline(conversation, places) as timeline:
        spoken = Spoken.of(timeline.without(r for r in since if not r.copy_of))
    try:
        words = str(spoken.fitted(_ROOM, _utf16_units))
    except PinsTooLarge:
        notice = _PINS_LEFT_OUT.format(anchors=", ".join(pin.anchor for pin in spoken.pins))
        others = replace(spoken, pins=[], lost=spoken.lost + len(spoken.pins))
        words = paragraphs(notice, str(others.fitted(_ROOM - len(notice), _utf16_units)))
    return words and paragraphs(REMINDER, words)


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
