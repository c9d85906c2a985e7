"""The summarized records as evidence: who spoke, whether it is mandatory, and how it ranks."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from ...claude.transcript.decoded import RecordContent
from ...claude.transcript.record import Flag, Record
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
)
from ...claude.transcript.tool_output import (
    is_about,
    is_launch_notice,
    references_in,
    without_reminder,
)
from ...history import History, Message
from ...history.stored import stored_words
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
_CHANGE_RANK = 20  # Added for a call that edits or commits.
_NEEDLE_RANK = 50  # Added for each of the user's importance words that a record has.
_RECENCY_RANK = 12  # Added for the newest record, and less for each older one.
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


def record_items(part: History, options: Evidence, *, skipping: bool = True) -> Iterator[Item]:
    """Yield an item for each record. With `skipping`, those that say too little are left out."""
    needles = [(word, "") for word in options.importance_words]
    needles += [(needle, t.name) for t in options.topic_patterns for needle in t.needles]
    patterns = [(_finder(needle), topic) for needle, topic in needles if needle]
    todo_lists = [record for record in part.records if record.tools == ("TodoWrite",)]
    superseded = {record.line for record in todo_lists[:-1] if not record.flags & Flag.TEXT}
    references: set[str] = set()
    for message in part.by_record():
        record, call = message.record, message.call
        if not record.tokens or (skipping and record.subtype in REANNOUNCED_ATTACHMENTS):
            continue
        tool = call.tool if call else ""
        kind, text = _classify(message, tool)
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
        rank, shown = 0.0, text
        if kind in _OPTIONAL:
            rank, limit = _OPTIONAL[kind]
            if kind is EvidenceKind.RESULT and call and references:
                if is_about(call.subject, references):
                    rank, limit = _UNDER_DISCUSSION
            rank += _RECENCY_RANK * message.position / len(part.records)
            if _changes_something(record, text):
                rank += _CHANGE_RANK
            shown = _shortened_calls(message) if kind is EvidenceKind.CALL else shorten(text, limit)
            for pattern, topic in patterns:
                if hit := pattern.search(text):
                    rank += _NEEDLE_RANK
                    if not pattern.search(shown):
                        shown += _around(text, hit)
                    if topic not in detail:
                        detail += f" · topic: {one_line(topic, 40)}"
        yield Item(
            anchor=f"L{record.line}",
            kind=kind,
            text=printable(shown),
            line=record.line,
            detail=detail,
            time=re.sub(r"[^\d:\- ]", " ", message.time[:16]),
            rank=rank,
            shortened=shown != text,
            said=text if kind is EvidenceKind.USER else carried_words(message.content),
            call_line=call.record.line if call else 0,
        )


def _finder(needle: str) -> re.Pattern[str]:
    """Return a pattern for the needle in any case, and with accents composed or not."""
    forms = (unicodedata.normalize(form, needle) for form in ("NFC", "NFD"))
    return re.compile("|".join(map(re.escape, forms)), re.IGNORECASE)


def _classify(message: Message, tool: str) -> tuple[EvidenceKind, str]:
    record, speaker = message.record, message.speaker
    if record.flags & (Flag.PERSON | Flag.ERROR) and message.speech.words:
        return _KINDS_OF_WORDS[message.speech.label], message.speech.words
    text = message.content.full_text
    if speaker == "summary":
        return EvidenceKind.EARLIER_SUMMARY, text
    if record.type == "assistant" and not record.flags & Flag.SYNTHETIC:
        if speaker == "assistant":
            return EvidenceKind.ASSISTANT, text
        if record.flags & Flag.THINKING and (not record.calls or message.content.thinking.strip()):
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


def _shortened_calls(message: Message) -> str:
    """Shorten each argument by itself, so that no cut hides where one ends and the next begins."""
    _, usual = _OPTIONAL[EvidenceKind.CALL]
    lines = []
    for tool, arguments in message.content.call_arguments:
        limit = _LONGEST_ARGUMENT.get(tool, usual)
        lines += [tool, *(shorten(argument, limit) for argument in arguments)]
    return "\n".join(lines) or shorten(message.content.full_text, usual)


def _changes_something(record: Record, text: str) -> bool:
    return bool(record.calls) and (record.tools[0] in EDITING_TOOLS or "git commit" in text)


def _around(text: str, hit: re.Match[str]) -> str:
    start = max(0, hit.start() - _NEEDLE_CONTEXT)
    return f"\n[from the cut part] {text[start : hit.end() + _NEEDLE_CONTEXT]}"


def carried_words(content: RecordContent) -> str:
    """An earlier summary of ours holds the user's words first-hand: code put them there."""
    own = (quote for quote in stored_words(content) if not quote.label)
    return "\n".join(f"{quote.head}\n{quote.tail}" for quote in own)


def earlier_words_item(anchor: str, text: str) -> Item:
    """Return an item whose anchor names its round, since it may be in an earlier source."""
    kind = EvidenceKind.EARLIER_WORDS
    return Item(anchor, kind, printable(text), rank=_OPTIONAL[kind][0], said=text)
