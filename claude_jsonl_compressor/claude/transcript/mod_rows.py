"""How the rows of our own compaction inside the client are recognized. This is a stored format.

The client stores a row that a mod builds with its text and nothing else of ours, so each row
begins with a label of one line:

    <!-- claude-jsonl-compressor v1 recap {"sections": [310, 9000]} -->

A recap may be in two rows, of which the second states `"continues": true`.
"""

import json
import re
from typing import Literal, NamedTuple

from .content import message_text
from .parsing import Json, as_list, as_object
from .record import Flag, Record

FORMAT_VERSION = 1
Kind = Literal["recap", "summary", "skill", "start-up", "note"]
_OPENING_KINDS = ("recap", "summary")
_LABEL = re.compile(r"<!-- claude-jsonl-compressor v(\d{1,6}) ([a-z-]+) (\{.*\}) -->\n")


class Row(NamedTuple):
    version: int
    kind: str
    facts: Json
    text: str  # Less the label.

    @property
    def opens_compaction(self) -> bool:
        return self.kind in _OPENING_KINDS

    @property
    def continues(self) -> bool:
        """Whether it is the part of a recap that stands after the kept prompt."""
        return self.facts.get("continues") is True

    @property
    def sections(self) -> str:
        """An opening row less the parts that code rebuilds each time."""
        match as_list(self.facts.get("sections")):
            case [int(start), int(end)]:
                return self.text[start:end]
        return self.text


def labelled(kind: Kind, text: str, **facts: object) -> str:
    stated = json.dumps(facts).replace(">", r"\u003e")  # A skill's name must not end the comment.
    return f"<!-- claude-jsonl-compressor v{FORMAT_VERSION} {kind} {stated} -->\n{text}"


def our_row(body: Json) -> Row | None:
    """A label counts only where a mod built the record, so pasting one changes nothing."""
    if body.get("rowSource") != "hook" or body.get("type") != "user":
        return None
    text = message_text(body)
    if not (label := _LABEL.match(text)):
        return None
    try:
        facts = as_object(json.loads(label[3]))
    except (ValueError, RecursionError):
        return None
    return Row(int(label[1]), label[2], facts, text[label.end() :])


def opens_our_compaction(body: Json) -> bool:
    """Whether this is our recap or summary, in either of its rows."""
    row = our_row(body)
    return row is not None and row.opens_compaction


def is_made_up(record: Record) -> bool:
    """By the client, as an API error is. A reply that a mod rebuilt has the same model name."""
    return record.flags & (Flag.SYNTHETIC | Flag.BUILT) == Flag.SYNTHETIC


def is_models_reply(record: Record) -> bool:
    return bool(record.response) and not is_made_up(record)


def continues_our_recap(body: Json) -> bool:
    row = our_row(body)
    return row is not None and row.continues
