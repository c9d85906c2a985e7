"""What fills the live conversation: by kind, by tool, its largest items, and what it repeats."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice
from operator import attrgetter
from typing import Literal

from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.content import as_blocks, blocks, record_text
from ..claude.transcript.exchanges import Calls, subject_of
from ..claude.transcript.parsing import Json, as_text
from ..claude.transcript.speech import Speaker, speaker_of, tagged
from ..history.env_files import env_file_records
from ..masking import Masker
from ..text import one_line

ITEMS_SHOWN = 10
_LABEL, _LABEL_REACH = 120, 2000
_UNKNOWN_TOOL = "(unknown)"

ContentKind = Literal[
    "tool-results",
    "tool-inputs",
    "thinking",
    "user-text",
    "assistant-text",
    "system-text",
    "summary",
    "images",
]


_TEXT_KINDS: dict[Speaker, ContentKind] = {"summary": "summary", "user": "user-text"}

_LEAST_TOKENS = 100
# Bodies are read to compare these, so on a huge session only the newest are.
_MOST_COMPARED = 1500
_LINES_LISTED = 20

Reason = Literal["same-result", "same-read", "same-text"]


@dataclass(frozen=True, slots=True)
class KindShare:
    kind: ContentKind
    tokens: int
    share: float


@dataclass(frozen=True, slots=True)
class ToolShare:
    tool: str
    calls: int
    input_tokens: int
    result_tokens: int
    share: float

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.result_tokens


@dataclass(frozen=True, slots=True)
class Item:
    line: int
    kind: ContentKind
    tool: str | None
    tokens: int
    label: str


class Contents:
    """Weighs live records from the index; a body is read only where a record is of mixed kinds."""

    def __init__(self, transcript: Transcript, records: list[Record], masker: Masker) -> None:
        self._masker = masker
        for record in env_file_records(transcript, records):
            masker.learn(record_text(transcript.body(record)))
        self.transcript, self.records = transcript, records
        self.calls = Calls(transcript, records)
        self._kinds: defaultdict[ContentKind, int] = defaultdict(int)
        self._inputs: defaultdict[str, int] = defaultdict(int)
        self._results: defaultdict[str, int] = defaultdict(int)
        for record in records:
            for kind, tool, tokens in self._parts(record):
                self._kinds[kind] += tokens
                if tool:
                    (self._inputs if kind == "tool-inputs" else self._results)[tool] += tokens
        self._total = sum(self._kinds.values()) or 1

    def by_kind(self) -> list[KindShare]:
        ranked = Counter(self._kinds).most_common()
        return [KindShare(kind, n, round(n / self._total, 4)) for kind, n in ranked if n]

    def by_tool(self) -> list[ToolShare]:
        calls = Counter(tool or _UNKNOWN_TOOL for record in self.records for tool in record.tools)
        inputs, results = self._inputs, self._results
        return [
            ToolShare(
                one_line(tool, _LABEL),
                calls[tool],
                inputs[tool],
                results[tool],
                round(tokens / self._total, 4),
            )
            for tool, tokens in (Counter(inputs) + Counter(results)).most_common()
        ]

    def largest(self) -> list[Item]:
        heaviest = nlargest(ITEMS_SHOWN, self.records, key=attrgetter("tokens"))
        return [self.item(record) for record in heaviest if record.tokens]

    def item(self, record: Record) -> Item:
        kind, tool, _ = max(self._parts(record), key=lambda part: part[2])
        if tool:
            calls = record.results or record.calls
            arguments = self.calls.input(next((c for c in calls if self.tool_of(c) == tool), ""))
            label = _subject(arguments, as_text(self.transcript.body(record).get("cwd")))
        elif kind == "system-text" and record.subtype:
            text = record_text(self.transcript.body(record))[:_LABEL_REACH]
            label = tagged(text, "summary") or f"{record.subtype}: {text}"
        else:
            label = self.transcript.words(record) or record_text(self.transcript.body(record))
        name = one_line(tool, _LABEL) or None
        return Item(record.line, kind, name, record.tokens, self._masker.line(label, _LABEL))

    def tool_of(self, call: str) -> str:
        return self.calls.tool(call) or _UNKNOWN_TOOL

    def _parts(self, record: Record) -> list[tuple[ContentKind, str, int]]:
        """Kind, tool and tokens. They add up to the record's tokens."""
        exchanges = record.calls or record.results
        if exchanges and (len(exchanges) > 1 or record.flags & (Flag.TEXT | Flag.IMAGE)):
            return list(self._block_parts(record))
        if record.results:
            return [("tool-results", self.tool_of(record.results[0]), record.tokens)]
        if record.flags & Flag.IMAGE:
            return list(self._block_parts(record))
        rest = record.tokens - record.thinking_tokens
        part: tuple[ContentKind, str, int] = (
            ("tool-inputs", record.tools[0] or _UNKNOWN_TOOL, rest)
            if record.calls
            else (_text_kind(record), "", rest)
        )
        if record.thinking_tokens:
            return [part, ("thinking", "", record.thinking_tokens)]
        return [part]

    def _block_parts(self, record: Record) -> Iterator[tuple[ContentKind, str, int]]:
        weigh = self.transcript.estimator.block
        for block in blocks(self.transcript.body(record)):
            tokens = weigh(block)
            match block.get("type"):
                case "tool_use":
                    yield "tool-inputs", as_text(block.get("name")) or _UNKNOWN_TOOL, tokens
                case "tool_result":
                    tool = self.tool_of(as_text(block.get("tool_use_id")))
                    nested = as_blocks(block.get("content"))
                    images = sum(weigh(b) for b in nested if b.get("type") in ("image", "document"))
                    yield "tool-results", tool, tokens - images
                    yield "images", tool, images
                case "thinking" | "redacted_thinking":
                    yield "thinking", "", tokens
                case "image" | "document":
                    yield "images", "", tokens
                case _:
                    yield _text_kind(record), "", tokens


def _text_kind(record: Record) -> ContentKind:
    if record.type == "assistant":
        return "assistant-text"
    return _TEXT_KINDS.get(speaker_of(record), "system-text")


def _subject(arguments: Json, cwd: str) -> str:
    subject = subject_of(arguments)
    if subject != arguments.get("file_path"):
        return subject
    if cwd and subject.startswith((f"{cwd}/", f"{cwd}\\")):
        subject = subject[len(cwd) + 1 :]
    return f"…{subject[1 - _LABEL :]}" if len(subject) > _LABEL else subject


@dataclass(frozen=True, slots=True)
class Repeat:
    reason: Reason
    tool: str | None
    label: str
    copies: int
    tokens: int
    """In all but the newest copy."""
    lines: list[int]
    """The first twenty."""


def find_repeats(contents: Contents) -> list[Repeat]:
    """The costliest first. No record is in two of them."""
    reads = _rereads(contents)
    taken = {record.line for group in reads for record in group}
    results = [r for r in contents.records if r.result_hash and r.line not in taken]
    copies = Counter(record.result_hash for record in results)
    similar = (record for record in results if copies[record.result_hash] > 1)
    alike = _groups((hash(record_text(contents.transcript.body(r))), r) for r in similar)
    found: list[tuple[Reason, list[Record]]] = [("same-read", group) for group in reads]
    found += [("same-result", group) for group in alike]
    found += [("same-text", group) for group in _same_texts(contents)]
    repeats = []
    for reason, group in nlargest(ITEMS_SHOWN, found, key=lambda entry: _spare(entry[1])):
        if (tokens := _spare(group)) >= _LEAST_TOKENS:
            item, lines = contents.item(group[-1]), [r.line for r in group[:_LINES_LISTED]]
            repeats.append(Repeat(reason, item.tool, item.label, len(group), tokens, lines))
    return repeats


def _spare(group: list[Record]) -> int:
    return sum(record.tokens for record in group[:-1])


def _groups(keyed: Iterable[tuple[Hashable, Record]]) -> list[list[Record]]:
    groups: defaultdict[Hashable, list[Record]] = defaultdict(list)
    for key, record in keyed:
        groups[key].append(record)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _rereads(contents: Contents) -> list[list[Record]]:
    """The same part of the same file, even if it changed in between."""
    reads = (
        record
        for record in reversed(contents.records)
        if len(record.results) == 1 and record.tokens >= _LEAST_TOKENS
        if not record.flags & Flag.ERROR and contents.tool_of(record.results[0]) == "Read"
    )
    asked = ((contents.calls.input(r.results[0]), r) for r in islice(reads, _MOST_COMPARED))
    return _groups((repr(sorted(arguments.items())), r) for arguments, r in asked if arguments)


def _same_texts(contents: Contents) -> list[list[Record]]:
    """Pastes, reminders and listings. Only records of equal weight can be equal."""
    texts = [
        record
        for record in contents.records
        if record.tokens >= _LEAST_TOKENS and not (record.response or record.results)
        if not record.flags & Flag.IMAGE
    ]
    weights = Counter(record.tokens for record in texts)
    suspects = [record for record in texts if weights[record.tokens] > 1][-_MOST_COMPARED:]
    return _groups((hash(record_text(contents.transcript.body(r))), r) for r in suspects)
