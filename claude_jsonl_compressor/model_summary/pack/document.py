"""A pack: its text, and reading that back from its file.

Pass 2 takes the cut, the evidence and the limits from the file, and holds them against the source's
hashes. So no later change to the cut, the estimate or the evidence rules touches a stored pack.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from ...claude.topology import Conversation
from ...claude.transcript.decoded import RecordContent
from ...text import fenced, printable, quoted
from . import instructions
from .evidence import EvidenceKind, Item, carried_words
from .protocol import (
    HEADER_FIELDS,
    Header,
    PackMismatch,
    PackUnreadable,
    Request,
    digest,
    read_request,
    read_stamp,
    stamp,
)

# These patterns are the stored format. Transcript text, always behind `> `, matches none.
_ITEM = re.compile(r"^### ((?:R\d+:)?[LHP]\d+) · (.*?) *\n((?:>.*\n)+)", re.MULTILINE)
_CALL_LINE = re.compile(r" · for L(\d+)(?: · [\d:\- ]*)?(?: · REQUIRED)?$")
_GROUP = re.compile(r"^- ([\w ]+): any [^\n]* from (\S+) to (\S+) *$", re.MULTILINE)
_REQUIRED = re.compile(
    r"^The coverage list needs \d+ lines, one for each of: (.*?) *$", re.MULTILINE
)
_LIMIT = re.compile(r"^\d.* usually under ([\d,]+) (\S+).* never over (-?[\d,]+)", re.MULTILINE)
_PART = re.compile(r"^Below is part \d+ of (\d+) ", re.MULTILINE)
_OMITTED = re.compile(r"^[^>\n]*left out for room: (\d+)", re.MULTILINE)
_CUT_MARK = "characters cut …]"


@dataclass(frozen=True, slots=True)
class Allowance:
    """What is left for the model's sections."""

    limit: int
    aim: int
    in_bytes: bool = False  # Under a token ceiling, where a character may cost several bytes.

    def measure(self, text: str) -> int:
        return len(text.encode(errors="replace")) if self.in_bytes else len(text)


@dataclass(frozen=True, slots=True)
class Group:
    """At least one of its anchors must be cited."""

    name: str
    anchors: tuple[str, ...]

    def __str__(self) -> str:
        what = "tool call, result or report" if self.name == "tool evidence" else "record"
        return f"{self.name}: any {what} from {self.anchors[0]} to {self.anchors[-1]}"


@dataclass(frozen=True, slots=True)
class Pack:
    request: Request
    header: Header
    items: list[Item]  # Shown, in order.
    citable: dict[str, Item]  # In a merge, the records behind the parts' anchors.
    groups: list[Group]
    allowance: Allowance
    round: int
    scope: str  # One paragraph on what this pack covers.
    omitted: int = 0
    states_figure_rule: bool = True
    as_stored: str = ""  # Its text, if it was read from a file.

    @property
    def required(self) -> list[Item]:
        return [item for item in self.items if item.required]

    @property
    def evidence_truncated(self) -> bool:
        return self.omitted > 0 or any(item.shortened for item in self.items)

    def text(self, *, wants_header: bool = True) -> str:
        if self.as_stored:
            return self.as_stored
        focus = self.request.options.evidence.focus
        opening = instructions.COPY_HEADER if wants_header else instructions.OMIT_HEADER
        unit = "UTF-8 bytes" if self.allowance.in_bytes else "characters"
        parts = [
            instructions.TASK.format(scope=self.scope),
            *([instructions.FOCUS, quoted(focus)] if focus else []),
            instructions.FORM.format(opening=opening, header=fenced(str(self.header))),
            instructions.RULES.format(
                aim=round(self.allowance.aim, -2), limit=self.allowance.limit, unit=unit
            ),
            instructions.EVIDENCE.format(omitted=self.omitted),
            *map(item_text, self.items),
            instructions.CHECKLIST.format(
                count=len(self.required),
                required=", ".join(item.anchor for item in self.required) or "none",
                groups="\n".join(f"- {group}" for group in self.groups),
            ),
            stamp(self.request, shown_digest(self.items)),
        ]
        return "\n\n".join(parts) + "\n"


def item_text(item: Item) -> str:
    answers = f"for L{item.call_line}" if item.call_line else ""
    required = "REQUIRED" if item.required else ""
    marks = (item.anchor, item.kind, item.detail, answers, item.time, required)
    return f"### {' · '.join(filter(None, marks))}\n{quoted(item.text)}"


def shown_digest(items: list[Item]) -> str:
    """Blind to white space, which an editor may change."""
    return digest(
        [(item.anchor, item.kind, "".join(printable(item.text).split())) for item in items]
    )


@dataclass(frozen=True, slots=True)
class StoredPack:
    text: str
    request: Request
    header: Header
    items: list[Item]
    allowance: Allowance

    @classmethod
    def read(cls, text: str) -> Self:
        request = read_request(text)
        try:
            header = Header(*(_first(rf"(?m)^{n}: (\w+) *$", text)[1] for n in HEADER_FIELDS))
            aim, unit, limit = (word.replace(",", "") for word in _first(_LIMIT, text).groups())
            allowance = Allowance(int(limit), int(aim), unit == "UTF-8")
            stored = cls(text, request, header, [*map(_item, _ITEM.findall(text))], allowance)
            if stored._is_as_written():
                return stored
        except ValueError:
            pass
        raise PackUnreadable(
            "The pack was edited, or a part of it is missing.",
            remedy="Pass the file that `pack` wrote, unedited.",
        )

    def _is_as_written(self) -> bool:
        required = ", ".join(item.anchor for item in self.items if item.required) or "none"
        anchors = digest([item.anchor for item in self.items])
        return (
            _first(_REQUIRED, self.text)[1] == required
            and (self.is_merge or anchors == self.header.evidence_anchor_lines_digest)
            and read_stamp(self.text).get("shown_sha256") in (None, shown_digest(self.items))
        )

    @property
    def is_merge(self) -> bool:
        return any(item.kind is EvidenceKind.PART for item in self.items)

    @property
    def packs_in_level(self) -> int:
        return int(found[1]) if (found := _PART.search(self.text)) else 1

    def cut_in(self, conversation: Conversation) -> int:
        """How many live records it summarizes."""
        sha256, raw = hashlib.sha256(), conversation.transcript.raw
        for count, record in enumerate(conversation.records, 1):
            sha256.update(raw(record) + b"\n")
            if sha256.hexdigest() == self.header.summary_source_sha256:
                return count
        raise PackMismatch(
            "The records that the pack covers are not the start of the live conversation.",
            remedy="Run `pack` again.",
            differs=["summary_source_sha256"],
        )

    def as_pack(
        self, conversation: Conversation, round_: int, cited_in: Callable[[Item], dict[str, Item]]
    ) -> Pack:
        """For a merge, `cited_in` gives the records that a part's summary cites."""
        transcript, records = conversation.transcript, conversation.transcript.records
        items = [
            replace(item, said=carried_words(RecordContent.of(transcript, records[item.line - 1])))
            if item.kind is EvidenceKind.EARLIER_SUMMARY
            else item
            for item in self.items
        ]
        if self.is_merge:
            parts = {item.anchor: cited_in(item) for item in items}
            citable = {anchor: item for own in parts.values() for anchor, item in own.items()}
            groups = [Group(f"part {name}", tuple(own)) for name, own in parts.items() if own]
        else:
            citable, groups = {item.anchor: item for item in items}, list(self._groups())
        omitted = int(found[1]) if (found := _OMITTED.search(self.text)) else 0
        facts = (self.request, self.header, items, citable, groups, self.allowance, round_)
        return Pack(
            *facts,
            scope="",
            omitted=omitted,
            states_figure_rule=read_stamp(self.text)["format"] > 1,
            as_stored=self.text,
        )

    def _groups(self) -> Iterator[Group]:
        places = {item.anchor: place for place, item in enumerate(self.items)}
        for name, first, last in _GROUP.findall(self.text):
            between = self.items[places.get(first, 0) : places.get(last, len(places)) + 1]
            wanted = (i for i in between if i.is_tool_evidence or name != "tool evidence")
            yield Group(name, tuple(item.anchor for item in wanted) or (first,))


def _first(pattern: str | re.Pattern[str], text: str) -> re.Match[str]:
    if found := re.search(pattern, text):
        return found
    raise ValueError(pattern)


def _item(found: tuple[str, str, str]) -> Item:
    anchor, marks, quoted = found
    kind = EvidenceKind(marks.partition(" · ")[0])
    text = re.sub(r"(?m)^> ?", "", quoted).removesuffix("\n")
    call = _CALL_LINE.search(marks)
    item = Item(anchor, kind, text, int(anchor[1:]) if anchor[0] == "L" else 0)
    return replace(
        item,
        shortened=not item.required and _CUT_MARK in text,
        said=text if kind in (EvidenceKind.USER, EvidenceKind.EARLIER_WORDS) else "",
        call_line=int(call[1]) if call else 0,
    )
