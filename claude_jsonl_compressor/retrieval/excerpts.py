"""What recall and search show of one record. It needs no history, so a search starts quickly."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..claude.transcript.anchors import STUB
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.speech import Kind, Speaker
from ..text import counted
from .passages import Span, excerpt, focus, window

FILE_LABELS = {
    "edited_text_file": "a file that the user or a program changed",
    "file": "an attached file",
}


def searchable_text(content: RecordContent) -> str:
    text = content.full_text
    return STUB.sub("", text) if "[trimmed: " in text else text


def label_of(content: RecordContent) -> str | None:
    """Say what a record is, where its speaker does not: an attached file, or an approved plan."""
    speech = content.speech()
    if speech.kind is Kind.BRIEF:
        return "the parent agent's words, not the user's"
    return FILE_LABELS.get(content.attachment_type) or (speech.words and speech.label) or None


@dataclass(frozen=True, slots=True)
class Excerpt:
    anchor: str
    speaker: Speaker
    tool: str | None
    timestamp: str
    characters: int
    """Of the whole record."""
    text: str
    """For a query, the parts that match. For an anchor, one page of the record, unchanged."""
    error: bool = False
    """The record is a tool's result, and says that the call failed or was refused."""
    label: str | None = None
    """What the record is, where its speaker does not say: an approved plan, or a file."""
    transcript: str | None = None
    """Whose transcript holds it, if not the session's: a subagent's or a picked-up session's."""


@dataclass(frozen=True, slots=True)
class Hit(Excerpt):
    rank: int = 1
    """The place among all matches, whether removed or still in the session."""
    paired: tuple[Excerpt, ...] = ()
    """A call's result, a result's call, or for a reply that matches, what came of it."""
    subagent: str | None = None
    """For a subagent's brief or report, the name that leads the anchors of its own steps."""


def matching_text(text: str, passages: list[Span], needles: Mapping[str, float], size: int) -> str:
    each = size if len(passages) == 1 else size * 3 // 5
    middles = [focus(text, span, needles, each) if needles else span.start for span in passages]
    return excerpt(text, [window(text, middle, each) for middle in middles])


def excerpt_lines(shown: Excerpt, note: str = "") -> list[str]:
    """The text is indented, so that none of it can pass for a heading."""
    size = counted(shown.characters, "character") if "…" in shown.text else ""
    return [
        heading_of(shown, shown.timestamp[:16].replace("T", " "), size, note, steps_of(shown)),
        *indented_text(shown),
    ]


def heading_of(shown: Excerpt, time: str, *notes: str) -> str:
    where = f"[{shown.transcript}]" if shown.transcript else ""
    return "  ".join(filter(None, (shown.anchor, who_of(shown), time, *notes, where)))


def steps_of(shown: Excerpt) -> str:
    return f"[its steps: {shown.subagent}/]" if isinstance(shown, Hit) and shown.subagent else ""


def who_of(shown: Excerpt) -> str:
    detail = ", ".join(filter(None, (shown.tool, "failed" if shown.error else "", shown.label)))
    return f"{shown.speaker} ({detail})" if detail else shown.speaker


def indented_text(shown: Excerpt) -> list[str]:
    text = shown.text.removeprefix(f"{shown.tool}\n")  # The heading has it.
    return [f"  {line}" for line in text.split("\n") if line]
