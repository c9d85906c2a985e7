"""What recall and search look through: each record as it first was, its weight, and filters."""

import re
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress, count
from operator import attrgetter
from typing import NamedTuple, get_args

from ..claude.transcript.anchors import Anchor
from ..claude.transcript.decoded import RecordContent, ToolInput
from ..claude.transcript.labels import pick_up_note
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import REPORTING_TOOLS, SHELL_TOOLS, Role
from ..claude.transcript.speech import Kind, Speaker, speaker_of
from ..claude.transcript.tokens import utf8_size
from ..errors import require
from ..history import History
from ..history.layers import first_uuids
from ..history.messages import is_announcement
from ..history.subagents import Subagent, reporter, subagents_of
from ..text import one_line
from .excerpts import FILE_LABELS, searchable_text
from .query import Query, folded
from .scanning import Scan, WordIndex

_HANDOFF = "handoff"
_MOST_REMEMBERED = 4 << 20  # Characters of each file.
_MOST_PARSED = 8  # Showing a hit asks several times for its record, and for those beside it.
_TALK = Flag.PERSON | Flag.TEXT | Flag.THINKING
# What was said in the conversation answers more questions than what passed through its tools.
_WEIGHTS: dict[Speaker, float] = {
    "user": 1.5,
    "handoff": 1.3,
    "assistant": 1.3,
    "thinking": 1.1,
    "summary": 0.6,  # It only repeats other records.
    "system": 0.6,
}
_PASTE_BYTES = 1400  # A person's message that is longer is mostly pasted.
_SUBAGENT_PROMPT = 0.6
_QUOTATION = 0.2  # Our own recap has every word of many records at once.
# A search that a model runs is stored in its session, where it would be the best match for itself.
_ECHO = 0.01
_OWN_CALL = re.compile(
    r"\S*(?:recall|search_sessions)\n|Bash\n.{,150}?(?:cjc|compressor) (?:recall|search) "
)
_OWN_REPLY = re.compile(
    r'[\d,]+ (?:hits? in what was removed|of [\d,]+ sessions?, best)|\{\s*"ok": ?true,\s*"session'
)

SPEAKERS: tuple[str, ...] = get_args(Speaker)
_SHELL_WORD = re.compile(r"""[^\s"'`;&|<>()=,]+""")
_QUOTED = re.compile(r""""([^"\n]+)"|'([^'\n]+)'""")


def _is_our_summary(record: Record, text: str) -> bool:
    if record.flags & Flag.META and pick_up_note(text):
        return True
    is_ours = record.flags & (Flag.OURS | Flag.LINEAGE) or "<!-- cjc v" in text[-200:]
    return bool(record.flags & Flag.SUMMARY and is_ours)


def weight_of(record: Record, text: str) -> float:
    if _is_our_summary(record, text):
        return _QUOTATION
    if (record.calls and _OWN_CALL.match(text)) or (record.results and _OWN_REPLY.match(text)):
        return _ECHO
    if record.tools and not REPORTING_TOOLS.isdisjoint(record.tools):
        return _SUBAGENT_PROMPT
    is_paste = record.flags & Flag.PERSON and utf8_size(text) > _PASTE_BYTES
    if is_paste or record.subtype in FILE_LABELS:
        return 1.0
    return _WEIGHTS.get(_speaker(record), 1.0)


@lru_cache
def _tool_name(stored: str) -> str | None:
    return one_line(stored, 80) or None


def _speaker(record: Record) -> Speaker:
    return "handoff" if record.type == _HANDOFF else speaker_of(record)


class _Searched(NamedTuple):
    folded: str
    weight: float


class _Remembered:
    """What was last searched of one file's lines, up to a limit."""

    def __init__(self) -> None:
        self.by_line: OrderedDict[int, _Searched] = OrderedDict()
        self._size = 0

    def add(self, line: int, searched: _Searched) -> None:
        self.by_line[line] = searched
        self._size += len(searched.folded) + 100
        while self._size > _MOST_REMEMBERED and len(self.by_line) > 1:
            self._size -= len(self.by_line.popitem(last=False)[1].folded) + 100


class Corpus:
    """The records of a history by position, and after them the lines of its handoff files."""

    def __init__(self, history: History, *, is_held: bool = True) -> None:
        """`is_held` says that the reader has the history's conversation as its context."""
        self.history, self._is_held = history, is_held
        self._handoffs = [
            (Anchor(round_.number, "H", line), text)
            for round_ in history.rounds
            for line, text in enumerate(round_.handoff, 1)
        ]
        lines = [Record(anchor.number, 0, 0, Role.NODE, _HANDOFF) for anchor, _ in self._handoffs]
        self.records = history.records + lines
        self._contents: dict[int, RecordContent] = {}

    @classmethod
    def of(cls, history: History) -> "Corpus":
        return cls(history.as_first_written())

    def position(self, uuid: str) -> int | None:
        wanted = self._first(uuid)
        return next(
            (at for at, r in enumerate(self.records) if self._first(r.uuid) == wanted), None
        )

    def __len__(self) -> int:
        return len(self.records)

    def content(self, at: int) -> RecordContent:
        if handoff := self._handoff(at):
            return RecordContent.of_text(handoff[1])
        if at not in self._contents:
            if len(self._contents) == _MOST_PARSED:
                self._contents.clear()
            self._contents[at] = self.history.source_at(at).content(self.records[at])
        return self._contents[at]

    def text(self, at: int) -> str:
        return searchable_text(self.content(at))

    def folded(self, at: int) -> str:
        return self._searched(at).folded

    def is_talk(self, at: int) -> bool:
        return bool(self.records[at].flags & _TALK)

    def scan(self, query: Query, among: Iterable[int] | None) -> Scan:
        """Find the query's words. A running session keeps an index for that."""
        history, positions = self.history, range(len(self)) if among is None else list(among)
        if (memo := history.session.transcript.memo).is_kept:
            index, end = memo.topics.of("words", WordIndex), len(history.records)
            index.update(history.records, self.folded)
            own = bisect_left(positions, end)
            scan = Scan.of_index(query, index, None if among is None else positions[:own])
            positions = positions[own:]
        else:
            scan = Scan(query)
        for at in positions:
            scan.read(at, self.folded(at))
        return scan

    def words(self, at: int) -> str:
        """Return a person's own words, without what the client put around them."""
        record = self.records[at]
        spoken = record.flags & Flag.PERSON and not record.results
        return self.history.at(at).text if spoken else ""

    @property
    def has_lost_sources(self) -> bool:
        return bool(self.history.missing or self.history.cut_off)

    def our_quotations(self) -> set[int]:
        """Return the positions of our own recaps."""

        def extend(found: set[int], start: int) -> None:
            new = (at for at in self.history.positions(Flag.SUMMARY | Flag.META) if at >= start)
            found.update(at for at in new if _is_our_summary(self.records[at], self.text(at)))

        return self.history.fold("quotations", set[int], extend)

    def weight(self, at: int) -> float:
        return self._searched(at).weight

    def speaker(self, at: int) -> Speaker:
        return _speaker(self.records[at])

    def time(self, at: int) -> str:
        return self.content(at).time

    def anchor(self, at: int) -> Anchor:
        if handoff := self._handoff(at):
            return handoff[0]
        return Anchor(self.history.at(at).round, "L", self.records[at].line)

    def tools(self, at: int) -> list[str]:
        """Return the tools that the record calls, or has results of."""
        record = self.records[at]
        if not record.results:
            return list(record.tools)
        callers = (self.records[other] for other in self.partners(at))
        return [
            tool
            for caller in callers
            for call, tool in zip(caller.calls, caller.tools, strict=True)
            if call in record.results
        ]

    def tool(self, at: int) -> str | None:
        return _tool_name(tools[0]) if (tools := self.tools(at)) else None

    def subagent(self, at: int) -> str | None:
        """Return the name of the subagent that the record starts, or has a report of."""
        record, found = self.records[at], None
        if not REPORTING_TOOLS.isdisjoint(self.tools(at)):
            calls = self.history.calls(REPORTING_TOOLS)
            own = (c for c in calls if c.exchange.call in record.calls + record.results)
            found = next((reporter(self._subagents, call) for call in own), None)
        elif self.speaker(at) == "system" and self.history.at(at).kind is Kind.TASK_NOTICE:
            found = reporter(self._subagents, self.history.at(at))
        return found.name if found else None

    def failed(self, at: int) -> bool:
        return bool(self.records[at].flags & Flag.ERROR)

    def partners(self, at: int) -> list[int]:
        """Return the results of the record's calls, or the calls of its results."""
        record = self.records[at]
        if not (record.calls or record.results):
            return []
        return list(dict.fromkeys(self._partners.get(at, ())))

    def in_session(self, among: Iterable[int]) -> set[int]:
        """Return those of the records that the model still has, with all of their text."""
        uuids: Iterable[str] = map(attrgetter("uuid"), self.records)
        uuids = map(self._first, uuids) if self._first_uuids else uuids
        loaded = set(compress(count(), map(self._loaded.__contains__, uuids)))
        return set(filter(self._is_whole, loaded.intersection(among) if self._is_held else ()))

    def _is_whole(self, at: int) -> bool:
        now = self._loaded[self._first((record := self.records[at]).uuid)]
        return now is record or searchable_text(self.history.session.content(now)) == self.text(at)

    def _searched(self, at: int) -> _Searched:
        record = self.records[at]
        source = None if record.type == _HANDOFF else self.history.source_at(at)
        # With an older source, the text depends on more than this file.
        is_own = source and not source.older
        remembered = (
            source.transcript.memo.texts.of("searched", _Remembered)
            if source and is_own
            else _Remembered()
        )
        if (searched := remembered.by_line.get(record.line)) is None:
            searched = _Searched(folded(text := self.text(at)), weight_of(record, text))
            remembered.add(record.line, searched)
        return searched

    def _handoff(self, at: int) -> tuple[Anchor, str] | None:
        first = len(self.records) - len(self._handoffs)
        return self._handoffs[at - first] if at >= first else None

    def _first(self, uuid: str) -> str:
        return self._first_uuids.get(uuid, uuid)

    @cached_property
    def _subagents(self) -> list[Subagent]:
        return subagents_of(self.history.whole())

    @cached_property
    def _first_uuids(self) -> dict[str, str]:
        return first_uuids(self.history.sources)

    @cached_property
    def _partners(self) -> dict[int, list[int]]:
        def extend(found: dict[int, list[int]], start: int) -> None:
            for answer in self.history.answers(start=start):
                found.setdefault(answer.caller, []).append(answer.result)
                found.setdefault(answer.result, []).append(answer.caller)

        return self.history.fold("partners", dict[int, list[int]], extend)

    @cached_property
    def _loaded(self) -> dict[str, Record]:
        return {self._first(record.uuid): record for record in self.history.conversation.records}


@dataclass(frozen=True, slots=True)
class Filters:
    """A record must pass all that are given. A call and its result pass together."""

    speaker: str | None = None
    tool: str | None = None
    errors: bool = False
    file: str | None = None

    def __post_init__(self) -> None:
        known = self.speaker is None or self.speaker in SPEAKERS
        require(known, f"--speaker must be one of: {', '.join(SPEAKERS)}.")
        require(self.tool is None or bool(self.tool.strip()), "--tool needs a name, such as Bash.")
        require(self.file is None or bool(_names(self.file)), "--file needs a file's name or path.")

    def __bool__(self) -> bool:
        return any((self.speaker, self.tool, self.errors, self.file))

    def select(self, corpus: Corpus) -> list[int]:
        return [at for at in range(len(corpus)) if self._passes(corpus, at)]

    def listing(self, corpus: Corpus) -> list[int]:
        """List each call once, since its result is shown with it; for errors, each result."""
        chosen = dict.fromkeys(self.select(corpus))

        def is_shown_with_another(at: int) -> bool:
            second = not corpus.failed(at) if self.errors else corpus.records[at].results
            return bool(second) and any(other in chosen for other in corpus.partners(at))

        if not self:  # A whole transcript is listed without the client's routine notes.
            chosen = {at: None for at in chosen if not is_announcement(corpus.records[at])}
        return [at for at in chosen if not is_shown_with_another(at) and _has_text(corpus, at)]

    def _passes(self, corpus: Corpus, at: int) -> bool:
        if self.speaker and corpus.speaker(at) != self.speaker:
            return False
        if self.tool and not any(_is_tool(tool, self.tool) for tool in corpus.tools(at)):
            return False
        if not (self.errors or self.file):
            return True
        together = [at, *corpus.partners(at)]
        if self.errors and not any(map(corpus.failed, together)):
            return False
        return not self.file or any(_touches(corpus, other, self.file) for other in together)


def _has_text(corpus: Corpus, at: int) -> bool:
    return bool(corpus.records[at].results or corpus.text(at).strip())


def _is_tool(name: str, asked: str) -> bool:
    """An MCP tool goes by its last name too."""
    return asked.strip().lower() in (name.lower(), name.lower().rpartition("__")[2])


def _touches(corpus: Corpus, at: int, file: str) -> bool:
    record = corpus.records[at]
    if not record.calls and record.type != "attachment":
        return False
    content = corpus.content(at)
    paths = [content.attached_file]
    for call, tool in zip(record.calls, record.tools, strict=True):
        paths += _paths_in(content.tool_input(call), tool)
    wanted = _names(file)
    return any(_same_file(_names(path), wanted) for path in paths if wanted[-1] in folded(path))


def _paths_in(arguments: ToolInput, tool: str) -> list[str]:
    if tool not in SHELL_TOOLS:
        return arguments.paths
    command = arguments.command
    return [*_SHELL_WORD.findall(command), *map("".join, _QUOTED.findall(command))]


def _names(path: str) -> list[str]:
    return [n for n in re.split(r"[/\\]", folded(path.strip())) if n not in ("", ".", "..", "~")]


def _same_file(one: list[str], other: list[str]) -> bool:
    """Either may be relative, so the shorter must be the end of the longer."""
    shared = min(len(one), len(other))
    return shared > 0 and one[-shared:] == other[-shared:]
