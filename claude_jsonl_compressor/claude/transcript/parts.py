"""The parts of a record that can be made smaller, each with the edits that do it.

These classes know where the client stores a part, what it weighs in a request, and in which form
the client accepts a shorter one. What goes, and when, is decided in rewrite/.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from .content import (
    THINKING_BLOCKS,
    as_blocks,
    attachment_blocks,
    blocks,
    blocks_of_type,
    content_text,
    image_size,
    is_blank_text,
    strings,
)
from .exchanges import Calls, Slot, slots_in
from .parsing import Json, as_object, as_text, encode
from .reader import Transcript
from .record import Record
from .spans import DELETE, Edit, Key
from .speech import person_words
from .tokens import Estimator

NOTE_KEY = "_trimmed"  # Our own member, which says what a tool's input or an attachment has lost.
# The arguments that say what a call is about, and those that together make up one edit of a file.
NAMING_ARGUMENTS = frozenset(
    {"file_path", "notebook_path", "path", "url", "description", "subagent_type", "cell_id"}
)
EDIT_ARGUMENTS = frozenset({"content", "old_string", "new_string", "edits", "new_source"})

_MEDIA = ("image", "document")
_CONTENT = ("message", "content")
_COPY = "toolUseResult"
# A copy with one of these is how the client finds a subagent or a background task again.
_STATE_MEMBERS = ("agentId", "backgroundTaskId", "task", "taskId")
# The client sends an attachment's stored rendering in place of its members.
_DROP_RENDERING = Edit(("rendered",), DELETE)
_DROP_COPY = (Edit((_COPY,), DELETE),)
_INTERJECTION = re.compile(r"<system-reminder>\s*The user sent")
_OUTPUT_TAG = re.compile(
    r"\s*<(task-notification|local-command-stdout|bash-stdout|teammate-message)[ >]"
)

# What a request adds to a record's own characters.
_MESSAGE_FRAMING = 24
_SEPARATORS = 8  # The request has a space after each colon and comma of a block.
_WRAPPING = 80  # The client's own words around an attachment that has no stored rendering.
_WRAPPINGS = {"task_reminder": 480, "todo_reminder": 480, "edited_text_file": 400}


class Shortening(NamedTuple):
    """Some edits, and how much smaller they make the request."""

    edits: tuple[Edit, ...]
    tokens: int
    characters: int


class MediumInfo(NamedTuple):
    kind: str  # "image" or "document".
    pixels: tuple[int, int] | None

    @classmethod
    def of(cls, block: Json) -> Self:
        return cls(block["type"], image_size(as_text(as_object(block.get("source")).get("data"))))


class FileRange(NamedTuple):
    """The part of a file that a call reads or writes."""

    path: str
    part: bytes = b""  # Equal for equal ranges, and empty for the whole file.


def file_range_of(calls: Calls, call: str) -> FileRange:
    arguments = calls.input(call)
    limits = [arguments[name] for name in ("offset", "limit", "pages") if arguments.get(name)]
    part = encode([arguments.get("offset"), *limits]) if limits else b""
    return FileRange(as_text(arguments.get("file_path")), part)


def command_of(calls: Calls, call: str) -> str:
    return as_text(calls.input(call).get("command"))


class _ToolPart:
    def __init__(self, call: str, slot: Slot, is_alone: bool, estimator: Estimator) -> None:
        self.call = call
        self._slot, self._is_alone, self._estimator = slot, is_alone, estimator

    def _replaced_by(self, block: Json, edits: Sequence[Edit]) -> Shortening:
        old = self._slot.block
        tokens = self._slot.record.tokens if self._is_alone else self._estimator.block(old)
        saved = _characters(old) - _characters(block)
        return Shortening(tuple(edits), tokens - self._estimator.block(block), saved)


class CallPart(_ToolPart):
    """The input of one tool call."""

    @property
    def tool(self) -> str:
        return as_text(self._slot.block.get("name"))

    @property
    def _arguments(self) -> Json:
        return as_object(self._slot.block.get("input"))

    @property
    def argument_sizes(self) -> dict[str, int]:
        return {
            name: len(value if isinstance(value, str) else encode(value))
            for name, value in self._arguments.items()
        }

    @property
    def is_described(self) -> bool:
        return bool(self._arguments.get("description"))

    def text_argument(self, name: str) -> str | None:
        value = self._arguments.get(name)
        return value if isinstance(value, str) else None

    def without(self, names: list[str], note: str) -> Shortening:
        """Delete these arguments, and add the note under a name that no tool knows.

        A model that copies the form then makes a call that the tool refuses, and never one that
        writes or runs the note.
        """
        kept = {name: value for name, value in self._arguments.items() if name not in names}
        path = (*_CONTENT, self._slot.position, "input")
        edits = [Edit((*path, name), DELETE) for name in names if name != NOTE_KEY]
        edits.append(Edit((*path, NOTE_KEY), note))
        return self._replaced_by({**self._slot.block, "input": {**kept, NOTE_KEY: note}}, edits)


class ResultPart(_ToolPart):
    """The output of one tool call."""

    def __init__(self, call: str, slot: Slot, is_alone: bool, estimator: Estimator) -> None:
        super().__init__(call, slot, is_alone, estimator)
        content = slot.block.get("content")
        self.is_error = bool(slot.block.get("is_error"))
        self.is_string = isinstance(content, str)
        self.text = content_text(content)  # A medium reads as `[image]` or `[document]`.
        self._blocks = as_blocks(content)
        self.media = [MediumInfo.of(block) for block in self._blocks if block.get("type") in _MEDIA]

    @property
    def text_beside_media(self) -> str:
        if not self.media:
            return self.text
        return content_text([block for block in self._blocks if block.get("type") not in _MEDIA])

    @property
    def loads_tools(self) -> bool:
        return any(block.get("type") == "tool_reference" for block in self._blocks)

    @property
    def has_interjection(self) -> bool:
        """Whether the client added a message that the user sent while the tool ran."""
        return bool(_INTERJECTION.search(self.text))

    def with_text(self, text: str, tool: str) -> Shortening:
        # On resume, the client takes a Read's plain string for the file's content. A list it skips.
        content = [{"type": "text", "text": text}] if tool == "Read" else text
        edit = Edit((*_CONTENT, self._slot.position, "content"), content)
        return self._replaced_by({**self._slot.block, "content": content}, [edit])


@dataclass(frozen=True, slots=True)
class PromptPart:
    """One block of a `user` record or of a queued prompt."""

    _block: Json
    _path: tuple[Key, ...]  # Of the medium, or of the text.
    _further_edits: tuple[Edit, ...]
    _estimator: Estimator

    @property
    def medium(self) -> MediumInfo | None:
        return MediumInfo.of(self._block) if self._block.get("type") in _MEDIA else None

    @property
    def text(self) -> str:
        return as_text(self._block.get("text"))

    @property
    def end_of_output(self) -> int | None:
        """Where the closing tag begins, if the text is one command's or agent's tagged output."""
        if opening := _OUTPUT_TAG.match(self.text):
            closing = f"</{opening[1]}>"
            if self.text.count(closing) == 1:
                return self.text.index(closing)
        return None

    def with_text(self, text: str) -> Shortening:
        if self._block.get("type") in _MEDIA:
            block = {"type": "text", "text": text}
            edit = Edit(self._path, block)
        else:
            block = {**self._block, "text": text}
            edit = Edit(self._path, text)
        tokens = self._estimator.block(self._block) - self._estimator.block(block)
        saved = _characters(self._block) - _characters(block)
        return Shortening((edit, *self._further_edits), tokens, saved)


@dataclass(frozen=True, slots=True)
class AttachmentPart:
    _record: Record
    _body: Json
    _estimator: Estimator

    @property
    def _attachment(self) -> Json:
        return as_object(self._body.get("attachment"))

    @property
    def filename(self) -> str:
        return as_text(self._attachment.get("filename"))

    @property
    def source(self) -> str:
        """The hook event or the file of instructions that the text comes from."""
        return as_text(self._attachment.get("hookEvent") or self._attachment.get("path"))

    @property
    def sent_text(self) -> str:
        return content_text(attachment_blocks(self._body))

    @property
    def file_text(self) -> str | None:
        """The text of a file that was attached or changed, or None for any other attachment."""
        if self._record.subtype == "edited_text_file":
            return as_text(self._attachment.get("snippet"))
        if self._record.subtype == "file" and self.filename:
            return content_text(attachment_blocks({"attachment": self._attachment}))
        return None

    def without_file_text(self, note: str) -> Shortening:
        changes: Json = {"snippet": note}
        if self._record.subtype == "file":
            # This is the client's own form for a file that was read and is no longer shown.
            changes = {"type": "compact_file_reference", "content": DELETE, NOTE_KEY: note}
        members = (self._attachment | changes).items()
        after = {name: value for name, value in members if value is not DELETE}
        edits = [Edit(("attachment", name), value) for name, value in changes.items()]
        before = _sent_characters(self._record, self._body)
        return Shortening(
            (*edits, _DROP_RENDERING),
            self._record.tokens - attachment_tokens(after, self._estimator),
            before - _sent_characters(self._record, {"attachment": after}),
        )


@dataclass(frozen=True, slots=True)
class StoredCopy:
    """A tool's own copy of its output, which is stored beside the result and never sent."""

    _value: object

    @property
    def size(self) -> int:
        """Its size in bytes."""
        return len(encode(self._value))

    @property
    def characters(self) -> int:
        return _characters(self._value)

    @staticmethod
    def is_changed_by(edits: Sequence[Edit]) -> bool:
        return any(edit.path[0] == _COPY for edit in edits)

    def removed(self, longest: int) -> tuple[Edit, ...]:
        """Delete it. One that the client needs only loses members of over `longest` characters."""
        members = as_object(self._value)
        if not any(name in members for name in _STATE_MEMBERS):
            return _DROP_COPY
        return tuple(
            Edit((_COPY, name), type(value)())
            for name, value in members.items()
            if isinstance(value, str | list) and _characters(value) > longest
        )

    def emptied(self, largest: int) -> list[Edit]:
        """Empty each text or list of over `largest` bytes. The shape stays, for the client."""
        return list(_emptied((_COPY,), self._value, largest))


class Parts:
    """One record, parsed once, as its parts."""

    def __init__(self, transcript: Transcript, record: Record) -> None:
        self.record = record
        self._transcript, self._body = transcript, transcript.body(record)

    def calls(self) -> list[CallPart]:
        return [CallPart(*found) for found in self._tool_blocks("tool_use")]

    def results(self) -> list[ResultPart]:
        return [ResultPart(*found) for found in self._tool_blocks("tool_result")]

    def _tool_blocks(self, kind: str) -> Iterator[tuple[str, Slot, bool, Estimator]]:
        is_alone = len(blocks(self._body)) == 1
        for call, slot in slots_in(self.record, self._body):
            if slot.block["type"] == kind:
                yield call, slot, is_alone, self._transcript.estimator

    def prompt_parts(self) -> Iterator[PromptPart]:
        home = _CONTENT if self.record.is_message else ("attachment", "prompt")
        further_edits = () if self.record.is_message else (_DROP_RENDERING,)
        content = as_object(self._body.get(home[0])).get(home[1])
        for index, block in enumerate(as_blocks(content)):
            path: tuple[Key, ...] = home
            if block.get("type") in _MEDIA:
                path = (*home, index)
            elif not isinstance(content, str):
                path = (*home, index, "text")
            yield PromptPart(block, path, further_edits, self._transcript.estimator)

    @property
    def attachment(self) -> AttachmentPart:
        return AttachmentPart(self.record, self._body, self._transcript.estimator)

    @property
    def stored_copy(self) -> StoredCopy | None:
        return StoredCopy(self._body[_COPY]) if _COPY in self._body else None

    @property
    def person_speaks_in_results(self) -> bool:
        """Whether a person's words are inside a result, and not merely in a block beside it."""
        results = {**self._body, "message": {"content": blocks_of_type(self._body, "tool_result")}}
        return bool(person_words(results, self._transcript.questions))

    def without_thinking(self) -> list[Edit] | None:
        """Return the edits that take the thinking out, or None if nothing would be left."""
        content = blocks(self._body)
        if all(block.get("type") in THINKING_BLOCKS or is_blank_text(block) for block in content):
            return None
        return [
            Edit((*_CONTENT, index), DELETE)
            for index, block in enumerate(content)
            if block.get("type") in THINKING_BLOCKS
        ]

    @property
    def sent_characters(self) -> int:
        """The record's size in the request's JSON, without its thinking."""
        return _sent_characters(self.record, self._body)

    @property
    def thinking_characters(self) -> int:
        """The size of its thinking there. The client sends only that of the model it resumes on."""
        model = self._transcript.model
        if model.retired or as_object(self._body.get("message")).get("model") != model.name:
            return 0
        thinking = (block for block in blocks(self._body) if block.get("type") in THINKING_BLOCKS)
        return sum(_characters(block) + _SEPARATORS for block in thinking)


def attachment_text(attachment: Json) -> str:
    return "\n".join(strings(attachment))


def attachment_tokens(attachment: Json, estimator: Estimator) -> int:
    return sum(map(estimator.block, attachment_blocks({"attachment": attachment})))


def _emptied(path: tuple[Key, ...], value: object, largest: int) -> Iterator[Edit]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _emptied((*path, name), member, largest)
    elif isinstance(value, str | list) and len(encode(value)) > largest:
        yield Edit(path, type(value)())


def _characters(value: object) -> int:
    data = encode(value)
    return len(data) if data.isascii() else len(data.decode())


def _sent_characters(record: Record, body: Json) -> int:
    if record.is_message:
        rest = [block for block in blocks(body) if block.get("type") not in THINKING_BLOCKS]
        return _characters(rest) + _SEPARATORS * len(rest) + _MESSAGE_FRAMING if rest else 0
    if record.type == "system":
        return len(as_text(body.get("content"))) if record.tokens else 0
    sent = attachment_blocks(body)
    wrapping = _WRAPPINGS.get(record.subtype, _WRAPPING) if sent and "rendered" not in body else 0
    return sum(_characters(block) + _SEPARATORS for block in sent) + wrapping
