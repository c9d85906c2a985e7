"""Facts that code can read off the tool calls, so that no model has to remember them."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from ..text import one_line
from ..transcript import Flag, Record, Transcript
from ..transcript.content import blocks_of_type, content_text, record_text
from ..transcript.parsing import Json, as_list, as_object, as_text
from ..transcript.record_types import (
    EDITING_TOOLS,
    REPORTING_TOOLS,
    SHELL_TOOLS,
    STOPPING_TOOLS,
    TODO_TOOLS,
)
from ..transcript.tool_output import (
    BACKGROUND_AGENT,
    BACKGROUND_COMMAND,
    COMMIT,
    COMMITTING,
    ENDED_TASK,
)

HEADING = "## Ledger\n\nRead from the tool calls by code, up to where the verbatim records begin."
# Title, and the most entries that are worth showing.
_LISTS = {
    "todos": ("Open todo list", 100),
    "background": ("Background tasks not seen to end", 15),
    "changed": ("Files changed", 2000),
    "commits": ("Commits", 200),
    "failed": ("Commands that failed when last run", 30),
    "read": ("Files last read", 12),
}
_TRACKED = EDITING_TOOLS | SHELL_TOOLS | REPORTING_TOOLS | STOPPING_TOOLS | TODO_TOOLS | {"Read"}
_COMMIT_SUBJECT = re.compile(
    r"""commit\b[^\n]*?(?:<<\S+\s*|-[a-z]*m\s*@?["'](?!\$\()\s*)([^\n"]+)"""
)
_ENTRY_LENGTH = 200


@dataclass(slots=True)
class Ledger:
    """For each list: key to (text, anchor), oldest first."""

    lists: dict[str, dict[str, tuple[str, str]]] = field(
        default_factory=lambda: {name: {} for name in _LISTS}
    )

    def note(self, name: str, key: str, text: str, anchor: str) -> None:
        entries = self.lists[name]
        entries.pop(key, None)
        entries[key] = (text, anchor)

    def text(self, room: int, measure: Callable[[str], int]) -> str:
        """The longest lists give up their oldest entries until it fits."""
        most = max(limit for _, limit in _LISTS.values())
        while most and measure(text := self._text(most)) > room:
            most = min(most - 1, max(map(len, self.lists.values())) * 9 // 10)
        return text if most else ""

    def _text(self, most: int) -> str:
        parts = []
        for name, (title, limit) in _LISTS.items():
            if entries := list(self.lists[name].values()):
                count = min(limit, most)
                shown = entries[:count] if name == "todos" else entries[-count:]
                more = f" ({len(entries) - count} more not shown)" * (len(entries) > count)
                parts.append("\n".join([f"{title}{more}:", *(f"- {t} [{a}]" for t, a in shown)]))
        return "\n\n".join([HEADING, *parts]) if parts else ""

    def to_json(self) -> Json:
        return {
            name: [[key, *entry] for key, entry in self.lists[name].items()][-limit:]
            for name, (_, limit) in _LISTS.items()
        }

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        ledger = cls()
        for name in _LISTS:
            for entry in map(as_list, as_list(stored.get(name))):
                if len(entry) == 3:
                    ledger.note(name, *map(as_text, entry))
        return ledger


def extend_ledger(
    ledger: Ledger, transcript: Transcript, records: list[Record], round_: int
) -> None:
    callers: dict[str, Record] = {}
    for record in records:
        for call, tool in zip(record.calls, record.tools, strict=True):
            if tool in _TRACKED:
                callers[call] = record
        for call in record.results:
            if caller := callers.pop(call, None):
                uses = blocks_of_type(transcript.body(caller), "tool_use")
                use = next(block for block in uses if as_text(block.get("id")) == call)
                _Exchange(ledger, transcript, use, record, f"R{round_}:L{caller.line}").enter()
        notifies = record.type == "user" or record.subtype == "queued_command"
        if notifies and ledger.lists["background"] and not record.calls + record.results:
            for task in ENDED_TASK.findall(record_text(transcript.body(record))):
                ledger.lists["background"].pop(task, None)


@dataclass(slots=True)
class _Exchange:
    ledger: Ledger
    transcript: Transcript
    use: Json
    result: Record
    anchor: str

    def argument(self, *names: str) -> str:
        arguments = as_object(self.use.get("input"))
        return next((str(arguments[name]) for name in names if arguments.get(name)), "")

    def output(self) -> tuple[str, bool]:
        """The result's text, and whether it is an error."""
        results = blocks_of_type(self.transcript.body(self.result), "tool_result")
        own = [block for block in results if block.get("tool_use_id") == self.use.get("id")]
        return content_text(own), any(block.get("is_error") for block in own)

    def enter(self) -> None:
        tool = self.use.get("name")
        failed = bool(self.result.flags & Flag.ERROR) and self.output()[1]
        if tool in SHELL_TOOLS:
            self._command(failed)
        elif failed:
            return
        elif tool in EDITING_TOOLS or tool == "Read":
            if path := self.argument("file_path", "notebook_path"):
                name = "read" if tool == "Read" else "changed"
                self.ledger.note(
                    name, path, path if path.isprintable() else ascii(path), self.anchor
                )
        elif tool in STOPPING_TOOLS:
            self.ledger.lists["background"].pop(self.argument("task_id", "shell_id"), None)
        elif tool == "TaskOutput":
            for task in ENDED_TASK.findall(self.output()[0]):
                self.ledger.lists["background"].pop(task, None)
        elif tool in REPORTING_TOOLS:
            self._background(BACKGROUND_AGENT)
        else:
            self._todos()

    def _command(self, failed: bool) -> None:
        command = self.argument("command")
        key = hashlib.sha256(command.encode()).hexdigest()[:12]
        self.ledger.lists["failed"].pop(key, None)
        if failed and not self.output()[0].startswith("The user doesn't want"):
            self.ledger.note("failed", key, one_line(command, _ENTRY_LENGTH), self.anchor)
        if "git" in command and COMMITTING.search(command):
            commits = COMMIT.findall(self.output()[0])
            for branch, sha, subject in commits:
                text = one_line(f"{sha} on {branch}: {subject}", _ENTRY_LENGTH)
                self.ledger.note("commits", sha, text, self.anchor)
            if not commits and not failed and (subject := _COMMIT_SUBJECT.search(command)):
                text = one_line(f"attempted, no hash shown: {subject[1]}", _ENTRY_LENGTH)
                self.ledger.note("commits", self.anchor, text, self.anchor)
        if self.result.tokens < 400:
            self._background(BACKGROUND_COMMAND)

    def _background(self, announcement: re.Pattern[str]) -> None:
        if found := announcement.search(self.output()[0]):
            text = one_line(f"{found[1]}: {self.argument('description', 'command')}", _ENTRY_LENGTH)
            self.ledger.note("background", found[1], text, self.anchor)

    def _todos(self) -> None:
        todos = self.ledger.lists["todos"]
        if self.use.get("name") == "TodoWrite":
            todos.clear()
            items = map(as_object, as_list(as_object(self.use.get("input")).get("todos")))
            for number, item in enumerate(items):
                self._todo(
                    f"todo {number}", as_text(item.get("status")), as_text(item.get("content"))
                )
        elif self.use.get("name") == "TaskCreate":
            if found := re.search(r"#\w+", self.output()[0]):
                self._todo(found[0], "pending", f"{found[0]} {self.argument('subject')}")
        elif (key := f"#{self.argument('taskId')}") in todos:
            status, _, text = todos[key][0].partition(": ")
            subject = self.argument("subject")
            self._todo(
                key, self.argument("status") or status, f"{key} {subject}" if subject else text
            )

    def _todo(self, key: str, status: str, text: str) -> None:
        if status in ("completed", "deleted"):
            self.ledger.lists["todos"].pop(key, None)
        else:
            self.ledger.lists["todos"][key] = (one_line(f"{status}: {text}", 400), self.anchor)
