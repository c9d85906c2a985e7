"""The typed messages of a history. Each reads its record only when something asks for it."""

import re
from functools import cached_property

from ..claude.transcript.decoded import Edit, RecordContent, Todo, ToolInput
from ..claude.transcript.exchanges import Exchange
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import MONITOR_TOOL, REPORTING_TOOLS, SHELL_TOOLS
from ..claude.transcript.speech import Kind, Speaker, Speech, speaker_of
from ..claude.transcript.tool_output import (
    BACKGROUND_AGENT,
    BACKGROUND_COMMAND,
    BACKGROUND_MONITOR,
    NAMED_AGENT,
    ended_tasks,
    is_incomplete,
    listed_todos,
    was_cut_short,
    was_not_run,
)
from .layers import Source

_LONGEST_LAUNCH_NOTICE = 400  # Tokens. A longer result need not be read to know that it is none.
_PART_OF_THE_TALK = Flag.PERSON | Flag.BOUNDARY | Flag.TEXT | Flag.DEMAND


class Message:
    """What all messages have. One holds its parsed record once read, so keep few of those."""

    def __init__(
        self, source: Source, record: Record, position: int = 0, call: "ToolCall | None" = None
    ) -> None:
        self.source, self.record = source, record
        self.position = position  # Of its record in the history. Later messages have higher ones.
        self.call = call  # The call in whose result it is stored, as an answer or a refusal is.

    @property
    def anchor(self) -> str:
        return self.source.anchor(self.record)

    @property
    def uuid(self) -> str:
        return self.record.uuid

    @property
    def round(self) -> int:
        return self.source.round

    @property
    def time(self) -> str:
        return self.content.time

    @property
    def speaker(self) -> Speaker:
        return speaker_of(self.record)

    @property
    def text(self) -> str:
        return self.content.full_text

    @property
    def kind(self) -> Kind:
        """What the message is, if the assistant did not write it."""
        return self.speech.kind

    @property
    def tool_ids(self) -> dict[str, str]:
        """The tool of each call that the record makes, by the call's id."""
        return dict(zip(self.record.calls, self.record.tools, strict=True))

    @property
    def ended_tasks(self) -> dict[str, bool | None]:
        """Each background task that it says is over, with whether that exited with 0."""
        return ended_tasks(self.content.full_text)

    @cached_property
    def content(self) -> RecordContent:
        return self.source.content(self.record)

    @cached_property
    def speech(self) -> Speech:
        tool = self.call.tool if self.call else ""
        return self.content.speech(self.source.transcript.questions, tool)


class UserMessage(Message):
    """Words that are or may be a person's: a prompt, an answer, or the reason for a refusal."""

    @property
    def words(self) -> str:
        """What the person typed or chose, without what the client put around it."""
        return self.speech.words

    @property
    def text(self) -> str:
        return self.words

    @property
    def label(self) -> str:
        """What must stand before words that are not plainly a person's."""
        return self.speech.label

    @property
    def is_doubtful(self) -> bool:
        """Whether the client did not record that a person wrote the words."""
        return self.speaker != "user"

    @property
    def starts_turn(self) -> bool:
        return self.record.is_prompt

    @property
    def has_pin_mark(self) -> bool:
        """Whether the words begin with `pin:` or `unpin:`."""
        return bool(self.record.flags & Flag.PIN)


class Reply(Message):
    """Text that the assistant wrote."""

    @property
    def text(self) -> str:
        return self.content.text

    @property
    def is_synthetic(self) -> bool:
        """Whether the client made it up, as it does for an API error."""
        return bool(self.record.flags & Flag.SYNTHETIC)


class Thinking(Message):
    """The assistant's reasoning. Its text is empty where only a signature was stored."""

    @property
    def text(self) -> str:
        return self.content.thinking


class Summary(Message):
    """The summary of a compaction or a compression."""

    @property
    def text(self) -> str:
        return self.content.text


class Notice(Message):
    """What neither the user nor the assistant wrote. `kind` says who did.

    An interruption or a refusal that came with no words is one too.
    """

    @property
    def text(self) -> str:
        return self.speech.text or self.content.full_text

    @property
    def subtype(self) -> str:
        """The type of an attachment, or the subtype of a system record."""
        return self.record.subtype

    @property
    def is_announcement(self) -> bool:
        """Whether it is one of the client's routine notes. Telling that reads no record."""
        return is_announcement(self.record)

    @property
    def is_hook_demand(self) -> bool:
        return bool(self.record.flags & Flag.DEMAND)

    @property
    def stops_work(self) -> bool:
        """Whether the user refused a call or interrupted the work here."""
        return bool(self.record.flags & Flag.STOPPED)


class ToolRecord(Message):
    """A record that has only calls or results. `History.messages` pairs them as `ToolCall`s."""


class ToolCall(Message):
    """One answered call, as it was before any trim. Its position is that of its result."""

    def __init__(
        self,
        source: Source,
        exchange: Exchange,
        position: int = 0,
        result_source: Source | None = None,
    ) -> None:
        super().__init__(source, exchange.caller, position)
        self.exchange, self.tool = exchange, exchange.tool
        self._result_source = result_source or source

    @property
    def speaker(self) -> Speaker:
        return "tool-call"

    @property
    def result_anchor(self) -> str:
        return self._result_source.anchor(self.exchange.result)

    @property
    def cwd(self) -> str:
        return self.content.cwd

    @property
    def cwd_after(self) -> str:
        """Some clients do not follow a `cd`, and give the session's first folder throughout."""
        return self._result.cwd

    @cached_property
    def input(self) -> ToolInput:
        return self.content.tool_input(self.exchange.call)

    @property
    def subject(self) -> str:
        """The argument that best says what the call was about."""
        return self.input.subject

    @property
    def command(self) -> str:
        return self.input.command if self.tool in SHELL_TOOLS else ""

    @property
    def description(self) -> str:
        return self.input.description

    @property
    def file_path(self) -> str:
        return self.input.file_path

    @property
    def new_text(self) -> str:
        """What a Write or an Edit put into its file."""
        return self.input.new_text

    @property
    def old_text(self) -> str:
        return self.input.old_text

    @property
    def edits(self) -> list[Edit]:
        """The one replacement of an Edit, or all those of a MultiEdit."""
        return self.input.edits

    @property
    def replace_all(self) -> bool:
        return any(edit.replace_all for edit in self.edits)

    @property
    def offset(self) -> int | None:
        """The line at which a Read began, if it names one."""
        return self.input.offset

    @property
    def limit(self) -> int | None:
        """The most lines that a Read asked for, if it names a number."""
        return self.input.limit

    @property
    def plan(self) -> str:
        return self.input.plan

    @property
    def message(self) -> str:
        return self.input.message

    @property
    def task_id(self) -> str:
        """The background task that the call polls or stops."""
        return self.input.task_id

    @property
    def todos(self) -> list[Todo]:
        """The entries that a call of a todo tool wrote, or that it was shown."""
        match self.tool:
            case "TodoWrite":
                return self.input.todo_list
            case "TaskCreate" if found := re.search(r"#(\w+)", self.output):
                return [Todo(found[1], "pending", self.input.todo.subject)]
            case "TaskUpdate":
                return [self.input.todo]
            case "TaskList":
                return [Todo(*listed) for listed in listed_todos(self.output)]
        return []

    @cached_property
    def output(self) -> str:
        return self._result.tool_output(self.exchange.call)

    @property
    def has_output(self) -> bool:
        """False also where the client only says that a command printed nothing."""
        said = self.output.strip()
        return bool(said) and not (len(said) < 60 and said.endswith("no output)"))

    @property
    def is_report(self) -> bool:
        """Whether the result is a subagent's report, and no launch notice or command's output."""
        is_from_shell = "<task_type>local_bash<" in self.output[:300]
        return self.tool in REPORTING_TOOLS and not (is_from_shell or self.launched_task)

    @property
    def whole_output(self) -> str | None:
        """The output, where it is known to be all that the command printed."""
        is_from_shell = not self.failed or self.output.startswith("Exit code")
        return self.output if is_from_shell and not is_incomplete(self.output) else None

    @property
    def may_have_failed(self) -> bool:
        """Whether the result's record has an error. Telling that reads no record."""
        return bool(self.exchange.result.flags & Flag.ERROR)

    @property
    def failed(self) -> bool:
        """Whether the result is an error, which it also is for a call that never ran."""
        return self.may_have_failed and self._result.is_error(self.exchange.call)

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
        if not self.ran or self.launched_task or self._result.was_interrupted:
            return None
        if self.failed:
            return None if was_cut_short(self.output) else False
        return not self._result.hides_failure

    @property
    def launched_task(self) -> str:
        """The id of the background task that the call started."""
        if self.tool in REPORTING_TOOLS:
            found = BACKGROUND_AGENT.match(self.output)
        elif self.tool == MONITOR_TOOL:
            found = BACKGROUND_MONITOR.match(self.output)
        elif self.tool in SHELL_TOOLS and self.exchange.result.tokens < _LONGEST_LAUNCH_NOTICE:
            found = BACKGROUND_COMMAND.match(self.output)
        else:
            return ""
        return found[1] if found else ""

    @property
    def agent_id(self) -> str:
        """The subagent that the call started. A subagent's own results name it only in words."""
        named = NAMED_AGENT.findall(self.output) if self.tool in REPORTING_TOOLS else []
        return self._result.agent_id or (named[-1] if named else "")

    def has_input_of(self, other: "ToolCall") -> bool:
        return self.input == other.input

    @cached_property
    def _result(self) -> RecordContent:
        return self._result_source.content(self.exchange.result)


def type_of(record: Record) -> type[Message]:
    """Return the class of a record's message, from the index alone."""
    flags = record.flags
    if flags & Flag.SUMMARY:
        return Summary
    if flags & Flag.PERSON:
        return UserMessage
    if record.type == "assistant":
        if flags & Flag.TEXT:
            return Reply
        return Thinking if flags & Flag.THINKING else ToolRecord
    if record.results and not flags & (Flag.STOPPED | Flag.DEMAND):
        return ToolRecord
    return Notice


def is_announcement(record: Record) -> bool:
    """Whether a record is neither talk nor tool work, such as a reminder or a turn's duration."""
    is_talk = record.flags & _PART_OF_THE_TALK or record.subtype == "queued_command"
    return not (is_talk or record.calls or record.results)
