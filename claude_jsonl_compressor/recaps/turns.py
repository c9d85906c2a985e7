"""The history as turns: from one request of the user's to the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from ..claude.transcript.record import Flag, Thread
from ..claude.transcript.record_types import PLANNING_TOOLS, REPORTING_TOOLS
from ..claude.transcript.speech import Kind
from ..history import History
from ..history.messages import Message, Notice, Reply, ToolCall, UserMessage

# Before these, a vast history keeps only its requests, conclusions, plans and reports.
_DETAILED_MESSAGES = 4000
_OLDEST_TURNS, _FEWEST_TURNS, _MOST_TURNS = 10, 100, 1500
_TOLD_OF_A_TURN = 400  # Bytes. A story tells at least so much of one that has said as much.
_LASTING_TOOLS = PLANNING_TOOLS | REPORTING_TOOLS
_LOCAL = (Kind.LOCAL_COMMAND, Kind.COMMAND_OUTPUT, Kind.OTHER)
CHANGED_FILE = "edited_text_file"  # The client's notice of a change that no tool made.


@dataclass(slots=True)
class Turn:
    request: Message | None = None  # The user's, or a subagent's brief. The first may be lost.
    messages: list[Message] = field(default_factory=list)  # Those after the request.
    conclusions: list[Reply] = field(default_factory=list)  # A task's notice can lead to another.
    calls: list[ToolCall] = field(default_factory=list)  # Those among the messages.
    is_in_progress: bool = False

    @property
    def is_briefed(self) -> bool:
        """Whether another agent, and not the user, made the request."""
        return self.request is not None and not isinstance(self.request, UserMessage)


def turns_of(history: History, room: int) -> list[Turn]:
    """Return the first turns, and the newest that `room` could tell of. There is always one."""
    turns, count = [Turn()], 0
    newest = next((record for record in reversed(history.records) if record.is_message), None)
    goes_on = bool(newest and newest.calls)  # Whether the assistant worked after this message.
    for message in _ends_of(history, room):
        turn = turns[-1]
        if not isinstance(message, ToolCall | Reply) and message.record.is_prompt:
            turn.request, goes_on = message, False
            turns.append(Turn())
            continue
        if not _is_part_of_a_turn(message):
            continue
        count += 1
        is_lasting = isinstance(message, ToolCall) and message.tool in _LASTING_TOOLS
        if isinstance(message, Reply) and not goes_on:
            turn.conclusions.insert(0, message)
            is_lasting = True
        if isinstance(message, Reply | ToolCall):
            goes_on = True
        elif count <= _DETAILED_MESSAGES and message.kind in (Kind.TASK_NOTICE, Kind.AGENT_MESSAGE):
            goes_on = False
        if is_lasting or count <= _DETAILED_MESSAGES:
            turn.messages.append(message)
    for turn in turns:
        turn.messages.reverse()
        turn.calls = [message for message in turn.messages if isinstance(message, ToolCall)]
    oldest = turns[-1]
    is_subagent = history.conversation.transcript.thread is Thread.SUBAGENT
    if is_subagent and oldest.messages and oldest.messages[0].kind is Kind.AGENT_MESSAGE:
        oldest.request = oldest.messages.pop(0)  # A teammate is briefed by a message.
    elif len(turns) > 1 and not oldest.messages:
        turns.pop()
    turns[0].is_in_progress = _is_unfinished(turns[0])
    return turns[::-1]


def _ends_of(history: History, room: int) -> Iterator[Message]:
    """Yield the messages of the newest turns and of the oldest, newest first."""
    records, starts = history.records, history.prompts()
    start = len(records)
    for count, earlier in enumerate(reversed(starts), 1):
        replies = (r.tokens for r in records[earlier:start] if r.response and r.flags & Flag.TEXT)
        room -= min(4 * sum(replies), _TOLD_OF_A_TURN)
        start = earlier
        if count == _MOST_TURNS or (room < 0 and count >= _FEWEST_TURNS):
            break
    end = starts[_OLDEST_TURNS] if len(starts) > _OLDEST_TURNS else start
    places = chain(range(len(records) - 1, start - 1, -1), range(min(start, end) - 1, -1, -1))
    # A call stands at its result, and thinking is never told.
    wanted = (
        at for at in places if records[at].type != "assistant" or records[at].flags & Flag.TEXT
    )
    return history.messages(newest_first=True, among=wanted)


def _is_part_of_a_turn(message: Message) -> bool:
    if isinstance(message, Reply):
        return not message.is_synthetic
    if isinstance(message, Notice):
        return not message.is_announcement or message.subtype == CHANGED_FILE
    return isinstance(message, ToolCall | UserMessage)


def _is_unfinished(turn: Turn) -> bool:
    """A turn ends in the assistant's words, or where the user stops it."""
    for message in reversed(turn.messages):
        if isinstance(message, Notice) and message.stops_work:
            return False
        is_local = isinstance(message, Notice) and message.kind in _LOCAL
        if not is_local and message.record.type != "system":  # A `/pin` starts no work.
            return message not in turn.conclusions
    return turn.request is not None and not turn.request.text.startswith("!")
