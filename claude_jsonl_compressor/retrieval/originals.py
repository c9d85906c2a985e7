"""A session's whole past as one list: each record once, as it first was, oldest first.

Unlike `history.timeline`, which serves summaries, it leaves no kind of record out.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Self

from ..claude.transcript import Flag, Record, Role
from ..claude.transcript.content import record_text, time_of
from ..claude.transcript.exchanges import exchanges
from ..claude.transcript.parsing import Json, as_object, as_text
from ..claude.transcript.record_types import REPORTING_TOOLS
from ..claude.transcript.speech import Speaker, labelled_words, speaker_of
from ..claude.transcript.tokens import utf8_size
from ..history.env_files import env_file_records
from ..history.layers import Layer, Past, interleaved
from ..history.rounds import STUB, Anchor
from ..text import one_line

_HANDOFF = "handoff"
_MOST_REMEMBERED = 2 << 20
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
_FILE_LABELS = {
    "edited_text_file": "a file that the user or a program changed",
    "file": "an attached file",
}
# A search that a model runs is stored in its session, where it would be the best match for itself.
_ECHO = 0.01
_OWN_CALL = re.compile(
    r"\S*(?:recall|search_sessions)\n|Bash\n.{,150}?(?:cjc|compressor) (?:recall|search) "
)
_OWN_REPLY = re.compile(
    r'[\d,]+ (?:hits? in what was removed|of [\d,]+ sessions?, best)|\{\s*"ok": ?true,\s*"session'
)


def searchable_text(body: Json) -> str:
    text = record_text(body)
    return STUB.sub("", text) if "[trimmed: " in text else text


def weight_of(record: Record, text: str) -> float:
    if (record.calls and _OWN_CALL.match(text)) or (record.results and _OWN_REPLY.match(text)):
        return _ECHO
    if record.tools and not REPORTING_TOOLS.isdisjoint(record.tools):
        return _SUBAGENT_PROMPT
    is_paste = record.flags & Flag.PERSON and utf8_size(text) > _PASTE_BYTES
    if is_paste or record.subtype in _FILE_LABELS:
        return 1.0
    return _WEIGHTS.get(_speaker(record), 1.0)


def label_of(body: Json) -> str | None:
    if label := _FILE_LABELS.get(as_text(as_object(body.get("attachment")).get("type"))):
        return label
    labelled = labelled_words(body, (), "")
    return (labelled and labelled[0]) or None


def first_uuids(layers: list[Layer]) -> dict[str, str]:
    """For each copy that a mod made, the uuid of the record that it goes back to."""
    firsts: dict[str, str] = {}
    for layer in reversed(layers):
        for record in layer.records:
            if record.copy_of:
                firsts[record.uuid] = firsts.get(record.copy_of, record.copy_of)
    return firsts


@lru_cache
def _tool_name(stored: str) -> str | None:
    return one_line(stored, 80) or None


def _speaker(record: Record) -> Speaker:
    return "handoff" if record.type == _HANDOFF else speaker_of(record)


class Originals:
    """Records are named by their position. The layers come newest first, and are all open."""

    def __init__(self, past: Past, layers: list[Layer]) -> None:
        self._past = past
        self._transcripts = {layer.round: layer.transcript for layer in layers}
        self.paths = {layer.round: layer.path for layer in layers}
        self._handoffs = {round_.number: round_.handoff for round_ in past.rounds}
        self._texts: dict[int, str] = {}
        self._remembered = 0
        self.records: list[Record] = []
        self.rounds: list[int] = []
        self._firsts = first_uuids(layers)
        repaired = {round_.number + 1 for round_ in past.rounds if round_.operation == "repair"}
        for layer in reversed(layers):
            known = len(self.records)
            self._add(layer.round, self._new_in(layer.records))
            if layer.round in repaired:
                self._place_rejoined(layer, known)
        for number, lines in self._handoffs.items():
            self._add(number, (Record(n + 1, 0, 0, Role.NODE, _HANDOFF) for n in range(len(lines))))

    @classmethod
    def of_all(cls, past: Past, layer: Layer, records: list[Record]) -> Self:
        """Of just these records of one layer, be they copies or not."""
        found = cls(past, [replace(layer, records=[])])
        found.records, found.rounds = records, [layer.round] * len(records)
        return found

    def _new_in(self, records: list[Record]) -> Iterator[Record]:
        """A mod's compaction writes records again: copied, or rebuilt with the same tool ids."""
        seen = {self._first(record.uuid) for record in self.records}
        rebuilt = any(record.flags & Flag.BUILT for record in records)
        own = (r for r in (*self.records, *records) if not r.flags & Flag.BUILT) if rebuilt else ()
        calls = {call for record in own for call in record.calls}
        for record in records:
            uuid = self._first(record.uuid)
            if record.flags & Flag.BUILT and not calls.isdisjoint(record.calls + record.results):
                continue
            if uuid not in seen:
                yield record
            if self._firsts:
                seen.add(uuid)

    def _add(self, round_: int, records: Iterable[Record]) -> None:
        self.records += list(records)
        self.rounds += [round_] * (len(self.records) - len(self.rounds))

    def _place_rejoined(self, layer: Layer, known: int) -> None:
        """Only a repair brings back records from the middle. The first `known` are older."""
        pairs = list(zip(self.rounds, self.records, strict=True))
        by_uuid = {pair[1].uuid: pair for pair in pairs}
        newer = (by_uuid[r.uuid] for r in layer.records if r.uuid in by_uuid)
        pairs = interleaved(pairs[:known], newer)
        self.rounds, self.records = [n for n, _ in pairs], [record for _, record in pairs]

    def env_files(self) -> Iterator[tuple[int, Record]]:
        """Yield the records that show a .env file, each with its round."""
        for number, transcript in self._transcripts.items():
            own = (r for r, n in zip(self.records, self.rounds, strict=True) if n == number)
            yield from ((number, record) for record in env_file_records(transcript, own))

    def position(self, uuid: str) -> int | None:
        wanted = self._first(uuid)
        return next(
            (at for at, r in enumerate(self.records) if self._first(r.uuid) == wanted), None
        )

    def _first(self, uuid: str) -> str:
        return self._firsts.get(uuid, uuid)

    def body(self, at: int) -> Json:
        record = self.records[at]
        if record.type == _HANDOFF:
            return {"message": {"content": self._handoffs[self.rounds[at]][record.line - 1]}}
        return self._transcripts[self.rounds[at]].body(record)

    def text(self, at: int) -> str:
        if (text := self._texts.get(at)) is None:
            text = searchable_text(self.body(at))
            if self._remembered < _MOST_REMEMBERED:
                self._texts[at] = text
                self._remembered += len(text) + 100
        return text

    def words(self, at: int) -> str:
        """A person's own, without what the client put around them."""
        record = self.records[at]
        spoken = record.flags & Flag.PERSON and not record.results
        return self._transcripts[self.rounds[at]].words(record) if spoken else ""

    def weight(self, at: int) -> float:
        return weight_of(self.records[at], self.text(at))

    def speaker(self, at: int) -> Speaker:
        return _speaker(self.records[at])

    def time(self, at: int) -> str:
        return time_of(self.body(at))

    def anchor(self, at: int) -> str:
        record = self.records[at]
        return str(Anchor(self.rounds[at], "H" if record.type == _HANDOFF else "L", record.line))

    def tools(self, at: int) -> list[str]:
        """Those that the record calls, or has results of."""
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

    def failed(self, at: int) -> bool:
        return bool(self.records[at].flags & Flag.ERROR)

    def partners(self, at: int) -> list[int]:
        """The results of the record's calls, or the calls of its results."""
        record = self.records[at]
        return list(dict.fromkeys(self._partners[at])) if record.calls or record.results else []

    def in_session(self, at: int) -> bool:
        """Whether the model still has the record, with all of its text."""
        record = self.records[at]
        if (now := self._loaded.get(self._first(record.uuid))) is None:
            return False
        body = self._past.session.transcript.body
        return now is record or searchable_text(body(now)) == self.text(at)

    @cached_property
    def _partners(self) -> dict[int, list[int]]:
        position = {id(r): at for at, r in enumerate(self.records) if r.calls or r.results}
        found = defaultdict(list)
        for exchange in exchanges(self.records):
            call, result = position[id(exchange.caller)], position[id(exchange.result)]
            found[call].append(result)
            found[result].append(call)
        return found

    @cached_property
    def _loaded(self) -> dict[str, Record]:
        return {self._first(record.uuid): record for record in self._past.session.records}


@contextmanager
def open_originals(past: Past) -> Iterator[Originals]:
    with ExitStack() as files:
        yield Originals(past, list(past.layers(files)))
