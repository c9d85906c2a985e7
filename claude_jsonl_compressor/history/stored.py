"""Where a source is gone: what our earlier summaries stored of it, and what is missing."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Record
from ..findings import Finding, FindingKind
from ..text import paragraphs
from .history import History
from .messages import Summary
from .rounds import stored_metadata
from .words import (
    STORY_HEADING,
    WORKING_SET_HEADING,
    Quote,
    Words,
    is_laid_out_as_recap,
    without_users_words,
)

HISTORY_MISSING = FindingKind(
    "history-missing",
    "warning",
    "Part of the earlier history is in no file that could be found.",
    "If you have the backup, put it beside the session and run this again.",
)
_STORY = re.compile(
    rf"(?ms)^(?:## Earlier summary|{STORY_HEADING}$).*?(?=^{WORKING_SET_HEADING}$|\Z)"
)
_BUILT_BY_CODE = re.compile(r"(?m)^## (?:The user's own words|Ledger)$")

CUT_OFF = (
    "The session's earliest messages cannot be reached: they, or the link to them, are missing"
)


class StoredSummary(NamedTuple):
    until: tuple[int, float]  # The round and line of the anchors that it stands for.
    text: str
    words: Words
    # The text and anchor of each entry, by list. A compaction inside the client stores only text.
    ledger: dict[str, list[tuple[str, str]]] | None = None


def stored_summaries(history: History) -> Iterator[StoredSummary]:
    """Yield each summary of ours that may stand for a missing source."""
    if not history.missing:
        return
    compressions = [r.number for r in history.rounds if r.operation == "compress"]
    for summary in history.messages_of(Summary):
        # Each compression folds the summary before it, so this one is the last one's.
        round_ = max((n for n in compressions if n < summary.round), default=0)
        if ours := summary.content.our_text:
            until = summary.round, summary.record.line
            yield StoredSummary(until, ours.text, Words.from_text(ours.text))
        elif round_ >= history.missing[0].number:
            for stored in stored_metadata(summary.content, summary.record.line):
                if "words" in stored:
                    words, ledger = Words.from_json(stored), _ledger_in(stored)
                    yield StoredSummary((round_, math.inf), summary.text, words, ledger)


def stored_words(content: RecordContent) -> list[Quote]:
    """Return the user's words that a compression stored beside its summary."""
    stored = map(Words.from_json, stored_metadata(content))
    return [quote for words in stored for quote in words.messages]


def _ledger_in(stored: Json) -> dict[str, list[tuple[str, str]]]:
    """Each stored entry is a key that only earlier releases read, its text and its anchor."""
    return {
        name: [(as_text(r[1]), as_text(r[2])) for r in map(as_list, as_list(rows)) if len(r) == 3]
        for name, rows in as_object(stored.get("ledger")).items()
    }


def missing_history(history: History) -> str:
    """Say in one sentence what is missing from the history, if anything is."""
    if gone := [f"R{r.number}" for r in history.missing if r.operation != "repair"]:
        names = ", ".join(gone) if len(gone) < 6 else f"{len(gone)} rounds up to {gone[-1]}"
        return (
            f"The backup of {names} is gone: what only it held is missing, but for what a "
            "summary stored, and recall cannot read it"
        )
    if history.begins_at_compaction:
        return "The messages from before the first compaction are missing from this session's files"
    return CUT_OFF if history.cut_off else ""


def missing_history_findings(history: History) -> list[Finding]:
    missing = missing_history(history)
    return [HISTORY_MISSING.at(None, f"{missing}.")] if missing else []


def sections_of(transcript: Transcript, summary: Record) -> str:
    """Return an earlier summary's text, less the parts that code builds anew."""
    content = RecordContent.of(transcript, summary)
    if ours := content.our_text:
        if (sections := ours.stated_sections) is not None:
            return sections
        own = _BUILT_BY_CODE.split(ours.text.partition("\n\n")[2], maxsplit=1)[0].strip()
        if is_laid_out_as_recap(ours.text):
            story = _STORY.search(without_users_words(ours.text))
            own = story[0].strip() if story else ""
        return own if ours.is_whole_summary else paragraphs(ours.before, own)
    text = content.text
    for stored in stored_metadata(content, summary.line):
        match as_list(stored.get("sections")):
            case [int(start), int(end)]:
                return text[start:end]
    return text
