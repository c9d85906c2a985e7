"""A tool call with its result, typed. Either record is read only when something asks for it."""

import re
from collections.abc import Container, Iterator
from functools import cached_property
from typing import NamedTuple

from ..claude.transcript import Flag, Record
from ..claude.transcript.content import content_text, record_text, time_of
from ..claude.transcript.exchanges import (
    Exchange,
    exchanges,
    hides_failure,
    input_in,
    result_in,
    subject_of,
    was_interrupted,
)
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.record_types import REPORTING_TOOLS, SHELL_TOOLS
from ..claude.transcript.tool_output import (
    BACKGROUND_AGENT,
    BACKGROUND_COMMAND,
    ended_tasks,
    is_incomplete,
    listed_todos,
    was_cut_short,
    was_not_run,
    without_reminder,
)
from .timeline import Source, Timeline

_LONGEST_LAUNCH_NOTICE = 400  # Tokens. A longer result need not be read to know that it is none.


class Todo(NamedTuple):
    """An entry of the todo list. An update leaves empty what it does not change."""

    id: str  # Empty for TodoWrite, which numbers nothing.
    status: str
    subject: str


class ToolCall:
    """One answered call, as it was before any trim."""

    def __init__(self, source: Source, exchange: Exchange) -> None:
        self.source, self.exchange, self.tool = source, exchange, exchange.tool

    @property
    def anchor(self) -> str:
        return self.source.anchor(self.exchange.caller)

    @property
    def result_anchor(self) -> str:
        return self.source.anchor(self.exchange.result)

    @property
    def time(self) -> str:
        return time_of(self._call_body)

    @property
    def cwd(self) -> str:
        return as_text(self._call_body.get("cwd"))

    @property
    def cwd_after(self) -> str:
        """Some clients do not follow a `cd`, and give the session's first folder throughout."""
        return as_text(self._result_body.get("cwd"))

    @property
    def subject(self) -> str:
        """The argument that best says what the call was about."""
        return subject_of(self._input)

    @property
    def command(self) -> str:
        return self._argument("command") if self.tool in SHELL_TOOLS else ""

    @property
    def description(self) -> str:
        return self._argument("description")

    @property
    def file_path(self) -> str:
        return self._argument("file_path", "notebook_path")

    @property
    def new_text(self) -> str:
        """What a Write or an Edit put into its file."""
        return self._argument("content", "new_string")

    @property
    def old_text(self) -> str:
        return self._argument("old_string")

    @property
    def plan(self) -> str:
        return self._argument("plan")

    @property
    def message(self) -> str:
        return self._argument("message")

    @property
    def task_id(self) -> str:
        """The background task that the call polls or stops."""
        return self._argument("task_id", "shell_id", "bash_id", "agentId")

    @property
    def todos(self) -> list[Todo]:
        """The entries that a call of a todo tool wrote, or that it was shown."""
        match self.tool:
            case "TodoWrite":
                items = map(as_object, as_list(self._input.get("todos")))
                pairs = ((item.get("status"), item.get("content")) for item in items)
                return [Todo("", as_text(status), as_text(text)) for status, text in pairs]
            case "TaskCreate" if found := re.search(r"#(\w+)", self.output):
                return [Todo(found[1], "pending", self._argument("subject"))]
            case "TaskUpdate":
                task = str(self._input.get("taskId"))
                return [Todo(task, self._argument("status"), self._argument("subject"))]
            case "TaskList":
                return [Todo(*listed) for listed in listed_todos(self.output)]
        return []

    @cached_property
    def output(self) -> str:
        return without_reminder(content_text(self._result.get("content")))

    @property
    def whole_output(self) -> str | None:
        """The output, where it is known to be all that the command printed."""
        is_from_shell = not self.failed or self.output.startswith("Exit code")
        return self.output if is_from_shell and not is_incomplete(self.output) else None

    @property
    def failed(self) -> bool:
        """Whether the result is an error, which it also is for a call that never ran."""
        return bool(self.exchange.result.flags & Flag.ERROR and self._result.get("is_error"))

    @property
    def has_users_words(self) -> bool:
        return bool(self.exchange.result.flags & Flag.PERSON)

    @property
    def ran(self) -> bool:
        """False for a call that was refused, blocked or cancelled."""
        return not (self.failed and (self.has_users_words or was_not_run(self.output)))

    @property
    def succeeded(self) -> bool | None:
        """Whether it ended well; for a command, with status 0. None if it never reached its end."""
        if not self.ran or self.launched_task or was_interrupted(self._result_body):
            return None
        if self.failed:
            return None if was_cut_short(self.output) else False
        return not hides_failure(self._result_body)

    @property
    def launched_task(self) -> str:
        """The id of the background task that the call started."""
        if self.tool in REPORTING_TOOLS:
            found = BACKGROUND_AGENT.match(self.output)
        elif self.tool in SHELL_TOOLS and self.exchange.result.tokens < _LONGEST_LAUNCH_NOTICE:
            found = BACKGROUND_COMMAND.match(self.output)
        else:
            return ""
        return found[1] if found else ""

    def has_input_of(self, other: "ToolCall") -> bool:
        return self._input == other._input

    def _argument(self, *names: str) -> str:
        for name in names:
            if text := as_text(self._input.get(name)):
                return text
        return ""

    @cached_property
    def _call_body(self) -> Json:
        return self.source.body(self.exchange.caller)

    @cached_property
    def _input(self) -> Json:
        return input_in(self._call_body, self.exchange.call)

    @cached_property
    def _result_body(self) -> Json:
        return self.source.body(self.exchange.result)

    @property
    def _result(self) -> Json:
        return result_in(self._result_body, self.exchange.call)


class Notice(NamedTuple):
    """A record that is neither a reply nor a result, such as the client's word on a task."""

    source: Source
    record: Record

    @property
    def ended_tasks(self) -> dict[str, bool | None]:
        """Each task that it says is over, with whether that exited with 0."""
        return ended_tasks(record_text(self.source.transcript.body(self.record)))


def calls_and_notices(timeline: Timeline, tools: Container[str]) -> Iterator[ToolCall | Notice]:
    """Yield the answered calls of these tools, each at its result, among the notices."""
    for source, records in timeline.stretches:
        answered = exchanges(records, tools)
        waiting = next(answered, None)
        for record in records:
            while waiting and waiting.result is record:
                yield ToolCall(source, waiting)
                waiting = next(answered, None)
            if not (record.response or record.results):
                yield Notice(source, record)


def newest_calls(timeline: Timeline, tools: Container[str]) -> Iterator[ToolCall]:
    """Yield the answered calls of these tools, newest first."""
    for source, records in reversed(timeline.stretches):
        for exchange in reversed(list(exchanges(records, tools))):
            yield ToolCall(source, exchange)
