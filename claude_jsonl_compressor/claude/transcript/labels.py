"""The labels by which text from our plugin is recognized in a session. This is a stored format.

The client stores a plugin's text and nothing else of ours, so the label is part of the text.

In format 2 it is the last line of the client's summary record, or of a result of our recall tool:

    <!-- cjc v2 KIND LENGTH ROUND SESSION BYTES SHA LEAF LAST -->

LENGTH counts our characters before the label. The rest says which file the anchors refer to, for
a branch or fork of the session, where the lines have other numbers.

What /pickup adds is a hidden message right after the command's output. Its last line is:

    <!-- cjc pickup v1 {"sessions":[[NAME,FILE,UNTIL]],"pins":[[ANCHOR,START,END]]} -->

The first session is the one picked up, and the others are those that it had picked up. START and
END say where in the message a pin's text lies.

In format 1 the plugin built rows of its own, and each begins with its label:

    <!-- claude-jsonl-compressor v1 recap {"sections": [310, 9000]} -->
"""

import json
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...patterns import lazy_pattern
from .content import message_text, record_text
from .errors import NewerFormat
from .parsing import Json, as_list, as_object

FORMAT_VERSION = 2
PICK_UP_VERSION = 1
RECALL_TOOL = "mcp__jsonl-compressor__recall"

# `recap` and `summary` stand in place of the client's summary; `joined` and `words` follow it.
Kind = Literal["recap", "summary", "joined", "words", "recall"]

_LABEL = lazy_pattern(r"<!-- cjc v(\d{1,6}) ([^\n]*) -->")
_FIELDS = lazy_pattern(r"([a-z]+) (\d{1,9}) R(\d{1,6}) (\S+) (\d{1,12}) ([0-9a-f]{12}) (\S+) (\S+)")
_ROW_LABEL = lazy_pattern(r"<!-- claude-jsonl-compressor v(\d{1,6}) ([a-z-]+) (\{.*\}) -->\n")
_PICK_UP_LABEL = lazy_pattern(r"<!-- cjc pickup v(\d{1,6}) (.*) -->")
_CLIENTS_OPENING = lazy_pattern(
    r"\AThis session is being continued[^\n]*\n(?:.*?^Summary:$)?", re.MULTILINE | re.DOTALL
)
_CLIENTS_CLOSING = lazy_pattern(
    r"(?:^|(?<=\.))(?:If you need specific details from before"
    r"|(?:Please c|C)ontinue the conversation from where)",
    re.MULTILINE,
)
_NEXT_STEPS = lazy_pattern(
    r"(?ims)^(?:\d\. |#+ )[\d.* ]*(?:Pending Tasks|(?:Optional )?Next Steps?)\b"
    r".*?(?=^(?:\d\. |#+ )|\Z)"
)
_SHA_DIGITS, _UUID_DIGITS = 12, 8


class Origin(NamedTuple):
    """The session file as it was when a text was written. Hash and uuids may be abbreviated."""

    round: int
    session: str
    size: int
    sha256: str
    leaf: str
    last_summarized: str = ""


@dataclass(frozen=True, slots=True)
class Labelled:
    """A text of ours, read back."""

    version: int
    kind: str
    text: str  # Without the label.
    before: str = ""  # What the client wrote above it.
    origin: Origin | None = None
    facts: Json = field(default_factory=dict)  # What a label of format 1 states.

    @property
    def is_whole_summary(self) -> bool:
        return self.kind in ("recap", "summary")

    @property
    def continues(self) -> bool:
        """Whether it is the second row of a recap of format 1."""
        return self.facts.get("continues") is True

    @property
    def stated_sections(self) -> str | None:
        """Format 1 states where the parts lie that code does not build anew."""
        match as_list(self.facts.get("sections")):
            case [int(start), int(end)]:
                return self.text[start:end]
        return None


class Earlier(NamedTuple):
    """A session that was picked up."""

    name: str  # It stands before the session's anchors.
    file: str  # Its id, or its path where it is in no project's folder.
    until: str  # The time of its last record back then.


class PickUpNote(NamedTuple):
    """What /pickup told the model."""

    text: str
    sessions: list[Earlier]
    pins: list[tuple[str, str]]  # The anchor and text of each, which `text` holds too.
    version: int = PICK_UP_VERSION

    def labelled(self) -> str:
        starts = [(anchor, self.text.index(pin), len(pin)) for anchor, pin in self.pins]
        pins = [(anchor, start, start + length) for anchor, start, length in starts]
        facts = json.dumps({"sessions": self.sessions, "pins": pins}, separators=(",", ":"))
        return f"{self.text}\n\n<!-- cjc pickup v{self.version} {facts} -->"


def is_pick_up_output(body: Json) -> bool:
    """Return whether the client stored this record as the output of our own /pickup."""
    run = as_object(body.get("commandRun"))
    return (run.get("plugin"), run.get("command")) == ("jsonl-compressor", "pickup")


def pick_up_note(whole: str) -> PickUpNote | None:
    """Read a note. Any text can end in such a label, so the caller must check where it stands."""
    text, _, last = whole.rstrip().rpartition("\n")
    if not (label := _PICK_UP_LABEL.fullmatch(last)):
        return None
    if int(label[1]) > PICK_UP_VERSION:
        return PickUpNote(text, [], [], int(label[1]))
    try:
        facts = json.loads(label[2])
        sessions = [Earlier(*map(str, each)) for each in facts["sessions"]]
        pins = [(str(anchor), text[start:end]) for anchor, start, end in facts["pins"]]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return PickUpNote(text.rstrip(), sessions, pins) if sessions else None


def with_label(text: str, kind: Kind, origin: Origin) -> str:
    uuids = [uuid[-_UUID_DIGITS:] or "-" for uuid in (origin.leaf, origin.last_summarized)]
    source = f"R{origin.round} {origin.session} {origin.size} {origin.sha256[:_SHA_DIGITS]}"
    return f"{text}\n\n<!-- cjc v{FORMAT_VERSION} {kind} {len(text)} {source} {' '.join(uuids)} -->"


def our_text(body: Json) -> Labelled | None:
    """Read our text from a summary or a row that a plugin built. A pasted label does nothing."""
    if body.get("type") != "user":
        return None
    if body.get("isCompactSummary"):
        return _labelled_at_the_end(message_text(body))
    return _labelled_row(message_text(body)) if body.get("rowSource") == "hook" else None


def recall_label(result: Json) -> Labelled | None:
    """The caller knows that the record is a result of our recall tool."""
    text = record_text(result)
    at = text.rfind("\n<!-- cjc v")
    return _labelled_at_the_end("\n" + text[at + 1 :].partition("\n")[0]) if at >= 0 else None


def require_known(version: object, newest: int, line: int | None) -> None:
    if type(version) is int and version > newest:
        raise NewerFormat(
            f"The session was shrunk in format {version}; this release reads {newest}.",
            remedy="Upgrade claude-jsonl-compressor.",
            line=line,
        )


def _labelled_at_the_end(whole: str) -> Labelled | None:
    above, _, last = whole.rstrip().rpartition("\n")
    if not (label := _LABEL.fullmatch(last)):
        return None
    if int(label[1]) > FORMAT_VERSION:
        return Labelled(int(label[1]), "", above)
    if not (fields := _FIELDS.fullmatch(label[2])):
        return None
    kind, length, round_, session, size, sha256, leaf, last_summarized = fields.groups()
    uuids = (uuid.removeprefix("-") for uuid in (leaf, last_summarized))
    origin = Origin(int(round_), session, int(size), sha256, *uuids)
    above = above.removesuffix("\n")
    start = max(len(above) - int(length), 0)
    return Labelled(int(label[1]), kind, above[start:], above[:start].strip(), origin)


def _labelled_row(text: str) -> Labelled | None:
    if not (label := _ROW_LABEL.match(text)):
        return None
    try:
        facts = as_object(json.loads(label[3]))
    except (ValueError, RecursionError):
        return None
    return Labelled(int(label[1]), label[2], text[label.end() :], facts=facts)


def continues_our_recap(body: Json) -> bool:
    found = our_text(body)
    return found is not None and found.continues


def without_frame(summary: str) -> str:
    """Return the client's summary without its opening, its analysis and its closing orders."""
    return _CLIENTS_CLOSING.split(_CLIENTS_OPENING.sub("", summary), maxsplit=1)[0].strip()


def without_next_steps(summary: str) -> str:
    return _NEXT_STEPS.sub("", summary).strip()
