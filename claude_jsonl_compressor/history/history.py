"""The live past of a session, through every round and compaction, as typed messages."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TypeVar, cast

from ..claude.store.subagents import thread_of
from ..claude.topology import Conversation, load
from ..claude.transcript import FOR_READING, Flag, Record, Transcript
from ..claude.transcript.exchanges import Exchange
from ..claude.transcript.speech import OLD_CLIENT
from ..claude.transcript.state import StartUpOutput, start_up_outputs
from .layers import Layers, Merged, Source, first_versions, newest_versions
from .messages import Message, Notice, ToolCall, ToolRecord, UserMessage, is_announcement, type_of
from .rounds import Round
from .sources import Places

_MAY_BE_THE_USERS = Flag.PERSON | Flag.STOPPED | Flag.ERROR
M = TypeVar("M", bound=Message)
_Answer = tuple[int, int, str]  # The positions of a result and of its call, and the call's id.

_ENV_FILE = re.compile(rb"\.env(?:rc)?\b(?<!process\.env)")
_LONGEST_ENV_CALL = 8000  # Bytes. A longer one writes code that only mentions the file.
_LONGEST_ENV_RESULT = 100_000
_MOST_ENV_RECORDS = 40


class History:
    """Each record once, oldest first, in the newest file that has it and as it was before any trim.

    The sources of earlier rounds are opened when first needed. Messages are made while one
    iterates, and are not kept.
    """

    def __init__(self, layers: Layers, merged: Merged | None = None) -> None:
        self.layers = layers
        self._given = merged

    @property
    def conversation(self) -> Conversation:
        return self.layers.conversation

    @property
    def rounds(self) -> list[Round]:
        """The earlier rounds, oldest first."""
        return self.layers.rounds

    @property
    def present(self) -> int:
        """The round of the session itself, whose source it would be."""
        return self.layers.present

    @property
    def missing(self) -> list[Round]:
        """The rounds whose source is gone, oldest first."""
        self.layers.open_all()
        return self.layers.passed_over[::-1]

    @property
    def cut_off(self) -> bool:
        """Whether the oldest record is not the first that there was."""
        self.layers.open_all()
        return self.layers.cut_off

    @property
    def begins_at_compaction(self) -> bool:
        """Whether no file has what came before the first compaction."""
        first = next((r for r in self.records if not is_announcement(r)), None)
        return bool(first and first.flags & Flag.BOUNDARY)

    @property
    def sources(self) -> list[Source]:
        """The file of each round that could be found, oldest first. The last is the session."""
        return self.layers.open_all()[::-1]

    @property
    def session(self) -> Source:
        """The session's own file. Asking for it opens no other."""
        return self.layers.session

    @property
    def records(self) -> list[Record]:
        """The index entry at each position."""
        return self._merged.records

    def without(self, kept: Iterable[Record]) -> "History":
        """Return what is left to tell, where these records of the session stay as they are."""
        originals = {r.uuid: r.copy_of for s in self.sources for r in s.records if r.copy_of}
        staying = {uuid for record in kept for uuid in (record.uuid, record.copy_of)}
        while earlier := {originals[u] for u in staying if u in originals} - staying:
            staying |= earlier
        return History(self.layers, self._merged.where(lambda record: record.uuid not in staying))

    def whole(self) -> "History":
        """Return the history with all that `without` took from it."""
        return self if self._given is None else History(self.layers)

    def as_first_written(self) -> "History":
        """Return the history with each record in the oldest file that has it, for recall."""
        return History(self.layers, first_versions(self.sources, self.rounds))

    def part(self, source: Source, records: list[Record]) -> "History":
        """Return a history of just these records of one source, be they copies or not."""
        return History(self.layers, Merged([source] * len(records), records))

    def messages(self, *, newest_first: bool = False) -> Iterator[Message]:
        """Yield every message. A call stands at its result, before any words stored in that."""
        answers = self._answers(None, newest_first)
        answer = next(answers, None)
        for position in self._positions(newest_first):
            calls = []
            while answer and answer[0] == position:
                calls.append(self._call(answer))
                answer = next(answers, None)
            last_call = calls[0 if newest_first else -1] if calls else None
            own = self._own_message(position, last_call)
            if own and newest_first:
                yield own
            yield from calls
            if own and not newest_first:
                yield own

    def messages_of(self, kind: type[M], *, newest_first: bool = False) -> Iterator[M]:
        """Yield the messages of one class."""
        if kind is ToolCall:
            return cast(Iterator[M], self.calls(newest_first=newest_first))
        if kind is UserMessage:
            return (m for m in self.user_actions(newest_first=newest_first) if isinstance(m, kind))
        wanted = (at for at in self._positions(newest_first) if type_of(self.records[at]) is kind)
        return (cast(M, self.at(position)) for position in wanted)

    def user_actions(self, *, newest_first: bool = False) -> Iterator[UserMessage | Notice]:
        """Yield the user's messages, and their refusals and interruptions that have no words."""
        records = self.records
        answers = {a[0]: a for a in self.answers() if records[a[0]].flags & _MAY_BE_THE_USERS}
        for position in self._positions(newest_first):
            if records[position].flags & _MAY_BE_THE_USERS:
                call = self._call(answers[position]) if position in answers else None
                own = self._own_message(position, call)
                if isinstance(own, UserMessage) or (isinstance(own, Notice) and own.stops_work):
                    yield own

    def notices(self) -> Iterator[Message]:
        """Yield each message that may report on a task: all but replies, results and announcements.

        A prompt is among them, since an old client may put a notice before the user's words.
        """
        for position, record in enumerate(self.records):
            if not (record.response or record.results or is_announcement(record)):
                yield self.at(position)

    def calls(
        self, tools: Container[str] | None = None, *, newest_first: bool = False
    ) -> Iterator[ToolCall]:
        """Yield the answered calls, or those of these tools, in the order of their results."""
        return map(self._call, self._answers(tools, newest_first))

    def at(self, position: int) -> Message:
        """Return the message of one record. A call and its result are two such messages."""
        record = self.records[position]
        return type_of(record)(self._merged.sources[position], record, position)

    def by_record(self) -> Iterator[Message]:
        """Yield one message for each record. A result has the first call that it answers."""
        answers = self.answers()
        answer = next(answers, None)
        for position in self._positions(newest_first=False):
            message = self.at(position)
            while answer and answer[0] == position:
                message.call = message.call or self._call(answer)
                answer = next(answers, None)
            yield message

    def source_at(self, position: int) -> Source:
        return self._merged.sources[position]

    def anchor_at(self, position: int) -> str:
        return self._merged.sources[position].anchor(self.records[position])

    def flagged(self, flags: int) -> Iterator[Message]:
        """Yield the message of each record that has one of these flags."""
        return (self.at(at) for at, record in enumerate(self.records) if record.flags & flags)

    def answers(self, tools: Container[str] | None = None) -> Iterator[_Answer]:
        """Yield the position of each result, that of its call, and the id, which may be reused."""
        waiting: dict[str, int] = {}
        for position, record in enumerate(self.records):
            if record.calls:
                for call, tool in zip(record.calls, record.tools, strict=True):
                    if tools is None or tool in tools:
                        waiting[call] = position
            for call in record.results:
                if call in waiting:
                    yield position, waiting.pop(call), call

    def env_files(self) -> Iterator[Message]:
        """Yield the records that show a .env file, whose secrets others may repeat unnamed."""
        for source in dict.fromkeys(reversed(self._merged.sources)):
            own = (record for holder, record in self._merged.pairs() if holder is source)
            for record in env_file_records(source.transcript, own):
                yield ToolRecord(source, record)

    @cached_property
    def _merged(self) -> Merged:
        return newest_versions(self.sources) if self._given is None else self._given

    def _positions(self, newest_first: bool) -> range:
        positions = range(len(self.records))
        return positions[::-1] if newest_first else positions

    def _answers(self, tools: Container[str] | None, newest_first: bool) -> Iterator[_Answer]:
        return reversed(list(self.answers(tools))) if newest_first else self.answers(tools)

    def _call(self, answer: _Answer) -> ToolCall:
        result, position, call = answer
        sources, records = self._merged
        caller = records[position]
        exchange = Exchange(call, caller.tools[caller.calls.index(call)], caller, records[result])
        return ToolCall(sources[position], exchange, result, sources[result])

    def _own_message(self, position: int, call: ToolCall | None) -> Message | None:
        """Return what a record holds besides calls and results."""
        source, record = self._merged.sources[position], self._merged.records[position]
        kind = type_of(record)
        if kind is not ToolRecord:
            return kind(source, record, position, call)
        # An old client stored a user's feedback as a bare error, which only its tool tells apart.
        if record.flags & Flag.ERROR and OLD_CLIENT.search(source.transcript.whole_line(record)):
            feedback = UserMessage(source, record, position, call)
            return feedback if feedback.words else None
        return None


@contextmanager
def open_history(conversation: Conversation, places: Places) -> Iterator[History]:
    """Give the history of a conversation. The files of earlier rounds close with the block."""
    with ExitStack() as files:
        yield History(Layers(conversation, places, files))


@contextmanager
def open_file(
    places: Places, kept: Callable[[Source], list[Record]] | None = None
) -> Iterator[History]:
    """Give the history in a session's or a subagent's file, or the part of it that is `kept`."""
    path = places.session
    with (
        places.opener(path, shortcut=FOR_READING, thread=thread_of(path)) as transcript,
        open_history(load(transcript), places) as history,
    ):
        if kept:
            history.layers.narrow(kept)
        yield history


def env_file_records(transcript: Transcript, records: Iterable[Record]) -> list[Record]:
    """Return the newest calls that name a .env file, and their results."""
    calls: set[str] = set()
    found = []
    for record in records:
        if record.calls and record.length <= _LONGEST_ENV_CALL:
            if _ENV_FILE.search(transcript.whole_line(record)):
                calls.update(record.calls)
                found.append(record)
        elif record.length <= _LONGEST_ENV_RESULT and not calls.isdisjoint(record.results):
            found.append(record)
    return found[-_MOST_ENV_RECORDS:]


def start_up_context(history: History) -> list[StartUpOutput]:
    """Return each start-up hook's newest output. The client repeats only those that fire again."""
    return start_up_outputs((source.transcript, source.records) for source in history.sources)
