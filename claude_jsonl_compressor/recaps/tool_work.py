"""The few lines of a tool's input and output that mattered."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import NamedTuple

from ..claude.transcript.record_types import (
    ACKNOWLEDGING_TOOLS,
    EDITING_TOOLS,
    PLANNING_TOOLS,
    REPORTING_TOOLS,
    SHELL_TOOLS,
    TODO_TOOLS,
    VERBATIM_TOOLS,
)
from ..claude.transcript.tool_output import (
    COMMIT,
    is_about,
    is_launch_notice,
)
from ..history import ToolCall
from ..text import one_line, printable
from . import pieces
from .commits import makes_commit, message_of
from .outcomes import cure_of
from .passages import Passage, Telling, Turn
from .programs import commands_of
from .shell import Command

_SILENT_TOOLS = TODO_TOOLS | VERBATIM_TOOLS - {"SendUserMessage"}
_PROSE_FILES = (".md", ".mdx", ".txt", ".rst", ".adoc")
_LONGEST_OUTPUT, _LONGEST_DOCUMENT, _SUBJECT = 100_000, 6000, 70
_STEPS_TO_A_CURE = 40
_TRAILERS = re.compile(r"(?im)^(?:co-authored-by:|signed-off-by:|\W*generated with ).*")


def _output(step: ToolCall) -> str:
    text = step.output
    if len(text) > _LONGEST_OUTPUT:
        text = f"{text[: _LONGEST_OUTPUT // 2]}\n…\n{text[-_LONGEST_OUTPUT // 2 :]}"
    return printable(text) if "\x1b" in text or "\r" in text else text


def _label(step: ToolCall) -> str:
    """The ledger has the whole path of a file."""
    subject = PureWindowsPath(step.file_path).name or step.subject
    if step.tool in SHELL_TOOLS and len(subject) > _SUBJECT:
        subject = step.description or subject
    return one_line(subject, _SUBJECT)


class Context(NamedTuple):
    place: int
    turn: Turn
    references: set[str]  # The pages and issues that the user pointed at.
    names: set[str]  # Those that the assistant went on to use.
    cure: str


def cures(steps: list[ToolCall]) -> dict[ToolCall, str]:
    """For each failure: where that call next succeeded, and what was edited meanwhile."""
    found = {}
    for at, step in enumerate(steps):
        if not (step.failed and step.subject):
            continue
        later = steps[at + 1 : at + _STEPS_TO_A_CURE]
        if cure := cure_of(step, later):
            between = later[: later.index(cure)]
            edited = [_label(s) for s in between if s.tool in EDITING_TOOLS and not s.failed]
            form = f" as part of ({_label(cure)})" if cure.subject != step.subject else ""
            after = (
                f", after edits to {', '.join(list(dict.fromkeys(edited))[:4])}" if edited else ""
            )
            found[step] = f"Succeeded at {cure.result_anchor}{form}{after}."
    return found


def passages_of(step: ToolCall, context: Context) -> Iterator[Passage]:
    if step.tool in _SILENT_TOOLS:
        return
    call = step.anchor
    for anchor, found in (
        (call, _of_input(step, context)),
        (step.result_anchor, _of_output(step, context)),
    ):
        if found:
            telling, what, text, spans = found
            label = f" ({_label(step)})" * bool(_label(step) and telling is not Telling.PLAN)
            sequel = context.cure * (telling is Telling.ERROR)
            yield Passage(
                context.place, context.turn, telling, anchor, what + label, text, spans, sequel
            )


_Found = tuple[Telling, str, str, list[pieces.Span]] | None


def _of_input(step: ToolCall, context: Context) -> _Found:
    tool = one_line(step.tool, 50)
    if step.tool in PLANNING_TOOLS:
        plan = step.plan
        verdict = "not approved" if step.failed else "approved"
        return Telling.PLAN, f"Assistant's plan, {verdict}", plan, pieces.prose(plan)
    if step.failed:
        return None
    if step.tool == "SendUserMessage":
        said = step.message
        return Telling.CONCLUSION, "Assistant", said, pieces.prose(said)
    if "git" in step.command and (commits := [c for c in commands_of(step) if _committed(c, step)]):
        message = _TRAILERS.sub("", message_of(commits[0]))
        return Telling.COMMIT, "Commit message", message, pieces.prose(message, 1500)
    if step.tool in EDITING_TOOLS:
        text = step.new_text
        if step.subject.endswith(_PROSE_FILES):
            return Telling.DOCUMENT, f"{tool} input", text, pieces.prose(text, _LONGEST_DOCUMENT)
        added = pieces.new_code(text, step.old_text)
        used = pieces.lines_with(text, context.names, 2)
        return Telling.SOURCE, f"{tool} input", text, pieces.apart([*used, *added])
    return None


def _committed(command: Command, step: ToolCall) -> bool:
    return makes_commit(command) and bool(command.passed or COMMIT.search(step.output))


def _of_output(step: ToolCall, context: Context) -> _Found:
    if step.has_users_words or step.tool in PLANNING_TOOLS:
        return None
    tool = one_line(step.tool, 50)
    if step.failed:
        # A slip in using a tool teaches nothing, but a refusal does.
        if step.output.startswith("<tool_use_error>"):
            return None
        what = "error" if step.ran else "not run"
        error = _output(step)
        return Telling.ERROR, f"{tool} {what}", error, pieces.trouble(error)
    if step.tool in ACKNOWLEDGING_TOOLS or is_launch_notice(output := _output(step)):
        return None
    if step.tool in REPORTING_TOOLS:
        return Telling.REPORT, "Subagent's report", output, pieces.prose(output)
    if is_about(step.subject, context.references):
        return Telling.SUBJECT, f"{tool} output", output, pieces.prose(output, _LONGEST_DOCUMENT)
    used = pieces.lines_with(output, (name for name in context.names if name not in step.subject))
    if step.tool == "Read":
        return Telling.SOURCE, f"{tool} output", output, used
    runs = step.tool in SHELL_TOOLS or step.tool == "BashOutput"
    is_empty = len(output) < 50 and output.endswith("no output)")
    if runs and (is_empty or COMMIT.search(output)):  # The ledger has a commit.
        return None
    if runs and (verdict := pieces.outcome(output)):
        return Telling.OUTCOME, f"{tool} output", output, pieces.apart([*verdict, *used])
    telling = Telling.USED if used else Telling.OTHER
    return telling, f"{tool} output", output, used or pieces.opening(output)
