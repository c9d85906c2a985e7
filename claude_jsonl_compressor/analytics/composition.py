"""What fills the live conversation: by kind, by tool, its largest items, and what it repeats."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice
from operator import attrgetter
from typing import Literal, NamedTuple

from ..claude.transcript.block_tokens import block_tokens
from ..claude.transcript.exchanges import Calls
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.speech import Speaker, speaker_of, tagged
from ..history import History, Message
from ..history.secrets import messages_with_secrets
from ..masking import Masker
from ..text import one_line

_ITEMS_SHOWN = 10
_LABEL_CHARACTERS = 120
_NOTICE_CHARACTERS = 2000  # How much of a notice is searched for its summary.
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

_LEAST_TOKENS = 100  # A smaller repeat is not worth listing.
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


class _Part(NamedTuple):
    """The tokens of one kind in a record."""

    kind: ContentKind
    tokens: int
    tool: str = ""


class Composition:
    """The conversation that the client would load, weighed from the index.

    A record is parsed only where it mixes kinds, may be a repeat, or is shown.
    """

    def __init__(self, history: History, masker: Masker) -> None:
        self._records = history.conversation.records
        self._live = history.part(history.session, self._records)
        self._transcript = history.conversation.transcript
        self._calls = Calls(self._transcript, self._records)
        self._masker = masker
        for message in messages_with_secrets(history):
            masker.learn(message.text)

        self._by_kind: Counter[ContentKind] = Counter()
        self._inputs: Counter[str] = Counter()
        self._results: Counter[str] = Counter()
        for record in self._records:
            for part in self._parts(record):
                self._by_kind[part.kind] += part.tokens
                if part.kind == "tool-inputs":
                    self._inputs[part.tool] += part.tokens
                elif part.tool:
                    self._results[part.tool] += part.tokens
        self._total = self._by_kind.total() or 1

    def by_kind(self) -> list[KindShare]:
        ranked = self._by_kind.most_common()
        return [KindShare(kind, tokens, self._share(tokens)) for kind, tokens in ranked if tokens]

    def by_tool(self) -> list[ToolShare]:
        calls = Counter(tool or _UNKNOWN_TOOL for record in self._records for tool in record.tools)
        return [
            ToolShare(
                one_line(tool, _LABEL_CHARACTERS),
                calls[tool],
                self._inputs[tool],
                self._results[tool],
                self._share(tokens),
            )
            for tool, tokens in (self._inputs + self._results).most_common()
        ]

    def largest(self) -> list[Item]:
        records = self._records
        heaviest = nlargest(_ITEMS_SHOWN, range(len(records)), key=lambda at: records[at].tokens)
        return [self._item(self._live.at(at)) for at in heaviest if records[at].tokens]

    def repeats(self) -> list[Repeat]:
        """Return what is there more than once, costliest first. No record is in two repeats."""
        reads = self._rereads()
        groups: list[tuple[Reason, list[int]]] = [("same-read", group) for group in reads]
        listed = {position for group in reads for position in group}
        groups += [("same-result", group) for group in self._same_results(listed)]
        groups += [("same-text", group) for group in self._same_texts()]
        repeats = []
        for reason, group in nlargest(_ITEMS_SHOWN, groups, key=lambda g: self._spare_tokens(g[1])):
            if (tokens := self._spare_tokens(group)) >= _LEAST_TOKENS:
                item = self._item(self._live.at(group[-1]))
                lines = [self._records[at].line for at in group[:_LINES_LISTED]]
                repeats.append(Repeat(reason, item.tool, item.label, len(group), tokens, lines))
        return repeats

    def _share(self, tokens: int) -> float:
        return round(tokens / self._total, 4)

    def _tool_of(self, call: str) -> str:
        return self._calls.tool(call) or _UNKNOWN_TOOL

    def _parts(self, record: Record) -> list[_Part]:
        """Divide a record's tokens by kind and tool."""
        exchanges = record.calls or record.results
        if record.flags & Flag.IMAGE or len(exchanges) > 1:
            return list(self._block_parts(record))
        if exchanges and record.flags & Flag.TEXT:
            return list(self._block_parts(record))
        if record.results:
            return [_Part("tool-results", record.tokens, self._tool_of(record.results[0]))]
        rest = record.tokens - record.thinking_tokens
        if record.calls:
            parts = [_Part("tool-inputs", rest, record.tools[0] or _UNKNOWN_TOOL)]
        else:
            parts = [_Part(_text_kind(record), rest)]
        if record.thinking_tokens:
            parts.append(_Part("thinking", record.thinking_tokens))
        return parts

    def _block_parts(self, record: Record) -> Iterator[_Part]:
        for block in block_tokens(self._transcript, record):
            match block.kind:
                case "call":
                    yield _Part("tool-inputs", block.tokens, block.tool or _UNKNOWN_TOOL)
                case "result":
                    yield _Part("tool-results", block.tokens, self._tool_of(block.call))
                case "result-media":
                    yield _Part("images", block.tokens, self._tool_of(block.call))
                case "media":
                    yield _Part("images", block.tokens)
                case "thinking":
                    yield _Part("thinking", block.tokens)
                case "text":
                    yield _Part(_text_kind(record), block.tokens)

    def _item(self, message: Message) -> Item:
        """Describe a record by its heaviest part."""
        record = message.record
        kind, _, tool = max(self._parts(record), key=attrgetter("tokens"))
        if tool:
            label = self._subject(message, tool)
        elif kind == "system-text" and record.subtype:
            text = message.content.full_text[:_NOTICE_CHARACTERS]
            label = tagged(text, "summary") or f"{record.subtype.replace('_', ' ')}: {text}"
        else:
            label = message.speech.words or message.content.full_text
        name = one_line(tool, _LABEL_CHARACTERS) or None
        label = self._masker.line(label, _LABEL_CHARACTERS)
        return Item(record.line, kind, name, record.tokens, label)

    def _subject(self, message: Message, tool: str) -> str:
        """Say what the message's call of this tool was about. A long path keeps its end."""
        calls = message.record.results or message.record.calls
        call = next((call for call in calls if self._tool_of(call) == tool), "")
        if not (caller := self._calls.callers.get(call)):
            return ""
        arguments = message.source.content(caller).tool_input(call)
        subject, cwd = arguments.subject, message.content.cwd
        if subject != arguments.file_path:
            return subject
        if cwd and subject.startswith((f"{cwd}/", f"{cwd}\\")):
            subject = subject[len(cwd) + 1 :]
        if len(subject) > _LABEL_CHARACTERS:
            return f"…{subject[1 - _LABEL_CHARACTERS :]}"
        return subject

    def _rereads(self) -> list[list[int]]:
        """Group the reads of the same part of the same file, even if it changed in between."""
        reads = (
            call
            for call in self._live.calls({"Read"}, newest_first=True)
            if len((result := call.exchange.result).results) == 1
            if result.tokens >= _LEAST_TOKENS and not result.flags & Flag.ERROR
        )
        newest = islice(reads, _MOST_COMPARED)
        return self._grouped((call.input.key, call.position) for call in newest if call.input.key)

    def _same_results(self, already_listed: set[int]) -> list[list[int]]:
        hashes = {
            at: record.result_hash
            for at, record in enumerate(self._records)
            if record.result_hash and at not in already_listed
        }
        copies = Counter(hashes.values())
        return self._grouped_by_text(at for at, value in hashes.items() if copies[value] > 1)

    def _same_texts(self) -> list[list[int]]:
        """Group equal pastes, reminders and listings. Only records of equal weight can be equal."""
        weights = {
            at: record.tokens
            for at, record in enumerate(self._records)
            if record.tokens >= _LEAST_TOKENS
            if not (record.response or record.results or record.flags & Flag.IMAGE)
        }
        copies = Counter(weights.values())
        suspects = [at for at, weight in weights.items() if copies[weight] > 1]
        return self._grouped_by_text(suspects[-_MOST_COMPARED:])

    def _grouped_by_text(self, positions: Iterable[int]) -> list[list[int]]:
        return self._grouped((hash(self._live.at(at).content.full_text), at) for at in positions)

    def _grouped(self, keyed: Iterable[tuple[Hashable, int]]) -> list[list[int]]:
        """Return each group of positions that share a key, in the order of their lines."""
        groups: defaultdict[Hashable, list[int]] = defaultdict(list)
        for key, position in keyed:
            groups[key].append(position)
        repeated = (group for group in groups.values() if len(group) > 1)
        return [sorted(group, key=lambda at: self._records[at].line) for group in repeated]

    def _spare_tokens(self, group: list[int]) -> int:
        return sum(self._records[at].tokens for at in group[:-1])


def _text_kind(record: Record) -> ContentKind:
    if record.type == "assistant":
        return "assistant-text"
    return _TEXT_KINDS.get(speaker_of(record), "system-text")
