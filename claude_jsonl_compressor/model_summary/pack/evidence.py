"""The summarized records as evidence: who spoke, whether it is mandatory, and how it ranks."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from ...claude.transcript import Flag, Record, Transcript
from ...claude.transcript.content import blocks, blocks_of_type, call_arguments, record_text
from ...claude.transcript.exchanges import Calls, subject_of
from ...claude.transcript.parsing import Json, as_list, as_object, as_text
from ...claude.transcript.record_types import (
    ACKNOWLEDGING_TOOLS,
    EDITING_TOOLS,
    PLANNING_TOOLS,
    REANNOUNCED_ATTACHMENTS,
    REPORTING_TOOLS,
)
from ...claude.transcript.speech import (
    APPROVED_PLAN,
    PERHAPS_FEEDBACK,
    UNKNOWN_AUTHOR,
    labelled_words,
    speaker_of,
)
from ...claude.transcript.tool_output import (
    is_about,
    is_launch_notice,
    references_in,
    without_reminder,
)
from ...history.rounds import stored_metadata
from ...options import Evidence
from ...text import handoff_lines, one_line, printable, shorten


class EvidenceKind(StrEnum):
    """Stored packs hold these labels, so none may change."""

    USER = "user"
    EARLIER_WORDS = "user, before the earlier summary"
    PLAN = "plan that the assistant wrote and the user approved"
    PERHAPS_USER = "tool error that may be the user's feedback"
    ASSISTANT = "assistant"
    THINKING = "assistant thinking"
    EARLIER_SUMMARY = "earlier summary (second-hand)"
    HANDOFF = "handoff"
    PART = "summary of one part (second-hand)"
    CALL = "tool call"
    RESULT = "tool result"
    ERROR = "tool error"
    REPORT = "report or plan"
    NOTE = "system note"


# Rank, and characters shown.
_OPTIONAL = {
    EvidenceKind.EARLIER_WORDS: (1000, 0),
    EvidenceKind.REPORT: (60, 24_000),
    EvidenceKind.ERROR: (50, 1000),
    EvidenceKind.CALL: (25, 500),
    EvidenceKind.RESULT: (15, 700),
    EvidenceKind.NOTE: (10, 400),
}
_KINDS_OF_WORDS = {
    "": EvidenceKind.USER,
    APPROVED_PLAN: EvidenceKind.PLAN,
    PERHAPS_FEEDBACK: EvidenceKind.PERHAPS_USER,
    UNKNOWN_AUTHOR: EvidenceKind.PERHAPS_USER,
}
_UNDER_DISCUSSION = (60, 8000)  # A page or an issue that the user pointed at.
_REFERRING = 2000  # Characters of a message. Past them it is a paste.
_CHANGE_RANK, _NEEDLE_RANK, _RECENCY_RANK = 20, 50, 12
_NEEDLE_CONTEXT = 150
_LONGEST_ARGUMENT = {"Write": 3000, "Edit": 700, "TodoWrite": 1500, "AskUserQuestion": 2000}


@dataclass(frozen=True, slots=True)
class Item:
    anchor: str
    kind: EvidenceKind
    text: str  # As the pack shows it.
    line: int = 0
    detail: str = ""
    time: str = ""
    rank: float = 0
    shortened: bool = False
    said: str = ""  # A person's own words in it.
    call_line: int = 0  # For a result.

    @property
    def required(self) -> bool:
        return self.kind not in _OPTIONAL

    @property
    def is_tool_evidence(self) -> bool:
        return not self.required and self.kind not in (
            EvidenceKind.NOTE,
            EvidenceKind.EARLIER_WORDS,
        )


def handoff_items(options: Evidence) -> list[Item]:
    return [
        Item(f"H{n}", EvidenceKind.HANDOFF, text)
        for n, text in handoff_lines(options.handoff_summary)
    ]


def record_items(
    transcript: Transcript, records: list[Record], options: Evidence, *, skipping: bool = True
) -> Iterator[Item]:
    needles = [(word, "") for word in options.importance_words]
    needles += [(needle, t.name) for t in options.topic_patterns for needle in t.needles]
    patterns = [(_finder(needle), topic) for needle, topic in needles if needle]
    calls = Calls(transcript, records)
    todo_lists = [record for record in records if record.tools == ("TodoWrite",)]
    superseded = {record.line for record in todo_lists[:-1] if not record.flags & Flag.TEXT}
    references: set[str] = set()
    for position, record in enumerate(records):
        if not record.tokens or (skipping and record.subtype in REANNOUNCED_ATTACHMENTS):
            continue
        body = transcript.body(record)
        caller = calls.callers.get(record.results[0]) if record.results else None
        tool, call_line = (calls.tool_in(record), caller.line) if caller else ("", 0)
        kind, text = _classify(transcript, record, body, tool)
        if kind is EvidenceKind.USER:
            references |= references_in(text[:_REFERRING])
        says_little = kind in _OPTIONAL and (
            record.line in superseded
            or (kind is EvidenceKind.RESULT and tool in ACKNOWLEDGING_TOOLS)
            or (tool in REPORTING_TOOLS and is_launch_notice(text))
        )
        if not text.strip() or (skipping and says_little):
            continue
        detail = one_line(tool or ", ".join(record.tools) or record.subtype, 60)
        time = re.sub(r"[^\d:\- ]", " ", as_text(body.get("timestamp"))[:16])
        rank, shown = 0.0, text
        if kind in _OPTIONAL:
            rank, limit = _OPTIONAL[kind]
            if kind is EvidenceKind.RESULT and references:
                if is_about(subject_of(calls.input(record.results[0])), references):
                    rank, limit = _UNDER_DISCUSSION
            rank += _RECENCY_RANK * position / len(records)
            rank += _CHANGE_RANK * (_changes_something(record, text))
            shown = _shortened_calls(body) if kind is EvidenceKind.CALL else shorten(text, limit)
            for pattern, topic in patterns:
                if hit := pattern.search(text):
                    rank += _NEEDLE_RANK
                    shown += "" if pattern.search(shown) else _around(text, hit)
                    detail += f" · topic: {one_line(topic, 40)}" * (topic not in detail)
        said = text if kind is EvidenceKind.USER else carried_words(body)
        head = (f"L{record.line}", kind, printable(shown), record.line)
        yield Item(*head, detail, time, rank, shown != text, said, call_line)


def _finder(needle: str) -> re.Pattern[str]:
    """In any case, and with accents composed or not."""
    forms = (unicodedata.normalize(form, needle) for form in ("NFC", "NFD"))
    return re.compile("|".join(map(re.escape, forms)), re.IGNORECASE)


def _classify(
    transcript: Transcript, record: Record, body: Json, tool: str
) -> tuple[EvidenceKind, str]:
    speaker = speaker_of(record)
    if record.flags & (Flag.PERSON | Flag.ERROR):
        if found := labelled_words(body, transcript.questions, tool):
            return _KINDS_OF_WORDS[found[0]], found[1]
    text = record_text(body)
    if speaker == "summary":
        return EvidenceKind.EARLIER_SUMMARY, text
    if record.type == "assistant" and not record.flags & Flag.SYNTHETIC:
        if speaker == "assistant":
            return EvidenceKind.ASSISTANT, text
        if record.flags & Flag.THINKING and (not record.calls or _has_thoughts(body)):
            return EvidenceKind.THINKING, text
        return (
            EvidenceKind.CALL if PLANNING_TOOLS.isdisjoint(record.tools) else EvidenceKind.REPORT
        ), text
    if record.flags & Flag.ERROR:
        return EvidenceKind.ERROR, text
    if tool in REPORTING_TOOLS or text.lstrip().startswith("<task-notification>"):
        return EvidenceKind.REPORT, text
    if record.results:
        return EvidenceKind.RESULT, without_reminder(text).rstrip() or "(no output)"
    return EvidenceKind.NOTE, text


def _shortened_calls(body: Json) -> str:
    """Each argument by itself, so that a cut never hides where one ends and the next begins."""
    lines = []
    for call in blocks_of_type(body, "tool_use"):
        name = as_text(call.get("name"))
        limit = _LONGEST_ARGUMENT.get(name, _OPTIONAL[EvidenceKind.CALL][1])
        lines += [name, *(shorten(argument, limit) for argument in call_arguments(call))]
    return "\n".join(lines) or shorten(record_text(body), _OPTIONAL[EvidenceKind.CALL][1])


def _has_thoughts(body: Json) -> bool:
    return any(as_text(block.get("thinking")).strip() for block in blocks(body))


def _changes_something(record: Record, text: str) -> bool:
    return bool(record.calls) and (record.tools[0] in EDITING_TOOLS or "git commit" in text)


def _around(text: str, hit: re.Match[str]) -> str:
    start = max(0, hit.start() - _NEEDLE_CONTEXT)
    return f"\n[from the cut part] {text[start : hit.end() + _NEEDLE_CONTEXT]}"


def carried_words(body: Json) -> str:
    """An earlier summary of ours holds the user's words first-hand: code put them there."""
    words = (as_object(w) for stored in stored_metadata(body) for w in as_list(stored.get("words")))
    own = (w for w in words if not w.get("label"))
    return "\n".join(f"{as_text(w.get('head'))}\n{as_text(w.get('tail'))}" for w in own)


def earlier_words_item(anchor: str, text: str) -> Item:
    """Its anchor names its round, since it may be in an earlier source."""
    kind = EvidenceKind.EARLIER_WORDS
    return Item(anchor, kind, printable(text), rank=_OPTIONAL[kind][0], said=text)
