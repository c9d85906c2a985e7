"""What the conversation showed of each file, with the later edits applied."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import groupby

from ..claude.transcript.record_types import EDITING_TOOLS, REPORTING_TOOLS
from ..history.messages import Notice, ToolCall
from ..patterns import any_word
from ..text import printable
from .file_changes import changes_in, may_change_files
from .programs import commands_of, git_arguments, is_within, job_of, path_key
from .shell import Command

# Starting on a literal lets the search skip from line to line.
_NUMBERED = re.compile(r"\n *(\d+)(?:[\t→](.*))?$", re.MULTILINE)
# Commands that change files which they need not name.
_NAMES_A_FORMATTER = any_word(
    "fmt format gofmt goimports rustfmt black isort prettier patch codemod"
)
_FIXES = re.compile(r"--(?:fix|write)\b")
_GIT_REWRITES = re.compile(
    r"\b(?:checkout|switch|stash|pull|merge|rebase|reset|revert|cherry-pick|apply|am|restore)\b"
)
_LOOKS_ONLY = re.compile("cat|head|tail|e?grep|rg|wc|ls|diff|git|gh|stat|file|find|nl|sed|awk|echo")
SHORTEST_TELLING_LINE = 12  # A shorter one, such as `else:`, may be from anywhere.
_LONGEST_EDIT = 1_000_000  # Bytes. To follow each line of more would take too much memory.


@dataclass(slots=True)
class Line:
    text: str
    number: int | None  # Where it is known.
    seen_at: int  # The step that last showed it.
    is_edited: bool = False


@dataclass(slots=True)
class FileView:
    path: str
    anchor: str = ""
    step: int = 0  # The last that read or changed it.
    edits: int = 0
    runs: list[list[Line]] = field(default_factory=list)  # Each has lines that follow one another.
    doubt: str = ""  # What may have changed it since.
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = _name(self.path)

    @property
    def lines(self) -> list[Line]:
        return [line for run in self.runs for line in run]

    def read(self, lines: list[Line]) -> None:
        if not self.runs and [line.number for line in lines] == [*range(1, len(lines) + 1)]:
            self.runs, self.doubt = [lines], ""
            return
        fresh = {line.number: line for line in lines}
        known = [line for line in self.lines if line.number in fresh]
        if any(line.text != fresh[line.number].text for line in known):
            self.runs = []  # Something changed the file unseen.
        for line in known if self.runs else ():
            fresh[line.number].is_edited = line.is_edited
        unplaced = [
            part for run in self.runs if run[0].number is None for part in _apart_from(lines, run)
        ]
        others = [line for line in self.lines if line.number and line.number not in fresh]
        if not (others or unplaced):
            self.doubt = ""
        ordered = sorted([*others, *lines], key=lambda line: line.number or 0)
        runs = groupby(enumerate(ordered), lambda pair: (pair[1].number or 0) - pair[0])
        self.runs = [*([line for _, line in run] for _, run in runs), *unplaced]

    def write(self, text: str) -> None:
        lines = enumerate(text.removesuffix("\n").split("\n"), 1)
        self.runs, self.doubt = [[Line(line, n, self.step, True) for n, line in lines]], ""

    def edit(self, old: str, new: str, everywhere: bool) -> None:
        if not old:
            self.write(new)
            return
        is_applied = False
        for run in self.runs:
            at = 0
            while (everywhere or not is_applied) and (at := f"{_text(run)}\n".find(old, at)) >= 0:
                self._replace(run, at, old, new)
                at, is_applied = at + len(new), True
        if not is_applied:
            self._edit_out_of_sight(old, new)
        self.runs = [run for run in self.runs if run]

    def _replace(self, run: list[Line], at: int, old: str, new: str) -> None:
        text = f"{_text(run)}\n"
        first, start = text.count("\n", 0, at), text.rfind("\n", 0, at) + 1
        end = text.find("\n", at + len(old) - 1) + 1
        if old.endswith("\n") and new and not new.endswith("\n"):  # It joins the next line.
            end = text.find("\n", end) + 1 or end
        count, number = text.count("\n", start, end), run[first].number
        result = text[start:at] + new + text[at + len(old) : end]
        texts = result.removesuffix("\n").split("\n") if result else []
        for line in self.lines if len(texts) != count else ():
            if not number:  # Any line may have moved.
                line.number = None
            elif line.number and line.number >= number + count:
                line.number += len(texts) - count
        run[first : first + count] = [
            Line(line, number and number + n, self.step, True) for n, line in enumerate(texts)
        ]

    def _edit_out_of_sight(self, old: str, new: str) -> None:
        """The old text lay beyond what was shown, or only partly in it, or the file had changed."""
        gone = {line.strip() for line in old.split("\n") if len(line.strip()) > 3}
        runs: list[list[Line]] = []
        for run in self.runs:
            parts = groupby(run, lambda line: any(text in line.text for text in gone))
            runs += [list(part) for is_gone, part in parts if not is_gone]
        for line in self.lines if old.count("\n") != new.count("\n") else ():
            line.number = None
        added = [Line(line, None, self.step, True) for line in new.strip("\n").split("\n")]
        self.runs = [*runs, added] if new.strip() else runs


def _numbered_lines(output: str, step: int) -> list[Line]:
    found = _NUMBERED.findall(f"\n{printable(output)}")
    return [Line(text, int(number), step) for number, text in found]


def _text(lines: list[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _apart_from(read: list[Line], run: list[Line]) -> list[list[Line]]:
    """Return the parts of a run that a read does not overlap. An edit would miss a second copy."""
    texts, repeated = [line.text for line in read], set[int]()
    for shift in range(1 - len(read), len(run)):
        overlap = range(max(shift, 0), min(shift + len(read), len(run)))
        if all(run[at].text == texts[at - shift] for at in overlap):
            repeated.update(overlap)
    parts = groupby(enumerate(run), lambda pair: pair[0] in repeated)
    return [[line for _, line in part] for is_repeated, part in parts if not is_repeated]


class FileViews:
    """The views, while the calls are entered in order."""

    def __init__(self) -> None:
        self.views: dict[str, FileView] = {}
        # Each line that an edit took away, with its step, by its last characters.
        self._replaced: dict[str, dict[str, int]] = {}
        self.changed: dict[str, int] = {}  # Each file's name, with the step of its last change.

    def enter(self, call: ToolCall, step: int) -> None:
        if call.tool == "Read" and not call.failed:
            if lines := _numbered_lines(call.output, step):
                self._touched(call, step, call.result_anchor).read(lines)
        elif call.tool in EDITING_TOOLS and call.succeeded:
            self._edit(call, step)
        elif call.command and call.ran:
            self._command(call, step)
        elif (
            call.tool in REPORTING_TOOLS
            and not call.failed
            and (call.is_report or call.launched_task)
        ):
            for view in self.views.values():
                if view.name in call.output or view.name in call.input.brief:
                    view.doubt = f"A subagent may have changed it since [{call.anchor}]."

    def changed_outside(self, notice: Notice, step: int) -> None:
        """The client shows the new lines of a file that the user or a program has changed."""
        path = notice.content.attached_file
        was_shown = path_key(path) in self.views
        self.forget(path, step)
        if was_shown and (lines := _numbered_lines(notice.text, step)):
            view = self.views[path_key(path)] = FileView(path, notice.anchor, step)
            view.read(lines)

    def ends_in_replaced(self, step: int, text: str) -> bool:
        """Whether a line of a step's output ends in one that a later edit took away."""
        alike = self._replaced.get(text[-SHORTEST_TELLING_LINE:])
        return alike is not None and any(text.endswith(k) and at > step for k, at in alike.items())

    def forget(self, path: str, step: int) -> None:
        """Drop what was shown of a file, a folder or a glob that has changed in an unseen way."""
        self.changed[_name(path)] = step
        wanted, is_glob = path_key(path), not {"*", "?", "["}.isdisjoint(path)
        for key in list(self.views):
            is_relative = not path.startswith(("/", "~")) and key.endswith(f"/{wanted}")
            if is_within(key, path) or is_relative or (is_glob and fnmatchcase(key, wanted)):
                self.changed[self.views.pop(key).name] = step

    def _touched(self, call: ToolCall, step: int, anchor: str) -> FileView:
        view = self.views.setdefault(path_key(call.file_path), FileView(call.file_path))
        view.anchor, view.step = anchor, step
        return view

    def _edit(self, call: ToolCall, step: int) -> None:
        if call.tool == "NotebookEdit" or call.exchange.caller.length > _LONGEST_EDIT:
            self.forget(call.file_path, step)
            return
        view = self._touched(call, step, call.anchor)
        before = {line.text.strip() for line in view.lines}
        self.changed[view.name] = step
        if call.tool == "Write":
            view.write(printable(call.new_text))
        for old, new, everywhere in call.edits:
            view.edit(printable(old), printable(new), everywhere)
            view.edits += 1
            before.update(line.strip() for line in old.split("\n"))
        after = {line.text.strip() for line in view.lines}
        for line in before - after:
            if len(line) >= SHORTEST_TELLING_LINE:
                self._replaced.setdefault(line[-SHORTEST_TELLING_LINE:], {})[line] = step

    def _command(self, call: ToolCall, step: int) -> None:
        script = call.command
        named = [view for view in self.views.values() if view.name in script]
        may_rewrite = _may_format(script) or ("git" in script and _GIT_REWRITES.search(script))
        if not (named or may_rewrite or may_change_files(script)):
            return
        commands = [command for command in commands_of(call) if command.ran is not False]
        for change in changes_in(commands):
            self.forget(change.path, step)
        doubt = f"A command may have changed it since [{call.anchor}]."
        for command in commands:
            if may_rewrite and _rewrites_any(command):
                doubted = list(self.views.values())
            else:
                doubted = [view for view in named if view.name in command.text + command.heredoc]
                doubted = doubted if doubted and _may_write(command) else []
            for view in doubted:
                view.doubt = doubt


def _may_format(script: str) -> bool:
    return _NAMES_A_FORMATTER(script) or bool(_FIXES.search(script))


def _only_looks(command: Command) -> bool:
    in_place = any(word.startswith("-i") for word in command.words) and command.program != "grep"
    return bool(_LOOKS_ONLY.fullmatch(command.program)) and not in_place


def _rewrites_any(command: Command) -> bool:
    if git := git_arguments(command):
        return bool(_GIT_REWRITES.fullmatch(git[0]))
    is_dry = "--check" in command.words
    return _may_format(command.text) and not (is_dry or _only_looks(command))


def _may_write(command: Command) -> bool:
    job = job_of(command)
    return not (_only_looks(command) or (job and job.kind))


def _name(path: str) -> str:
    return path_key(path).rstrip("/").rpartition("/")[2]
