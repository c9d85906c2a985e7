"""What is true at the end of the history, as the tool calls show it."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from heapq import merge
from itertools import islice
from operator import attrgetter, itemgetter
from typing import NamedTuple

from ..claude.transcript.decoded import Todo
from ..claude.transcript.record_types import (
    EDITING_TOOLS,
    MONITOR_TOOL,
    POLLING_TOOLS,
    REPORTING_TOOLS,
    SHELL_TOOLS,
    STOPPING_TOOLS,
    TODO_TOOLS,
)
from ..claude.transcript.tool_output import resets_folder, says_task_is_over
from ..errors import CompressorError
from ..history import History, Message, Summary, ToolCall
from ..history.stored import stored_summaries
from ..history.subagents import open_subagent, subagents_of
from ..patterns import any_word
from ..text import one_line
from .commits import Commits, makes_commit
from .file_changes import (
    GONE,
    Files,
    changes_in,
    is_inferred,
    may_change_files,
    proved_changes,
    put_back,
)
from .outcomes import MOST_FAILURES, Failures
from .programs import commands_of, git_arguments, job_of, path_key
from .shell import Command, commands_in, folder_after, resolved

_OPENING = "## Ledger\n\nRead from the tool calls by code"
HEADING = f"{_OPENING}: the state when this was written, after any messages that were kept."
# Title, and the most entries that are worth showing. Stored text is read back by these titles.
_LISTS = {
    "todos": ("Open todo list", 100),
    "background": ("Background tasks not seen to end", 15),
    "changed": ("Files changed", 2000),
    "commits": ("Commits", 200),
    "failed": ("Commands that failed when last run", MOST_FAILURES),
    "read": ("Files last read", 12),
}
_FENCED = re.compile(r"(?ms)^(`{3,})$.*?^\1$")
_TITLE = re.compile(r"(.+?)(?: \(\d+ more not shown\))?:")
_LINE = re.compile(r"- (.*) \[(R\d+:L\d+)\]")
_LISTING_TOOLS = TODO_TOOLS | {"TaskList"}
_TRACKED = (
    POLLING_TOOLS
    | EDITING_TOOLS
    | SHELL_TOOLS
    | REPORTING_TOOLS
    | STOPPING_TOOLS
    | _LISTING_TOOLS
    | {MONITOR_TOOL}
)
_MOST_SUBAGENTS = 12  # Each has a transcript to read.
_RECENT_READS = 200
_ENTRY_LENGTH = 200  # Characters.
_TODO_LENGTH = 400  # A todo is an instruction, so more of it is kept.
_MOVES_GIT = re.compile(
    r"\b(?:commit|cherry-pick|revert|log|rebase|filter-|pull|reset|branch|checkout|switch)"
)
_FIRST_FOLDER = re.compile(r"""cd (["']?)((?:/|[A-Za-z]:[/\\])[^\s"'$`;&|]*)\1(?:[ \n]|&&)""")
_CHANGES_FOLDER = any_word("cd pushd popd Set-Location")

Line = tuple[str, str]  # Text and anchor.
Lists = dict[str, list[Line]]  # Each oldest first.


class OpenTask(NamedTuple):
    status: str
    subject: str  # Led by its number, where it has one.
    anchor: str


@dataclass(frozen=True, slots=True)
class Ledger:
    lists: Lists

    @property
    def open_tasks(self) -> list[OpenTask]:
        """The todos that are pending or in progress, in the list's order."""
        parts = ((text.partition(": "), anchor) for text, anchor in self.lists["todos"])
        return [OpenTask(status, subject, anchor) for (status, _, subject), anchor in parts]

    def text(self, room: int, measure: Callable[[str], int]) -> str:
        """The longest lists give up their oldest entries until it fits."""
        most = max(limit for _, limit in _LISTS.values())
        while most and measure(text := self._text(most)) > room:
            most = min(most - 1, max(map(len, self.lists.values())) * 9 // 10)
        return text if most else ""

    def _text(self, most: int) -> str:
        parts = []
        for name, (title, limit) in _LISTS.items():
            if entries := self.lists[name]:
                count = min(limit, most)
                shown = entries[:count] if name == "todos" else _newest(entries, count)
                more = f" ({len(entries) - count} more not shown)" if len(entries) > count else ""
                parts.append("\n".join([f"{title}{more}:", *(f"- {t} [{a}]" for t, a in shown)]))
        return "\n\n".join([HEADING, *parts]) if parts else ""

    def to_json(self) -> dict[str, list[list[str]]]:
        """Each entry is a key, its text and its anchor. Only earlier releases read the key."""
        return {
            name: [[str(at), *line] for at, line in enumerate(self.lists[name][-limit:])]
            for name, (_, limit) in _LISTS.items()
        }


def _newest(entries: list[Line], count: int) -> list[Line]:
    """In their order. What was only inferred goes first."""
    kept = set(sorted(entries, key=lambda entry: not is_inferred(entry[0]))[-count:])
    return [entry for entry in entries if entry in kept]


def _lists_in_text(summary: str) -> Lists:
    """Read back the ledger of a summary. One that the user pasted is fenced, and is not read."""
    _, found, rest = _FENCED.sub("", summary).rpartition(f"\n{_OPENING}")
    if not found:
        return {}
    names, lists = {title: name for name, (title, _) in _LISTS.items()}, Lists()
    for paragraph in rest.split("\n\n")[1:]:
        first, *lines = paragraph.split("\n")
        if not (title := _TITLE.fullmatch(first)) or title[1] not in names:
            break
        lists[names[title[1]]] = [(m[1], m[2]) for m in map(_LINE.fullmatch, lines) if m]
    return lists


def ledger_of(history: History) -> Ledger:
    """Read the whole history, and what its newest subagents changed."""
    delegated = {}
    for subagent in subagents_of(history)[-_MOST_SUBAGENTS:]:
        # Recall names a transcript that cannot be read. The rest of the ledger still holds.
        with suppress(CompressorError, OSError), open_subagent(subagent, history) as own:
            delegated[subagent.call] = [text for text, _ in _read(own, {}).lists["changed"]]
    return _read(history, delegated)


def _read(history: History, delegated: Mapping[str, list[str]]) -> Ledger:
    """Where a source is gone, go on from what a summary stored of it.

    `delegated` has the files that each call's subagent changed.
    """
    stored = list(stored_summaries(history))
    texts = {summary.until: summary.text for summary in stored if summary.ledger is None}
    with_lists = (summary for summary in stored if summary.ledger is not None)
    newest = max(with_lists, key=attrgetter("until"), default=None)
    start = newest.until[0] if newest else 0

    def extend(state: _State, first: int) -> None:
        events = history.calls(_TRACKED, start=first), history.notices(first)
        for event in merge(*events, key=attrgetter("position")):
            if (round_ := event.round) <= start:
                state.position = event.position + 1
            elif isinstance(event, ToolCall):
                state.enter(event)
                state.round = round_
                if changes := delegated.get(event.exchange.call):
                    state.enter_changes(changes, event.anchor)
            elif not isinstance(event, Summary):
                state.notice(event)
            elif any(
                max(start, state.round) < gone.number < round_ for gone in history.missing
            ) and (lists := _lists_in_text(texts.get((round_, event.record.line), ""))):
                # The text may have had no room for the older files.
                lists["changed"] = [*state.changed.lines(), *lists.get("changed", ())]
                state.begin(lists, event.position)

    new = partial(_State, newest.ledger if newest and newest.ledger else {})
    return Ledger(history.fold("ledger", new, extend, (delegated, stored)).lists(history))


class _State:
    """The lists, while the calls are entered in order."""

    def __init__(self, stored: Lists) -> None:
        self.round = 0  # That of the newest call.
        self.begin(stored, 0)

    def begin(self, stored: Lists, position: int) -> None:
        """Start from the lists that stand for all before this position."""
        self.position, self._stored_reads = position, stored.get("read", [])
        self._removals: list[tuple[int, str]] = []  # The position and path of each.
        self.changed = Files()
        self._commits, self._failures = Commits(), Failures()
        self._todos: dict[str, Line] = {}
        self._background = {
            line[0].partition(":")[0]: line for line in stored.get("background", ())
        }
        self._launches: dict[str, tuple[str, str, str]] = {}  # Script, folder and anchor.
        self._stale_cwd = ""  # One that the records go on giving after the shell has left it.
        for at, (text, anchor) in enumerate(stored.get("todos", ())):
            numbered = re.match(r"\w+: (#\w+) ", text)
            self._todos[numbered[1] if numbered else f"todo {at}"] = text, anchor
        for name, restore in (
            ("changed", self.changed.restore),
            ("commits", self._commits.restore),
            ("failed", self._failures.restore),
        ):
            for line in stored.get(name, ()):
                restore(*line)

    def lists(self, history: History) -> Lists:
        return {
            "todos": list(self._todos.values()),
            "background": list(self._background.values()),
            "changed": self.changed.lines(),
            "commits": self._commits.lines(),
            "failed": self._failures.lines(),
            "read": self._reads(history).lines()[-_LISTS["read"][1] :],
        }

    def enter(self, call: ToolCall) -> None:
        if call.tool in SHELL_TOOLS:
            self._command(call)
        elif call.tool in STOPPING_TOOLS or call.tool in POLLING_TOOLS:
            if (call.tool in STOPPING_TOOLS and not call.failed) or says_task_is_over(call.output):
                self._background.pop(call.task_id, None)
        elif call.failed:
            return
        elif call.tool in EDITING_TOOLS:
            if path := call.file_path:
                self.changed.note(path, call.anchor)
                self._failures.files_were_edited()
        elif call.tool in REPORTING_TOOLS or call.tool == MONITOR_TOOL:
            self._launch(call)
        else:
            self._todo_list(call)

    def enter_changes(self, lines: Iterable[str], anchor: str) -> None:
        for line in lines:
            self.changed.restore(line, anchor)
            self._failures.files_were_edited()

    def notice(self, notice: Message) -> None:
        for task, succeeded in notice.ended_tasks.items() if self._background else ():
            self._background.pop(task, None)
            if (launch := self._launches.pop(task, None)) and succeeded is False:
                script, folder, anchor = launch
                self._failures.enter(script, commands_in(script, False, folder=folder), "", anchor)

    def _launch(self, call: ToolCall) -> None:
        if task := call.launched_task:
            text = one_line(f"{task}: {call.description or call.command}", _ENTRY_LENGTH)
            self._background[task] = text, call.anchor
            self._launches[task] = call.command, call.cwd, call.anchor

    def _command(self, call: ToolCall) -> None:
        script = call.command
        self._launch(call)
        if self._stale_cwd and self._stale_cwd != call.cwd:
            self._stale_cwd = ""
        folder = "." if self._stale_cwd else call.cwd
        may_change = call.tool == "Bash" and may_change_files(script)
        moves_git = "git" in script and bool(_MOVES_GIT.search(script))
        if (
            call.failed
            or may_change
            or moves_git
            or self._failures.may_concern(call)
            or self.changed.may_remake(script)
        ):
            commands = commands_of(call, folder)
            unchanged = put_back(commands) if may_change and "cp " in script else set()
            for command in commands if call.tool == "Bash" else ():
                self._files(command, call, unchanged)
            if may_change and self._failures.lines() and proved_changes(commands, call.cwd):
                self._failures.files_were_edited()
            self._failures.enter(script, commands, call.output, call.anchor)
            if moves_git:
                self._commits.enter(commands, call.output, call.anchor)
        if _CHANGES_FOLDER(script) and call.succeeded and not resets_folder(call.output):
            is_followed = call.cwd_after != call.cwd
            if not is_followed:
                # Most begin with their only `cd`, and need not be parsed.
                first = None if _CHANGES_FOLDER(script[2:]) else _FIRST_FOLDER.match(script)
                after = first and resolved("", first[2])
                after = after or folder_after(script, call.whole_output, folder)
                is_followed = path_key(call.cwd) == path_key(after)
            self._stale_cwd = "" if is_followed else call.cwd

    def _files(self, command: Command, call: ToolCall, unchanged: set[str]) -> None:
        if command.ran is False:
            return
        git = git_arguments(command)
        if not git and self.changed.may_remake(" ".join(command.words)) and job_of(command):
            self.changed.forget_removals_named_by(command)
        for change in changes_in([command]):
            if change.path in unchanged:
                continue
            self.changed.apply(change, call.anchor, call.cwd)
            if change.change in GONE:
                self._removals.append((call.position, change.path))
        if git[:1] in (["reset"], ["revert"]) and command.passed is not False:
            self.changed.undo(self._commits.undone_by(command))
        if git[:1] == ["reset"] and "--hard" in git and command.passed is not False:
            self.changed.reset(command.folder)
        elif makes_commit(command) and command.passed:
            self.changed.committed(call.anchor, amends="--amend" in git)

    def _reads(self, history: History) -> Files:
        """Only the newest calls of Read are opened, since few files are shown."""
        newest: dict[str, ToolCall] = {}
        calls = history.calls({"Read"}, start=self.position, newest_first=True)
        for call in islice(calls, _RECENT_READS):
            if not call.failed and call.file_path:
                newest.setdefault(call.file_path, call)
            if len(newest) == 2 * _LISTS["read"][1]:
                break
        files = Files()
        for line in self._stored_reads:
            files.restore(*line)
        reads = [(call.position, path, call.anchor) for path, call in reversed(newest.items())]
        removals = ((at, path, "") for at, path in self._removals)
        for _, path, anchor in merge(reads, removals, key=itemgetter(0)):
            if anchor:
                files.note(path, anchor)
            else:
                files.forget(path)
        return files

    def _todo_list(self, call: ToolCall) -> None:
        if call.tool == "TodoWrite":
            self._todos.clear()
        for at, todo in enumerate(call.todos):
            key = f"#{todo.id}" if todo.id else f"todo {at}"
            self._todo(key, todo, call.anchor)

    def _todo(self, key: str, todo: Todo, anchor: str) -> None:
        status, _, subject = self._todos.get(key, ("", ""))[0].partition(": ")
        status = todo.status or status
        if todo.subject:
            subject = f"{key} {todo.subject}" if todo.id else todo.subject
        if status in ("completed", "deleted"):
            self._todos.pop(key, None)
        elif subject:
            self._todos[key] = one_line(f"{status}: {subject}", _TODO_LENGTH), anchor
