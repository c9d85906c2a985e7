"""The subagents that a history started, and their own histories."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from ..claude.store.subagents import AgentFile, agent_files, agent_files_in_project, agents_folder
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import (
    DELEGATING_TOOLS,
    MESSAGING_TOOL,
    REPORTING_TOOLS,
    WORKFLOW_TOOL,
)
from ..claude.transcript.speech import Kind, tagged
from ..text import one_line
from .history import History, open_file
from .layers import Source
from .messages import Message, ToolCall

_RANDOM_ID = re.compile(r"a?[0-9a-f]+")
_NAME_LENGTH = 10


class Subagent(NamedTuple):
    id: str
    path: Path
    call: str  # The id of the call that started it.
    description: str
    sent: Mapping[str, list[bool]]  # Its parent's messages to agents: whether each sending is live.

    @property
    def name(self) -> str:
        """What stands before its anchors."""
        return self.id[:_NAME_LENGTH] if _RANDOM_ID.fullmatch(self.id) else self.id


class _Started:
    """What the calls say of the agents that they started, while they are entered in order."""

    def __init__(self) -> None:
        self.named: dict[str, str] = {}  # For each agent's id, the call's.
        self.descriptions: dict[str, str] = {}
        self.workflows = ""

    def extend(self, history: History, start: int) -> None:
        for call in history.calls(DELEGATING_TOOLS, start=start):
            self.descriptions[call.exchange.call] = one_line(call.description, 80)
            if call.tool == WORKFLOW_TOOL:
                self.workflows += call.output
            elif call.agent_id:
                self.named[call.agent_id] = call.exchange.call


def subagents_of(history: History) -> list[Subagent]:
    """Return those that a live call started, and whose file is there, oldest first. Not nested."""
    if not history.positions(tools=DELEGATING_TOOLS):
        return []
    started = history.fold("subagents", _Started, lambda own, at: own.extend(history, at))
    named, descriptions, workflows = started.named, started.descriptions, started.workflows
    if not (files := _candidates(history, set(named))):
        return []
    starts = history.positions(tools=DELEGATING_TOOLS | {MESSAGING_TOOL})
    live = {call for at in starts for call in history.records[at].calls}
    live.update(answer.call for answer in history.answers())
    sent = _sent(history, live)
    found: dict[str, Subagent] = {}
    for file in files:
        started_by = file.call or named.get(file.id, "")
        is_live = started_by in live or (file.workflow and file.workflow in workflows)
        if is_live and file.path != history.session.path:
            about = descriptions.get(started_by, "")
            found.setdefault(file.id, Subagent(file.id, file.path, started_by, about, sent))
    order = {call: at for at, call in enumerate(descriptions)}
    return sorted(found.values(), key=lambda each: order.get(each.call, -1))


def reporter(subagents: Iterable[Subagent], message: Message) -> Subagent | None:
    """Return the subagent that a call started or polled, or that a task's notice is about."""
    if isinstance(message, ToolCall):
        call, task = message.exchange.call, message.task_id
        about = (each for each in subagents if each.call == call or each.id == task)
        return next(about, None) if message.tool in REPORTING_TOOLS else None
    if message.kind is not Kind.TASK_NOTICE:
        return None
    task = tagged(message.text.partition("<result>")[0], "task-id")
    return next((each for each in subagents if each.id == task), None)


def open_subagent(subagent: Subagent, parent: History) -> AbstractContextManager[History]:
    """Open its history, less the turns that a rewound message of its parent's began."""

    def standing(source: Source) -> list[Record]:
        briefs = defaultdict(list)
        for record in source.records[1:]:
            if record.flags & Flag.BRIEF:
                brief = source.content(record).full_text
                within = (message for message in subagent.sent if message in brief)
                briefs[max(within, key=len, default="")].append(record.uuid)
        is_live: dict[str, bool] = {}
        for message, uuids in briefs.items():
            sendings = subagent.sent.get(message, [True])
            if len(sendings) != len(uuids):  # Some went to other agents, and we cannot tell which.
                sendings = [any(sendings)] * len(uuids)
            is_live.update(zip(uuids, sendings, strict=True))
        records, stands = list[Record](), True
        for record in source.records:
            if stands := is_live.get(record.uuid, stands):
                records.append(record)
        return records

    places = parent.layers.places.of(subagent.path)
    return open_file(places, None if all(map(all, subagent.sent.values())) else standing)


def _candidates(history: History, named: set[str]) -> list[AgentFile]:
    """A branch or a copy leaves the files in the folder of the session that it is from."""
    paths = [source.path for source in reversed(history.sources)]  # A fork's own copies are first.
    paths += [Path(round_.source_path) for round_ in history.rounds]
    folders = dict.fromkeys(agents_folder(path) for path in paths if path.is_absolute())
    files = agent_files(folders)
    for project in dict.fromkeys(folder.parent.parent for folder in folders):
        if absent := named.difference(file.id for file in files):
            elsewhere = agent_files_in_project(project, absent)
            beside = dict.fromkeys(f.path.parent for f in elsewhere if f.path.parent != project)
            files += elsewhere + agent_files(beside)
    return files


def _sent(history: History, live: set[str]) -> dict[str, list[bool]]:
    sent: dict[str, dict[str, bool]] = defaultdict(dict)
    for source in history.sources:
        for record in source.transcript.find(tools=[MESSAGING_TOOL]):
            for call in record.calls:
                message = source.content(record).tool_input(call).message
                sent[message][call] = call in live
    return {message: [*calls.values()] for message, calls in sent.items() if message}
