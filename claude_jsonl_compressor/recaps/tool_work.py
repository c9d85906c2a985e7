"""The few lines of a tool's input and output that mattered."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PureWindowsPath
from typing import NamedTuple

from ..claude.transcript import Flag
from ..claude.transcript.content import content_text, strings
from ..claude.transcript.exchanges import Exchange, input_in, result_in, subject_of
from ..claude.transcript.parsing import as_text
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
    was_not_run,
    without_reminder,
)
from ..history.timeline import Source
from ..text import one_line, printable
from . import pieces
from .passages import Passage, Telling, Turn
from .shell import commits_in

_SILENT_TOOLS = TODO_TOOLS | VERBATIM_TOOLS - {"SendUserMessage"}
_PROSE_FILES = (".md", ".mdx", ".txt", ".rst", ".adoc")
_LONGEST_OUTPUT, _LONGEST_DOCUMENT, _SUBJECT = 100_000, 6000, 70
_STEPS_TO_A_CURE = 40
_TRAILERS = re.compile(r"(?im)^(?:co-authored-by:|signed-off-by:|\W*generated with ).*")


class Step:
    """One exchange, read once."""

    def __init__(self, source: Source, exchange: Exchange) -> None:
        self.source, self.exchange, self.tool = source, exchange, exchange.tool
        self.input = input_in(source.body(exchange.caller), exchange.call)
        self.subject = subject_of(self.input)

    @cached_property
    def _result(self) -> tuple[str, bool]:
        block = result_in(self.source.body(self.exchange.result), self.exchange.call)
        text = without_reminder(content_text(block.get("content")))
        if len(text) > _LONGEST_OUTPUT:
            text = f"{text[: _LONGEST_OUTPUT // 2]}\n…\n{text[-_LONGEST_OUTPUT // 2 :]}"
        return printable(text) if "\x1b" in text or "\r" in text else text, bool(
            block.get("is_error")
        )

    @property
    def output(self) -> str:
        return self._result[0]

    @property
    def failed(self) -> bool:
        return bool(self.exchange.result.flags & Flag.ERROR) and self._result[1]

    @property
    def label(self) -> str:
        """The ledger has the whole path of a file."""
        subject = PureWindowsPath(self.subject).name if "file_path" in self.input else self.subject
        if self.tool in SHELL_TOOLS and len(subject) > _SUBJECT:
            subject = as_text(self.input.get("description")) or subject
        return one_line(subject, _SUBJECT)

    @property
    def anchor(self) -> str:
        return self.source.anchor(self.exchange.result)


class Context(NamedTuple):
    place: int
    turn: Turn
    references: set[str]  # The pages and issues that the user pointed at.
    names: set[str]  # Those that the assistant went on to use.
    cure: str


def cures(steps: list[Step]) -> dict[Step, str]:
    """For each failure: where that call next succeeded, and what was edited meanwhile."""
    found = {}
    for at, step in enumerate(steps):
        edited: dict[str, None] = {}
        for later in steps[at + 1 : at + _STEPS_TO_A_CURE] if step.failed and step.subject else ():
            if later.failed:
                continue
            if later.tool == step.tool and step.subject.strip("()") in later.subject:
                form = f" as part of ({later.label})" * (later.subject != step.subject)
                after = f", after edits to {', '.join(list(edited)[:4])}" * bool(edited)
                found[step] = f"Succeeded at {later.anchor}{form}{after}."
                break
            if later.tool in EDITING_TOOLS:
                edited[later.label] = None
    return found


def passages_of(step: Step, context: Context) -> Iterator[Passage]:
    if step.tool in _SILENT_TOOLS:
        return
    call = step.source.anchor(step.exchange.caller)
    for anchor, found in (
        (call, _of_input(step, context)),
        (step.anchor, _of_output(step, context)),
    ):
        if found:
            telling, what, text, spans = found
            label = f" ({step.label})" * bool(step.label and telling is not Telling.PLAN)
            sequel = context.cure * (telling is Telling.ERROR)
            yield Passage(
                context.place, context.turn, telling, anchor, what + label, text, spans, sequel
            )


_Found = tuple[Telling, str, str, list[pieces.Span]] | None


def _of_input(step: Step, context: Context) -> _Found:
    tool = one_line(step.tool, 50)
    if step.tool in PLANNING_TOOLS:
        plan = as_text(step.input.get("plan"))
        verdict = "not approved" if step.failed else "approved"
        return Telling.PLAN, f"Assistant's plan, {verdict}", plan, pieces.prose(plan)
    if step.failed:
        return None
    if step.tool == "SendUserMessage":
        said = as_text(step.input.get("message"))
        return Telling.CONCLUSION, "Assistant", said, pieces.prose(said)
    if step.tool in SHELL_TOOLS and (commits := commits_in(step.subject)):
        message = _TRAILERS.sub("", commits[0].message)
        return Telling.COMMIT, "Commit message", message, pieces.prose(message, 1500)
    if step.tool in EDITING_TOOLS:
        new = step.input.get("content") or step.input.get("new_string") or step.input.get("edits")
        text = "\n".join(strings(new)) if "edits" not in step.input else ""
        if step.subject.endswith(_PROSE_FILES):
            return Telling.DOCUMENT, f"{tool} input", text, pieces.prose(text, _LONGEST_DOCUMENT)
        added = pieces.new_code(text, as_text(step.input.get("old_string")))
        used = pieces.lines_with(text, context.names, 2)
        return Telling.SOURCE, f"{tool} input", text, pieces.apart([*used, *added])
    return None


def _of_output(step: Step, context: Context) -> _Found:
    if step.exchange.result.flags & Flag.PERSON or step.tool in PLANNING_TOOLS:
        return None
    tool = one_line(step.tool, 50)
    if step.failed:
        # A slip in using a tool teaches nothing, but a refusal does.
        if step.output.startswith("<tool_use_error>"):
            return None
        what = "not run" if was_not_run(step.output) else "error"
        return Telling.ERROR, f"{tool} {what}", step.output, pieces.trouble(step.output)
    if step.tool in ACKNOWLEDGING_TOOLS or is_launch_notice(output := step.output):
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
