"""What is true at the end of the history, as the tool calls show it."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from heapq import merge
from operator import attrgetter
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
from ..text import one_line
from .commits import Commits, makes_commit
from .file_changes import (
    GONE,
    MAY_CHANGE_FILES,
    Files,
    changes_in,
    is_inferred,
    proved_changes,
    put_back,
)
from .outcomes import MOST_FAILURES, Failures
from .programs import commands_of, git_arguments, job_of, path_key
from .shell import Command, commands_in, folder_after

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
    | {"Read", MONITOR_TOOL}
)
_MOST_SUBAGENTS = 12  # Each has a transcript to read.
_RECENT_READS = 200  # Only so many calls of Read are opened, since few files are shown.
_ENTRY_LENGTH = 200  # Characters.
_TODO_LENGTH = 400  # A todo is an instruction, so more of it is kept.
_MOVES_GIT = re.compile(
    r"\b(?:commit|cherry-pick|revert|log|rebase|filter-|pull|reset|branch|checkout|switch)"
)
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd|popd|Set-Location)\b")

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
    state = _State(newest.ledger if newest and newest.ledger else {})
    start = read_until = newest.until[0] if newest else 0
    for event in merge(history.calls(_TRACKED), history.notices(), key=attrgetter("position")):
        if (round_ := event.round) <= start:
            continue
        if isinstance(event, ToolCall):
            state.enter(event)
            state.enter_changes(delegated.get(event.exchange.call, ()), event.anchor)
            read_until = round_
        elif not isinstance(event, Summary):
            state.notice(event)
        elif any(read_until < gone.number < round_ for gone in history.missing) and (
            lists := _lists_in_text(texts.get((round_, event.record.line), ""))
        ):
            # The text may have had no room for the older files.
            lists["changed"] = [*state.lists()["changed"], *lists.get("changed", ())]
            state = _State(lists)
    return Ledger(state.lists())


class _State:
    """The lists, while the calls are entered in order."""

    def __init__(self, stored: Lists) -> None:
        self._changed, self._read = Files(), Files()
        self._commits, self._failures = Commits(), Failures()
        self._todos: dict[str, Line] = {}
        self._background = {
            line[0].partition(":")[0]: line for line in stored.get("background", ())
        }
        self._launches: dict[str, ToolCall] = {}
        self._unread: list[ToolCall] = []
        self._stale_cwd = ""  # One that the records go on giving after the shell has left it.
        for at, (text, anchor) in enumerate(stored.get("todos", ())):
            numbered = re.match(r"\w+: (#\w+) ", text)
            self._todos[numbered[1] if numbered else f"todo {at}"] = text, anchor
        for name, restore in (
            ("changed", self._changed.restore),
            ("read", self._read.restore),
            ("commits", self._commits.restore),
            ("failed", self._failures.restore),
        ):
            for line in stored.get(name, ()):
                restore(*line)

    def lists(self) -> Lists:
        self._enter_reads()
        return {
            "todos": list(self._todos.values()),
            "background": list(self._background.values()),
            "changed": self._changed.lines(),
            "commits": self._commits.lines(),
            "failed": self._failures.lines(),
            "read": self._read.lines()[-_LISTS["read"][1] :],
        }

    def enter(self, call: ToolCall) -> None:
        if call.tool == "Read":
            self._unread.append(call)
        elif call.tool in SHELL_TOOLS:
            self._command(call)
        elif call.tool in STOPPING_TOOLS or call.tool in POLLING_TOOLS:
            if (call.tool in STOPPING_TOOLS and not call.failed) or says_task_is_over(call.output):
                self._background.pop(call.task_id, None)
        elif call.failed:
            return
        elif call.tool in EDITING_TOOLS:
            if path := call.file_path:
                self._changed.note(path, call.anchor)
                self._failures.files_were_edited()
        elif call.tool in REPORTING_TOOLS or call.tool == MONITOR_TOOL:
            self._launch(call)
        else:
            self._todo_list(call)

    def enter_changes(self, lines: Iterable[str], anchor: str) -> None:
        for line in lines:
            self._changed.restore(line, anchor)
            self._failures.files_were_edited()

    def notice(self, notice: Message) -> None:
        for task, succeeded in notice.ended_tasks.items() if self._background else ():
            self._background.pop(task, None)
            if (call := self._launches.pop(task, None)) and succeeded is False:
                commands = commands_in(call.command, succeeded, folder=call.cwd)
                self._failures.enter(call.command, commands, "", call.anchor)

    def _launch(self, call: ToolCall) -> None:
        if task := call.launched_task:
            text = one_line(f"{task}: {call.description or call.command}", _ENTRY_LENGTH)
            self._background[task], self._launches[task] = (text, call.anchor), call

    def _command(self, call: ToolCall) -> None:
        script = call.command
        self._launch(call)
        if self._stale_cwd and self._stale_cwd != call.cwd:
            self._stale_cwd = ""
        folder = "." if self._stale_cwd else call.cwd
        may_change = call.tool == "Bash" and bool(MAY_CHANGE_FILES.search(script))
        moves_git = "git" in script and bool(_MOVES_GIT.search(script))
        if (
            call.failed
            or may_change
            or moves_git
            or self._failures.may_concern(call)
            or self._changed.may_remake(script)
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
        if _CHANGES_FOLDER.search(script) and call.succeeded and not resets_folder(call.output):
            is_followed = call.cwd_after != call.cwd or path_key(call.cwd) == path_key(
                folder_after(script, call.whole_output, folder)
            )
            self._stale_cwd = "" if is_followed else call.cwd

    def _files(self, command: Command, call: ToolCall, unchanged: set[str]) -> None:
        if command.ran is False:
            return
        git = git_arguments(command)
        if not git and job_of(command):
            self._changed.forget_removals_named_by(command)
        for change in changes_in([command]):
            if change.path in unchanged:
                continue
            self._changed.apply(change, call.anchor, call.cwd)
            if change.change in GONE:
                self._enter_reads()
                self._read.forget(change.path)
        if git[:1] in (["reset"], ["revert"]) and command.passed is not False:
            self._changed.undo(self._commits.undone_by(command))
        if git[:1] == ["reset"] and "--hard" in git and command.passed is not False:
            self._changed.reset(command.folder)
        elif makes_commit(command) and command.passed:
            self._changed.committed(call.anchor, amends="--amend" in git)

    def _enter_reads(self) -> None:
        recent = self._unread[-_RECENT_READS:]
        self._unread.clear()
        for call in recent:
            if not call.failed and call.file_path:
                self._read.note(call.file_path, call.anchor)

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
