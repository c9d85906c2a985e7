"""What a record's JSON says, as typed values. Features read records through these classes."""

import base64
import binascii
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

from .boundary import LINEAGE_KEY, Boundary
from .content import (
    blocks_of_type,
    call_arguments,
    content_text,
    is_medium,
    message_text,
    record_parts,
    record_text,
    time_of,
)
from .exchanges import hides_failure, input_in, result_in, subject_of, was_interrupted
from .labels import Labelled, PickUpNote, is_pick_up_output, our_text, pick_up_note, recall_label
from .parsing import Json, as_list, as_object, as_text, parse_line
from .record import Record
from .speech import Speech, hooked_call, speech_of
from .tool_output import without_reminder

if TYPE_CHECKING:
    from .reader import Transcript, Visit


class Edit(NamedTuple):
    """One replacement that an Edit or a MultiEdit makes."""

    old_text: str
    new_text: str
    replace_all: bool


class Todo(NamedTuple):
    """An entry of the todo list. An update leaves empty what it does not change."""

    id: str  # Empty for TodoWrite, which numbers nothing.
    status: str
    subject: str


class Medium(NamedTuple):
    """An image or a document."""

    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class ToolInput:
    """The arguments of one call. An argument that the call lacks is empty."""

    _arguments: Json

    @property
    def subject(self) -> str:
        """The argument that best says what the call was about."""
        return subject_of(self._arguments)

    @property
    def key(self) -> str:
        """A text that is the same for equal arguments, and empty where there are none."""
        return repr(sorted(self._arguments.items())) if self._arguments else ""

    @property
    def brief(self) -> str:
        """All the arguments, as `name=value`."""
        return ", ".join(
            each.replace(": ", "=", 1) for each in call_arguments({"input": self._arguments})
        )

    @property
    def command(self) -> str:
        return self._text("command")

    @property
    def description(self) -> str:
        return self._text("description")

    @property
    def file_path(self) -> str:
        return self._text("file_path", "notebook_path")

    @property
    def paths(self) -> list[str]:
        """The files and folders that the arguments name, such as the one that a Grep searched."""
        return [path for n in ("file_path", "notebook_path", "path") if (path := self._text(n))]

    @property
    def new_text(self) -> str:
        return self._text("content", "new_string")

    @property
    def old_text(self) -> str:
        return self._text("old_string")

    @property
    def edits(self) -> list[Edit]:
        listed = map(as_object, as_list(self._arguments.get("edits")) or [self._arguments])
        return [
            Edit(
                as_text(edit.get("old_string")),
                as_text(edit.get("new_string")),
                edit.get("replace_all") is True,
            )
            for edit in listed
            if "old_string" in edit
        ]

    @property
    def offset(self) -> int | None:
        return self._number("offset")

    @property
    def limit(self) -> int | None:
        return self._number("limit")

    @property
    def plan(self) -> str:
        return self._text("plan")

    @property
    def message(self) -> str:
        return self._text("message")

    @property
    def task_id(self) -> str:
        return self._text("task_id", "shell_id", "bash_id", "agentId")

    @property
    def todo_list(self) -> list[Todo]:
        """The whole list, as TodoWrite gives it."""
        items = map(as_object, as_list(self._arguments.get("todos")))
        return [Todo("", as_text(i.get("status")), as_text(i.get("content"))) for i in items]

    @property
    def todo(self) -> Todo:
        """The one entry that TaskCreate or TaskUpdate gives."""
        return Todo(str(self._arguments.get("taskId")), self._text("status"), self._text("subject"))

    def _text(self, *names: str) -> str:
        for name in names:
            if text := as_text(self._arguments.get(name)):
                return text
        return ""

    def _number(self, name: str) -> int | None:
        number = self._arguments.get(name)
        return number if type(number) is int else None


@dataclass(frozen=True, slots=True)
class RecordContent:
    """One parsed record. A part that the record lacks is empty."""

    _body: Json

    @classmethod
    def of(cls, transcript: "Transcript", record: Record) -> Self:
        return cls(transcript.body(record))

    @classmethod
    def of_line(cls, raw: bytes) -> Self:
        return cls(parse_line(raw)[0] or {})

    @classmethod
    def of_text(cls, text: str) -> Self:
        """Return the content of a message that has only this text."""
        return cls({"message": {"content": text}})

    @classmethod
    def parse(cls, raw: bytes, line: int = 1) -> Self:
        """Return the content of a line of a session. That of an unreadable one is empty."""
        return cls(parse_line(raw, line)[0] or {})

    @property
    def uuid(self) -> str:
        return as_text(self._body.get("uuid"))

    @property
    def time(self) -> str:
        return time_of(self._body)

    @property
    def cwd(self) -> str:
        return as_text(self._body.get("cwd"))

    @property
    def session_id(self) -> str:
        return as_text(self._body.get("sessionId"))

    @property
    def is_forked(self) -> bool:
        """Whether the client copied the record from another session."""
        return "forkedFrom" in self._body

    @property
    def forked_from(self) -> str:
        """The uuid that the record had in the session that it was copied from."""
        return as_text(as_object(self._body.get("forkedFrom")).get("messageUuid"))

    @property
    def legacy_summary(self) -> str:
        """The text of an old client's `summary` record, which may be only a title."""
        return as_text(self._body.get("summary"))

    @property
    def announced_model(self) -> str:
        """The model that a `model` attachment names, with any suffix such as `[1m]`."""
        identity = as_object(self._body.get("attachment")).get("identity")
        return as_text(as_object(identity).get("modelId"))

    @property
    def text(self) -> str:
        """The text blocks alone: no thinking, calls or results."""
        return message_text(self._body)

    @property
    def full_text(self) -> str:
        """All that a reader would want of the record, with every string unchanged."""
        return record_text(self._body)

    @property
    def thinking(self) -> str:
        return "\n".join(as_text(b.get("thinking")) for b in blocks_of_type(self._body, "thinking"))

    @property
    def media(self) -> list[Medium]:
        sources = (part["source"] for part in record_parts(self._body) if is_medium(part))
        return [Medium(as_text(s.get("media_type")), _decoded(s["data"])) for s in sources]

    @property
    def attachment_type(self) -> str:
        return as_text(as_object(self._body.get("attachment")).get("type"))

    @property
    def attached_file(self) -> str:
        """The path of the file that an attachment shows."""
        return as_text(as_object(self._body.get("attachment")).get("filename"))

    def speech(self, questions: frozenset[str] = frozenset(), tool: str = "") -> Speech:
        """Tell what the record is, and whose words it has. See `speech_of`."""
        return speech_of(self._body, questions, tool)

    @property
    def hooked_call(self) -> str:
        """The id of the call that a hook's demand is about; empty at the end of a turn."""
        return hooked_call(self._body)

    def tool_input(self, call: str) -> ToolInput:
        return ToolInput(input_in(self._body, call))

    @property
    def call_arguments(self) -> list[tuple[str, list[str]]]:
        """The tool of each call, with its arguments as `name: value`."""
        calls = blocks_of_type(self._body, "tool_use")
        return [(as_text(call.get("name")), call_arguments(call)) for call in calls]

    def tool_output(self, call: str) -> str:
        """Return the text of a call's result, without any note that the client added."""
        return without_reminder(content_text(result_in(self._body, call).get("content")))

    def is_error(self, call: str) -> bool:
        return bool(result_in(self._body, call).get("is_error"))

    @property
    def was_interrupted(self) -> bool:
        """Whether the command of this result was interrupted."""
        return was_interrupted(self._body)

    @property
    def hides_failure(self) -> bool:
        """Whether the command of this result exited with 1, and the client let it pass."""
        return hides_failure(self._body)

    @property
    def boundary(self) -> Boundary:
        return Boundary.of(self._body)

    @property
    def leaf_uuid(self) -> str:
        """The record that a pointer names."""
        return as_text(self._body.get("leafUuid"))

    @property
    def our_text(self) -> Labelled | None:
        """What our plugin wrote, if the record is a summary with its label."""
        return our_text(self._body)

    @property
    def recall_label(self) -> Labelled | None:
        """The label in a result of our recall tool."""
        return recall_label(self._body)

    @property
    def is_pick_up_output(self) -> bool:
        return is_pick_up_output(self._body)

    @property
    def pick_up_note(self) -> PickUpNote | None:
        """What /pickup told the model, if the record follows that command's output."""
        return pick_up_note(self.text) if self._body.get("type") == "user" else None

    @property
    def agent_id(self) -> str:
        """The subagent that the client says this is a result of."""
        return as_text(as_object(self._body.get("toolUseResult")).get("agentId"))

    @property
    def our_metadata(self) -> list[Json]:
        """What a rewrite of ours stored here: inside a boundary's metadata, or at the top level."""
        stored = self.boundary.ours, as_object(self._body.get(LINEAGE_KEY))
        return [each for each in stored if each]


def visiting_contents(visit: Callable[[Record, RecordContent], None]) -> "Visit":
    """Let `visit` see each record while the file is indexed, so that none is parsed twice."""
    return lambda record, body: visit(record, RecordContent(body))


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except (binascii.Error, ValueError):
        return data.encode(errors="replace")
