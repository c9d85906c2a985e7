"""The session in order: each of the user's messages, directly followed by its answer.

The user's messages are chosen first, by `Spoken`. The rest of the room goes to whole passages, the
worthiest first. A passage's worth falls with the age of its turn and its depth in its text.
"""

import heapq
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import PureWindowsPath
from typing import Literal

from ..claude.transcript.record_types import (
    EDITING_TOOLS,
    PLANNING_TOOLS,
    REPORTING_TOOLS,
    SHELL_TOOLS,
)
from ..claude.transcript.speech import Kind, tagged
from ..claude.transcript.tokens import utf8_size
from ..claude.transcript.tool_output import is_about, references_in
from ..history.messages import Message, Notice, Reply, ToolCall
from ..history.subagents import Subagent, reporter
from ..text import counted, one_line
from .commits import makes_commit, message_of
from .excerpts import (
    MARK_SIZE,
    as_data,
    is_specific,
    lines_of,
    passages,
    substance,
    troubles,
    without_announcement,
)
from .outcomes import cure_of
from .programs import commands_of, job_of, runs_a_check
from .turns import Turn

# A template can give each of these a place of its own.
Topic = Literal["timeline", "reports", "errors", "current_state"]

_WORTH = {
    "last reply": 4.0,
    "brief": 3.0,
    "live plan": 2.0,
    "newest note": 1.6,
    "changes": 1.1,
    "conclusion": 1.0,
    "report": 0.75,
    "check": 0.7,
    "note": 0.6,
    "commit": 0.55,
    "failure": 0.5,
}
_OLDEST_WORTH, _FADING = 0.55, 0.75  # With each later turn, worth falls toward the first.
_IN_PROGRESS_WORTH, _FIRST_WORTH = 1.5, 0.7  # The first turn often sets the course.
_HALF_WORTH_AT = 2500  # Bytes into a text.
_SHORT_PASSAGE = 400
_NEWEST_NOTES = 3
_LEAST_NOTE = 45  # Bytes of substance, for a remark in a finished turn that names nothing.
_STEPS_TO_A_CURE = 40
_LONGEST_REPEAT = 200  # A longer passage is told once, where it is worth the most.
_MOST_NAMES = 12
_MISSES = 60  # So many passages in a row that do not fit show that the room is used.
_TRAILERS = re.compile(r"(?im)^(?:co-authored-by:|signed-off-by:|\W*generated with ).*")
_CUT = "[…]"


@dataclass
class Entry:
    """One thing that the story may tell. Its record is read only once it comes up."""

    position: float
    turn: int
    worth: float
    read: Callable[[], tuple[str, list[str]]]  # Gives its heading and its passages.
    topic: Topic = "timeline"
    is_data: bool = False
    shown: set[int] = field(default_factory=set)

    @cached_property
    def content(self) -> tuple[str, list[str]]:
        return self.read()

    def laid_out(self, passage: str) -> str:
        if self.is_data:
            return as_data(passage.split("\n"))
        # Indented, so that none of it can pass for the user's words or the recap's own lines.
        return "\n".join(f"  {line}" if line else "" for line in passage.split("\n"))

    def __str__(self) -> str:
        heading, parts = self.content
        lines = [heading]
        for at, passage in enumerate(parts):
            if at in self.shown:
                lines.append(self.laid_out(passage))
            elif at == 0 or at - 1 in self.shown:
                lines.append(self.laid_out(_CUT))
        if len(lines) == 2 and "\n" not in lines[1] and not self.is_data:
            return f"{heading} {lines[1].strip()}"
        return "\n".join(lines)


def chosen_entries(
    turns: list[Turn],
    kept: Container[str],
    task_starts_at: int,
    restored: str,
    room: int,
    subagents: list[Subagent],
) -> list[Entry]:
    """Return those that fit, in order. The working set has the steps from `task_starts_at` on."""
    entries = [*_Finder(turns, kept, task_starts_at, restored, subagents).entries()]
    heap = [(-entry.worth, -entry.position, at, 0, 0) for at, entry in enumerate(entries)]
    heapq.heapify(heap)
    told: set[str] = set()
    chosen: list[Entry] = []
    misses = 0
    while heap and misses < _MISSES:
        rank, age, at, index, depth = heapq.heappop(heap)
        entry = entries[at]
        heading, parts = entry.content
        if not heading:
            continue
        passage = parts[index] if parts else ""
        cost = utf8_size(entry.laid_out(passage)) + 1
        # Its size is known only now. A long passage waits behind shorter ones of like worth.
        worth = _worth_at(entry, depth + max(cost - _SHORT_PASSAGE, 0) // 2)
        if -rank > worth and heap and -heap[0][0] > worth:
            heapq.heappush(heap, (-worth, age, at, index, depth))
            continue
        if not entry.shown:
            cost += utf8_size(heading) + (MARK_SIZE // 4 if len(parts) > 1 else 2)
        elif index - 1 not in entry.shown:
            cost += MARK_SIZE // 4
        if passage in told and (len(passage) > _LONGEST_REPEAT or (entry.is_data and not index)):
            cost = 0
        elif cost <= room:
            chosen += [] if entry.shown else [entry]
            room, misses = room - cost, 0
            entry.shown.add(index)
            told.update([passage] if passage else [])
        else:
            misses += 1
        if index + 1 < len(parts) and (entry.shown or not entry.is_data):
            depth += cost
            heapq.heappush(heap, (-_worth_at(entry, depth), age, at, index + 1, depth))
    return sorted(chosen, key=lambda entry: entry.position)


def _worth_at(entry: Entry, depth: int) -> float:
    return entry.worth * _HALF_WORTH_AT / (_HALF_WORTH_AT + depth)


class _Finder:
    """Lists what each turn has to tell, from the index alone."""

    def __init__(
        self,
        turns: list[Turn],
        kept: Container[str],
        task_starts_at: int,
        restored: str,
        subagents: list[Subagent],
    ) -> None:
        self._subagents = subagents
        self._turns, self._kept, self._task, self._restored = turns, kept, task_starts_at, restored
        calls = (call for turn in turns for call in turn.calls if call.tool in PLANNING_TOOLS)
        self._newest_plan = max((call.position for call in calls), default=None)
        replies = (r for turn in reversed(turns) for r in reversed(turn.conclusions))
        self._last_reply = next((reply for reply in replies if reply.uuid not in kept), None)

    def entries(self) -> Iterator[Entry]:
        for number, turn in enumerate(self._turns):
            later = len(self._turns) - 1 - number
            recency = _OLDEST_WORTH + (1 - _OLDEST_WORTH) * _FADING**later
            if turn.is_in_progress:
                recency = _IN_PROGRESS_WORTH
            elif number == 0:
                recency = max(recency, _FIRST_WORTH)
            messages = [message for message in turn.messages if message.uuid not in self._kept]
            for entry in self._of_turn(turn, number, messages):
                entry.worth *= recency
                yield entry

    def _of_turn(self, turn: Turn, number: int, messages: list[Message]) -> Iterator[Entry]:
        notes = [m for m in messages if isinstance(m, Reply) and m not in turn.conclusions]
        newest = notes[-_NEWEST_NOTES:] if turn.is_in_progress else []
        calls = [message for message in messages if isinstance(message, ToolCall)]
        if turn.request and turn.is_briefed and 0 < number < len(self._turns) - 1:
            yield Entry(
                turn.request.position, number, _WORTH["brief"], partial(_notice, turn.request)
            )
        for message in messages:
            if isinstance(message, Reply):
                yield self._reply(message, number, message in turn.conclusions, message in newest)
            elif isinstance(message, Notice) and not (turn.is_in_progress and _is_brief(message)):
                read = partial(_notice, message, self._subagents)
                yield Entry(message.position, number, _WORTH["report"], read, "reports", True)
        for at, call in enumerate(calls):
            yield from self._of_call(call, turn, number, calls[at + 1 : at + _STEPS_TO_A_CURE])
        if edits := [call for call in calls if call.tool in EDITING_TOOLS]:
            place = messages[-1].position + 0.5
            yield Entry(place, number, _WORTH["changes"], partial(_changes, edits))
        if older := [
            call for call in calls if call.position < self._task and call.tool in SHELL_TOOLS
        ]:
            read = partial(_last_check, older)
            yield Entry(older[-1].position + 0.25, number, _WORTH["check"], read, is_data=True)

    def _reply(self, reply: Reply, turn: int, concludes: bool, is_newest: bool) -> Entry:
        def read() -> tuple[str, list[str]]:
            text = reply.text
            if not (concludes or is_newest):
                is_telling = self._turns[turn].is_in_progress or is_specific(text)
                is_idle = substance(text) < (1 if is_telling else _LEAST_NOTE)
                text = "" if is_idle else without_announcement(text)
            parts = passages(text)
            return f"Assistant [{reply.anchor}]:" if parts else "", parts

        if reply is self._last_reply:
            return Entry(reply.position, turn, _WORTH["last reply"], read, "current_state")
        kind = "conclusion" if concludes else "newest note" if is_newest else "note"
        return Entry(reply.position, turn, _WORTH[kind], read)

    def _of_call(
        self, call: ToolCall, turn: Turn, number: int, later: list[ToolCall]
    ) -> Iterator[Entry]:
        def entry(
            kind: str, read: Callable[[], tuple[str, list[str]]], topic: Topic, is_data: bool = True
        ) -> Entry:
            # Just before any words of the user's in the result, which answer it.
            return Entry(call.position - 0.5, number, _WORTH[kind], read, topic, is_data)

        if call.tool in PLANNING_TOOLS:
            is_live = call.position == self._newest_plan and call.position >= self._task
            read = partial(_plan, call, is_live, self._restored)
            yield entry("live plan" if is_live else "changes", read, "reports", False)
        elif call.tool in REPORTING_TOOLS:
            yield entry("report", partial(_report, call, self._subagents), "reports")
        elif call.tool == "SendUserMessage":
            read = partial(_said, f"Assistant [{call.anchor}]:", call)
            yield entry("conclusion", read, "timeline", False)
        elif call.may_have_failed:
            yield entry("failure", partial(_failure, call, later, self._task), "errors")
        elif call.tool not in EDITING_TOOLS and call.tool != "Read":
            pointing = turn if call.position < self._task else None
            yield entry("commit", partial(_commit_or_page, call, pointing), "timeline")


def _said(heading: str, call: ToolCall) -> tuple[str, list[str]]:
    parts = passages(call.message)
    return heading if parts else "", parts


def _plan(call: ToolCall, is_live: bool, restored: str) -> tuple[str, list[str]]:
    """A plan that is finished, replaced or restored by the client shrinks to its title."""
    parts = passages(call.plan)
    verdict = "not approved" if call.failed else "approved"
    heading = f"Assistant's plan, {verdict} [{call.anchor}]:"
    if not parts:
        return "", []
    if is_live and call.plan.strip()[:500] not in restored:
        return heading, parts
    return f"{heading} {one_line(parts[0].partition(chr(10))[0].strip('*'), 150)}", []


def _report(call: ToolCall, subagents: Sequence[Subagent]) -> tuple[str, list[str]]:
    if call.failed or not call.is_report:
        return "", []
    about = one_line(call.description or call.task_id, 80)
    parts = _report_passages(call.output)
    return _report_heading(
        about, call.result_anchor, reporter(subagents, call)
    ) if parts else "", parts


def _report_heading(about: str, anchor: str, subagent: Subagent | None) -> str:
    steps = f" (for its steps, recall the anchor {subagent.name}/)" if subagent else ""
    return f"Subagent's report ({about}) [{anchor}]{steps}:"


def _report_passages(report: str) -> list[str]:
    """Leave out the client's figures at its end, and any opening that only announces it."""
    parts = passages(re.sub(r"(?s)<usage>.*?</usage>\s*$", "", report))
    if len(parts) > 1 and not substance(parts[0]):
        return parts[1:]
    first, _, rest = parts[0].partition("\n") if parts else ("", "", "")
    return [rest, *parts[1:]] if rest and first.endswith(":") and not substance(first) else parts


def _notice(notice: Message, subagents: Sequence[Subagent] = ()) -> tuple[str, list[str]]:
    """What a background task or another agent sent, and the output of the user's `!` commands."""
    if notice.kind is Kind.TASK_NOTICE:
        summary = one_line(tagged(notice.text, "summary"), 150)
        if report := tagged(notice.text, "result"):
            heading = _report_heading(summary, notice.anchor, reporter(subagents, notice))
            return heading, _report_passages(report)
        return (f"Background task [{notice.anchor}]:", [summary]) if summary else ("", [])
    if notice.kind is Kind.BRIEF:
        return f"The parent agent, not the user [{notice.anchor}]:", passages(notice.text)
    if notice.kind is Kind.AGENT_MESSAGE:
        return f"Another agent, not the user [{notice.anchor}]:", passages(notice.text)
    if notice.kind is Kind.COMMAND_OUTPUT and (output := tagged(notice.text, "bash-stdout")):
        return f"Its output [{notice.anchor}]:", passages(output)
    return "", []


def _changes(edits: list[ToolCall]) -> tuple[str, list[str]]:
    names = [*dict.fromkeys(_file_name(call) for call in edits if not call.failed)]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [counted(len(names) - _MOST_NAMES, "more file")]
    return f"Edited in this turn: {', '.join(names)}." if names else "", []


def _file_name(call: ToolCall) -> str:
    """The ledger has the whole path."""
    return one_line(PureWindowsPath(call.file_path).name, 80)


def _last_check(calls: list[ToolCall]) -> tuple[str, list[str]]:
    """The turn's last run of the tests or the build, unless it is told as a failure."""
    for call in reversed(calls[-_STEPS_TO_A_CURE:]):
        if runs_a_check(call):
            lines = [line for line in lines_of(call.output[-2000:]) if line.strip()]
            if call.failed or not call.has_output:
                break
            heading = f"Checked [{call.result_anchor}]: {one_line(call.command, 150)}"
            return heading, ["\n".join(lines[-2:])]
    return "", []


def _failure(call: ToolCall, later: list[ToolCall], task: int) -> tuple[str, list[str]]:
    """A command that failed, with what cured it. A look that finds nothing teaches nothing."""
    if not (
        call.failed and call.ran and any(map(job_of, commands_of(call) if call.command else ()))
    ):
        return "", []
    lines = [line for line in lines_of(call.output[-100_000:]) if line.strip()]
    named = list(troubles(lines))
    telling = sorted({*named[:3], *named[-1:]}) or range(max(len(lines) - 2, 0), len(lines))
    heading = f"Failed [{call.result_anchor}]: {one_line(call.command, 150)}"
    if cure := cure_of(call, later):
        between = later[: later.index(cure)]
        edited = [
            _file_name(each) for each in between if each.tool in EDITING_TOOLS and not each.failed
        ]
        heading += f"\nSucceeded at {cure.result_anchor}"
        if cure.command != call.command:
            heading += f" as part of ({one_line(cure.command, 70)})"
        if edited:
            heading += f", after edits to {', '.join([*dict.fromkeys(edited)][:4])}"
        heading += ". The failure had been:" if telling else "."
    elif call.position >= task:
        return "", []  # The working set has it.
    return heading, ["\n".join(lines[at] for at in telling)] if telling else []


def _commit_or_page(call: ToolCall, turn: Turn | None) -> tuple[str, list[str]]:
    """A commit's message gives reasons. A page or issue that the user named gives the task."""
    if "commit" in call.command and call.succeeded:
        for command in filter(makes_commit, commands_of(call)):
            if parts := passages(_TRAILERS.sub("", message_of(command))):
                return f"Commit message [{call.anchor}]:", parts
    if turn and turn.request and is_about(call.subject, references_in(turn.request.text[:2000])):
        parts = passages(call.output)
        heading = f"{one_line(call.tool, 80)} [{call.result_anchor}]: {one_line(call.subject, 150)}"
        return heading if parts else "", parts
    return "", []


def _is_brief(notice: Notice) -> bool:
    """Those of the turn in progress stand whole, above the story."""
    return notice.kind is Kind.BRIEF
