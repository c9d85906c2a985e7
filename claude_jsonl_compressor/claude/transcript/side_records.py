"""Reading and writing the records beside the conversation.

These are the pointer to the leaf, the title, replaced results, and records of unknown type.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from .exchanges import slots_in
from .parsing import Json, as_list, as_object, as_text, encode, parse_line
from .reader import Transcript
from .record import Record
from .spans import DELETE, Edit, splice

TITLE_TYPE = "custom-title"


@dataclass(frozen=True, slots=True)
class NewPointer:
    """The `last-prompt` record that ends a rewritten session."""

    leaf: str
    prompt: str  # The picker shows it for a session with no title. It may be empty.
    session_id: str

    def line(self) -> bytes:
        return encode({"type": "last-prompt", **self._members()})

    def edits(self) -> list[Edit]:
        """Return the edits that turn an existing pointer into this one."""
        members = {"lastPrompt": DELETE, "explicit": DELETE, **self._members()}
        return [Edit((name,), value) for name, value in members.items()]

    def _members(self) -> Json:
        members = {"leafUuid": self.leaf}
        if self.prompt:
            members["lastPrompt"] = self.prompt
        if self.session_id:
            members["sessionId"] = self.session_id
        return members


def names_a_prompt(transcript: Transcript, pointer: Record) -> bool:
    return "lastPrompt" in transcript.body(pointer)


def with_leaf(edits: Sequence[Edit], leaf: str) -> list[Edit]:
    """Return a pointer's edits, changed so that it names this leaf."""
    new = Edit(("leafUuid",), leaf)
    return [*(edit for edit in edits if edit.path != new.path), new]


def title_line(title: str, session_id: str | None) -> bytes:
    return encode({"type": TITLE_TYPE, "customTitle": title, "sessionId": session_id})


def title_edit(title: str) -> Edit:
    return Edit(("customTitle",), title)


def may_be_title(line: bytes) -> bool:
    return encode(TITLE_TYPE) in line


class Replacement(NamedTuple):
    """An entry of a `content-replacement` record: a text that is sent in place of a result."""

    call: str
    removal: Edit


def replacements_in(transcript: Transcript, record: Record) -> list[Replacement]:
    entries = map(as_object, as_list(transcript.body(record).get("replacements")))
    return [
        Replacement(as_text(entry.get("toolUseId")), Edit(("replacements", index), DELETE))
        for index, entry in enumerate(entries)
    ]


def changes_result(
    transcript: Transcript, record: Record, call: str, edits: Sequence[Edit]
) -> bool:
    """Whether these edits of a record change its result of this call."""

    def results(line: bytes) -> list[Json]:
        slots = slots_in(record, parse_line(line)[0] or {})
        return [slot.block for found, slot in slots if found == call]

    raw = transcript.raw(record)
    return results(raw) != results(splice(raw, edits))


class NamedText(NamedTuple):
    names: tuple[str, ...]  # The members that hold it, outermost first. Empty for a member's name.
    text: str


class UnknownRecord(NamedTuple):
    """What can be told of a record whose type we do not know."""

    has_parent: bool
    texts: list[NamedText]  # All of its strings and names, but for its type and session.

    @classmethod
    def read(cls, transcript: Transcript, record: Record) -> Self:
        body = transcript.body(record)
        own = {name: value for name, value in body.items() if name not in ("type", "sessionId")}
        return cls("parentUuid" in body, list(_texts(own, ())))


def _texts(value: object, names: tuple[str, ...]) -> Iterator[NamedText]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield NamedText((), name)
            yield from _texts(member, (*names, name))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, names)
    elif value and isinstance(value, str):
        yield NamedText(names, value)
