"""The live past of a session, through every round and compaction, as typed messages."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar, cast

from ..claude.store.subagents import thread_of
from ..claude.topology import Conversation, load
from ..claude.transcript.anchors import Anchor
from ..claude.transcript.exchanges import Exchange
from ..claude.transcript.memo import KindIndex, Memo
from ..claude.transcript.reader import FOR_READING
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.speech import OLD_CLIENT
from ..claude.transcript.state import StartUpOutput, start_up_outputs
from .layers import Layers, Merged, Source, first_versions, is_plain, newest_versions
from .messages import Message, Notice, ToolCall, ToolRecord, UserMessage, is_announcement, type_of
from .rounds import Round
from .sources import Places

MAY_BE_THE_USERS = Flag.PERSON | Flag.STOPPED | Flag.ERROR
M = TypeVar("M", bound=Message)
_State = TypeVar("_State")


class Answer(NamedTuple):
    result: int  # The position of the result, and that of the call.
    caller: int
    call: str  # Its id, which may be used again.
    tool: str


class _Calls:
    """Pairs calls with their results, while the records are entered in order."""

    def __init__(self) -> None:
        self.answers: list[Answer] = []
        self._waiting: dict[str, tuple[int, str]] = {}

    def extend(self, records: list[Record], start: int) -> None:
        waiting = self._waiting
        for position, record in enumerate(islice(records, start, None), start):
            if record.calls:
                for call, tool in zip(record.calls, record.tools, strict=True):
                    waiting[call] = position, tool
            for call in record.results:
                if found := waiting.pop(call, None):
                    self.answers.append(Answer(position, found[0], call, found[1]))


class History:
    """Each record once, oldest first, in the newest file that has it and as it was before any trim.

    The sources of earlier rounds are opened when first needed. Messages are made while one
    iterates, and are not kept.
    """

    def __init__(self, layers: Layers, merged: Merged | None = None, view: str = "whole") -> None:
        """`view` names the choice of records in the session's memo. With none, nothing is kept."""
        self.layers = layers
        self._given, self._view = merged, view
        self._memo = layers.session.transcript.memo if view else Memo()
        self._without: dict[frozenset[str], History] = {}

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
        copies = (r for s in self.sources for r in s.transcript.among(s.records, Flag.COPY))
        originals = {record.uuid: record.copy_of for record in copies}
        staying = frozenset(uuid for record in kept for uuid in (record.uuid, record.copy_of))
        staying -= {""}
        while earlier := {originals[u] for u in staying if u in originals} - staying:
            staying |= earlier
        if staying and staying not in self._without:
            self._without[staying] = History(self.layers, self._merged.less(staying), "told")
        return self._without.get(staying, self)

    def whole(self) -> "History":
        """Return the history with all that `without` took from it."""
        return self if self._given is None else History(self.layers)

    def as_first_written(self) -> "History":
        """Return the history with each record in the oldest file that has it, for recall."""
        if is_plain(self.sources):
            return self.whole()
        return History(self.layers, first_versions(self.sources, self.rounds), "first")

    def part(self, source: Source, records: list[Record]) -> "History":
        """Return a history of just these records of one source, be they copies or not."""
        return History(self.layers, Merged([source] * len(records), records), "")

    def fold(
        self,
        topic: str,
        new: Callable[[], _State],
        extend: Callable[[_State, int], object],
        given: object = None,
    ) -> _State:
        """Return what `Memo.fold` does for these records. `extend` gets the first new position."""
        return self._memo.fold((self._view, topic), self.records, new, extend, (self._found, given))

    def remembered(self, topic: str, new: Callable[[], _State]) -> _State:
        """Return a place for facts of single records, which outlast a rewind."""
        return self._memo.topics.of((topic, *self._found), new)

    def positions(
        self, flags: int = 0, kind: str | None = None, tools: Collection[str] = ()
    ) -> list[int]:
        """Return those that `KindIndex.places` finds."""
        return self._kinds.places(flags, kind, tools)

    def prompts(self) -> list[int]:
        """Return the position at which each turn starts."""

        def extend(found: list[int], start: int) -> None:
            speaking = self.positions(Flag.PERSON | Flag.BRIEF)
            found += (at for at in speaking if at >= start and self.records[at].is_prompt)

        return self.fold("prompts", list[int], extend)

    def messages(
        self, *, newest_first: bool = False, among: Iterable[int] | None = None
    ) -> Iterator[Message]:
        """Yield every message, or those at the positions `among`.

        A call stands at its result, before any words stored in that.
        """
        for position in self._positions(newest_first) if among is None else among:
            calls = self._calls_at(position)
            own = self._own_message(position, calls[-1] if calls else None)
            found: list[Message] = [*calls, own] if own else [*calls]
            yield from reversed(found) if newest_first else found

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
        positions = self.positions(MAY_BE_THE_USERS)
        return filter(None, map(self.user_action, positions[::-1] if newest_first else positions))

    def user_action(self, position: int) -> UserMessage | Notice | None:
        own = self._own_message(position, next(reversed(self._calls_at(position)), None))
        if isinstance(own, UserMessage) or (isinstance(own, Notice) and own.stops_work):
            return own
        return None

    def notices(self, start: int = 0) -> Iterator[Message]:
        """Yield each message that may report on a task: all but replies, results and announcements.

        A prompt is among them, since an old client may put a notice before the user's words.
        """
        for position, record in enumerate(self.records[start:], start):
            if not (record.response or record.results or is_announcement(record)):
                yield self.at(position)

    def calls(
        self, tools: Container[str] | None = None, *, start: int = 0, newest_first: bool = False
    ) -> Iterator[ToolCall]:
        """Yield the answered calls, or those of these tools, in the order of their results."""
        answers = self.answers(tools, start)
        return map(self._call, reversed(answers) if newest_first else answers)

    def at(self, position: int) -> Message:
        """Return the message of one record. A call and its result are two such messages."""
        record = self.records[position]
        return type_of(record)(self._merged.sources[position], record, position)

    def by_record(self) -> Iterator[Message]:
        """Yield one message for each record. A result has the first call that it answers."""
        for position in self._positions(newest_first=False):
            message = self.at(position)
            message.call = next(iter(self._calls_at(position)), None)
            yield message

    def source_at(self, position: int) -> Source:
        return self._merged.sources[position]

    def anchor_at(self, position: int) -> str:
        return self._merged.sources[position].anchor(self.records[position])

    def anchored(self, anchors: Collection[str], among: Iterable[int]) -> list[int]:
        """Return those of the positions whose anchor is one of these."""
        records, lines = (
            self.records,
            {found.number for found in map(Anchor.parse, anchors) if found},
        )
        return [at for at in among if records[at].line in lines and self.anchor_at(at) in anchors]

    def flagged(self, flags: int) -> Iterator[Message]:
        """Yield the message of each record that has one of these flags."""
        return map(self.at, self.positions(flags))

    def answers(self, tools: Container[str] | None = None, start: int = 0) -> list[Answer]:
        """Return the calls of these tools whose result stands at `start` or later."""
        later = self._answers[bisect_left(self._answers, (start,)) :]
        return later if tools is None else [answer for answer in later if answer.tool in tools]

    @cached_property
    def _merged(self) -> Merged:
        return newest_versions(self.sources) if self._given is None else self._given

    def _positions(self, newest_first: bool) -> range:
        positions = range(len(self.records))
        return positions[::-1] if newest_first else positions

    @cached_property
    def _found(self) -> list[int]:
        """The rounds whose source was found. A record's anchor and text depend on them."""
        return [source.round for source in self.sources] if self._view else []

    @cached_property
    def _kinds(self) -> KindIndex:
        return self._memo.kinds((self._view, "kinds"), self.records)

    @cached_property
    def _answers(self) -> list[Answer]:
        return self.fold("calls", _Calls, lambda calls, at: calls.extend(self.records, at)).answers

    def _calls_at(self, position: int) -> list[ToolCall]:
        if not (results := self.records[position].results):
            return []
        first = bisect_left(self._answers, (position,))
        near = self._answers[first : first + len(results)]
        return [self._call(answer) for answer in near if answer.result == position]

    def _call(self, answer: Answer) -> ToolCall:
        result, caller, call, tool = answer
        sources, records = self._merged
        exchange = Exchange(call, tool, records[caller], records[result])
        return ToolCall(sources[caller], exchange, result, sources[result])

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


def start_up_context(history: History) -> list[StartUpOutput]:
    """Return each start-up hook's newest output. The client repeats only those that fire again."""
    return start_up_outputs((source.transcript, source.records) for source in history.sources)
