"""Facts that code can read off the tool calls, so that no model has to remember them."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Self

from ..claude.transcript import Flag
from ..claude.transcript.content import content_text, record_text
from ..claude.transcript.exchanges import Exchange, exchanges, input_in, result_in
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.record_types import (
    EDITING_TOOLS,
    REPORTING_TOOLS,
    SHELL_TOOLS,
    STOPPING_TOOLS,
    TODO_TOOLS,
)
from ..claude.transcript.tool_output import (
    BACKGROUND_AGENT,
    BACKGROUND_COMMAND,
    COMMIT,
    ENDED_TASK,
    was_not_run,
)
from ..history.stored import stored_summaries
from ..history.timeline import Source, Timeline
from ..text import one_line
from .shell import Command, changed_files, commits_in

HEADING = "## Ledger\n\nRead from the tool calls by code, up to where any verbatim records begin."
# Title, and the most entries that are worth showing.
_LISTS = {
    "todos": ("Open todo list", 100),
    "background": ("Background tasks not seen to end", 15),
    "changed": ("Files changed", 2000),
    "commits": ("Commits", 200),
    "failed": ("Commands that failed when last run", 30),
    "read": ("Files last read", 12),
}
_POLLING_TOOLS = frozenset({"TaskOutput", "BashOutput", "AgentOutputTool"})
_TRACKED = (
    _POLLING_TOOLS
    | EDITING_TOOLS
    | SHELL_TOOLS
    | REPORTING_TOOLS
    | STOPPING_TOOLS
    | TODO_TOOLS
    | {"Read"}
)
_LOGGED = r"(?m)^[* ]*([0-9a-f]{7,40}) (?:\([^)\n]*\) )?"
_OVER = re.compile(r"<status>(?!running|pending)|is not running|No (?:task|shell) found")
_INFERRED = "; inferred from a command)"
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
                shown = entries[:count] if name == "todos" else _newest(entries, count)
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


def _newest(entries: list[tuple[str, str]], count: int) -> list[tuple[str, str]]:
    """In their order. What was only inferred goes first: much of it is scratch files."""
    kept = set(sorted(entries, key=lambda entry: not entry[0].endswith(_INFERRED))[-count:])
    return [entry for entry in entries if entry in kept]


def ledger_of(timeline: Timeline) -> Ledger:
    """From the records; where a source is gone, onward from what the newest summary stored."""
    with_ledger = ((s.until[0], s.metadata) for s in stored_summaries(timeline) if s.metadata)
    round_, stored = max(with_ledger, key=itemgetter(0), default=(0, Json()))
    ledger = Ledger.from_json(as_object(stored.get("ledger")))
    reads: list[tuple[Source, Exchange]] = []
    for source, records in timeline.stretches:
        if source.layer.round > round_:
            for exchange in exchanges(records, _TRACKED):
                if exchange.tool == "Read":
                    reads.append((source, exchange))
                else:
                    _Entry(ledger, source, exchange).enter()
    _note_last_reads(ledger, reads)
    _note_ended_tasks(ledger, timeline)
    return ledger


def _note_last_reads(ledger: Ledger, reads: list[tuple[Source, Exchange]]) -> None:
    """From the end, since few are shown."""
    found: dict[str, _Entry] = {}
    while reads and len(found) < _LISTS["read"][1]:
        entry = _Entry(ledger, *reads.pop())
        if not entry.failed:
            found.setdefault(entry.argument("file_path"), entry)
    for entry in reversed(found.values()):
        entry.enter()


def _note_ended_tasks(ledger: Ledger, timeline: Timeline) -> None:
    running = ledger.lists["background"]
    for source, records in timeline.stretches:
        for record in records if running else ():
            if not (record.response or record.results):
                for task in ENDED_TASK.findall(record_text(source.transcript.body(record))):
                    running.pop(task, None)


class _Entry:
    """What one exchange adds to the ledger."""

    def __init__(self, ledger: Ledger, source: Source, exchange: Exchange) -> None:
        self.ledger, self._source, self._exchange = ledger, source, exchange
        self._call = source.body(exchange.caller)
        self.input = input_in(self._call, exchange.call)
        self.anchor = source.anchor(exchange.caller)

    def argument(self, *names: str) -> str:
        return next((str(self.input[name]) for name in names if self.input.get(name)), "")

    @cached_property
    def _result(self) -> Json:
        return result_in(self._source.body(self._exchange.result), self._exchange.call)

    @property
    def output(self) -> str:
        return content_text(self._result.get("content"))

    @property
    def failed(self) -> bool:
        return bool(self._exchange.result.flags & Flag.ERROR and self._result.get("is_error"))

    def _may_say(self, word: bytes) -> bool:
        """Spares parsing most results. A launch notice is short, and a trim keeps it."""
        result = self._exchange.result
        return result.tokens < 400 and word in self._source.transcript.whole_line(result)

    def enter(self) -> None:
        tool, failed = self._exchange.tool, self.failed
        if tool in SHELL_TOOLS:
            self._command(failed)
        elif tool in STOPPING_TOOLS or tool in _POLLING_TOOLS:
            if (tool in STOPPING_TOOLS and not failed) or _OVER.search(self.output):
                task = self.argument("task_id", "shell_id", "bash_id", "agentId")
                self.ledger.lists["background"].pop(task, None)
        elif failed:
            return
        elif tool in EDITING_TOOLS or tool == "Read":
            if path := self.argument("file_path", "notebook_path"):
                self._file("read" if tool == "Read" else "changed", path)
        elif tool in REPORTING_TOOLS:
            self._background(BACKGROUND_AGENT)
        else:
            self._todos()

    def _file(self, name: str, path: str, remark: str = "") -> None:
        self.ledger.note(
            name, path, (path if path.isprintable() else ascii(path)) + remark, self.anchor
        )

    def _command(self, failed: bool) -> None:
        if failed and (self._exchange.result.flags & Flag.PERSON or was_not_run(self.output)):
            return
        command, failures = self.argument("command"), self.ledger.lists["failed"]
        if failed or failures:
            key = hashlib.sha256(command.encode()).hexdigest()[:12]
            failures.pop(key, None)
            if failed and "[Request interrupted" not in self.output:
                self.ledger.note("failed", key, one_line(command, _ENTRY_LENGTH), self.anchor)
        if commits := commits_in(command):
            self._commits(commits, failed)
        if not failed and self._exchange.tool == "Bash":
            for path, change in changed_files(command, as_text(self._call.get("cwd"))):
                self._file("changed", path, f" ({change}{_INFERRED}")
        if self._may_say(b"background"):
            self._background(BACKGROUND_COMMAND)

    def _commits(self, commands: list[Command], failed: bool) -> None:
        output, subjects = (
            self.output,
            [c.message.partition("\n")[0] for c in commands if c.message],
        )
        made = {sha: f"{sha} on {branch}: {said}" for branch, sha, said in COMMIT.findall(output)}
        for number, subject in enumerate(() if made else subjects):
            if "nothing to commit" in output and "git status" not in self.argument("command"):
                continue
            # A quiet commit shows itself only in a log that follows it.
            if logged := re.search(_LOGGED + re.escape(subject[:60]), output):
                made[logged[1]] = f"{logged[1]} {subject}"
            elif not failed and "$" not in subject:
                made[f"{self.anchor}.{number}"] = f"attempted, no hash shown: {subject}"
        remark = " (amends the one before)" * any("--amend" in c.words for c in commands)
        for key, text in made.items():
            self.ledger.note("commits", key, one_line(text, _ENTRY_LENGTH) + remark, self.anchor)

    def _background(self, announcement: re.Pattern[str]) -> None:
        if found := announcement.search(self.output):
            text = one_line(f"{found[1]}: {self.argument('description', 'command')}", _ENTRY_LENGTH)
            self.ledger.note("background", found[1], text, self.anchor)

    def _todos(self) -> None:
        todos = self.ledger.lists["todos"]
        if self._exchange.tool == "TodoWrite":
            todos.clear()
            items = map(as_object, as_list(self.input.get("todos")))
            for number, item in enumerate(items):
                self._todo(
                    f"todo {number}", as_text(item.get("status")), as_text(item.get("content"))
                )
        elif self._exchange.tool == "TaskCreate":
            if found := re.search(r"#\w+", self.output):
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
