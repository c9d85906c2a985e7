"""Where a source is gone: what our earlier summaries stored of it, and what is missing."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..claude.transcript import Record, Transcript
from ..claude.transcript.content import message_text
from ..claude.transcript.labels import our_text
from ..claude.transcript.parsing import Json, as_list
from ..findings import Finding, FindingKind
from ..text import paragraphs
from .history import History
from .messages import Summary
from .rounds import stored_metadata

HISTORY_MISSING = FindingKind(
    "history-missing",
    "warning",
    "Part of the earlier history is in no file that could be found.",
    "If you have the backup, put it beside the session and run this again.",
)
_BUILT_BY_CODE = re.compile(r"(?m)^## (?:The user's own words|Ledger)$")

CUT_OFF = (
    "The session's earliest messages cannot be reached: they, or the link to them, are missing"
)


class StoredSummary(NamedTuple):
    until: tuple[int, float]  # The round and line of the anchors that it stands for.
    metadata: Json  # Empty for a compaction inside the client, which can store only text.
    text: str


def stored_summaries(history: History) -> Iterator[StoredSummary]:
    """Each summary of ours that may stand for a missing source."""
    if not history.missing:
        return
    compressions = [r.number for r in history.rounds if r.operation == "compress"]
    for summary in history.messages_of(Summary):
        source, record = summary.source, summary.record
        body = source.transcript.body(record)
        # Each compression folds the summary before it, so this one is the last one's.
        round_ = max((n for n in compressions if n < source.round), default=0)
        if ours := our_text(body):
            yield StoredSummary((source.round, record.line), {}, ours.text)
        elif round_ >= history.missing[0].number:
            for stored in stored_metadata(body, record.line):
                if "words" in stored:
                    yield StoredSummary((round_, math.inf), stored, message_text(body))


def missing_history(history: History) -> str:
    """One sentence, or nothing."""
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
    """An earlier summary's text, less the parts that code builds anew."""
    body = transcript.body(summary)
    if ours := our_text(body):
        if (sections := ours.stated_sections) is not None:
            return sections
        own = _BUILT_BY_CODE.split(ours.text.partition("\n\n")[2], maxsplit=1)[0].strip()
        return own if ours.is_whole_summary else paragraphs(ours.before, own)
    text = message_text(body)
    for stored in stored_metadata(body, summary.line):
        match as_list(stored.get("sections")):
            case [int(start), int(end)]:
                return text[start:end]
    return text
