"""The client's own state, as far as it lives in a conversation's records."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from ...text import one_line
from .boundary import Boundary
from .content import as_blocks, blocks, blocks_of_type, message_text, strings
from .exchanges import exchanges, input_in, result_in
from .labels import our_text
from .parsing import Json, as_list, as_object, as_text
from .reader import Transcript
from .record import Flag, Record
from .record_types import EDITING_TOOLS, PLANNING_TOOLS
from .speech import tagged

_HOOK_OUTPUTS = ("hook_success", "hook_additional_context")
_PLAN_MODE = ("plan_mode", "plan_mode_reentry")
_PLAN_NOTICES = (*_PLAN_MODE, "plan_mode_exit", "plan_file_reference")
_SCHEDULING_TOOLS = frozenset({"CronCreate", "CronDelete", "ScheduleWakeup"})
_SKILL_FOLDER = re.compile(r"Base directory for this skill: (.+)")


class StartUpOutput(NamedTuple):
    text: str
    command: str  # Empty where the record does not say.
    uuid: str

    def attachment(self) -> Json:
        names = dict.fromkeys(("hookName", "toolUseID", "hookEvent"), "SessionStart")
        if self.command:
            return {"type": "hook_success", "content": self.text, "command": self.command, **names}
        return {"type": "hook_additional_context", "content": [self.text], **names}


def start_up_outputs(files: Iterable[tuple[Transcript, list[Record]]]) -> list[StartUpOutput]:
    """The newest output of each SessionStart hook, with no text twice."""
    commands: dict[str, str] = {}  # By output.
    newest: dict[str, StartUpOutput] = {}
    for transcript, records in files:
        has_any = transcript.has(Flag.BUILT) or any(transcript.has(kind=k) for k in _HOOK_OUTPUTS)
        for record in records if has_any else ():
            if record.subtype in _HOOK_OUTPUTS or record.flags & Flag.BUILT:
                for text in _start_up_texts(transcript.body(record), commands):
                    hook = commands.get(text) or text
                    newest.pop(hook, None)
                    newest[hook] = StartUpOutput(text, commands.get(text, ""), record.uuid)
    return list({output.text: output for output in newest.values()}.values())


def _start_up_texts(body: Json, commands: dict[str, str]) -> list[str]:
    """A hook that prints JSON has two records: one names it, and the next has its context."""
    if row := our_text(body):
        return [row.text.partition("\n")[2]] if row.kind == "start-up" else []
    attachment = as_object(body.get("attachment"))
    if attachment.get("hookEvent") != "SessionStart":
        return []
    texts = [text for text in strings(attachment.get("content")) if text.strip()]
    if command := as_text(attachment.get("command")):
        commands |= dict.fromkeys(texts, command)
        with suppress(ValueError, RecursionError):
            printed = as_object(json.loads(as_text(attachment.get("stdout"))))
            context = as_object(printed.get("hookSpecificOutput")).get("additionalContext")
            commands[as_text(context)] = command
    # An earlier release had a hook of its own here, which repeated the user's words.
    return [text for text in texts if not text.startswith("The conversation was compacted. These")]


def is_in_plan_mode(records: list[Record]) -> bool:
    notices = (r for r in reversed(records) if r.subtype in (*_PLAN_MODE, "plan_mode_exit"))
    return next((record.subtype in _PLAN_MODE for record in notices), False)


def discovered_tools(transcript: Transcript, records: list[Record]) -> list[str]:
    """Those that were loaded with ToolSearch."""
    names: list[object] = []
    for record in transcript.among(records, Flag.BOUNDARY | Flag.TOOL_REFERENCE):
        body = transcript.body(record)
        names += Boundary.of(body).discovered_tools
        for result in blocks(body):
            names += [part.get("tool_name") for part in as_blocks(result.get("content"))]
    return sorted({name for name in names if isinstance(name, str)})


def plan_attachment(transcript: Transcript, records: list[Record]) -> Json | None:
    """The plan file as these records leave it, be it a draft or approved."""
    notices = [record for record in records if record.subtype in _PLAN_NOTICES]
    if not notices and not any(PLANNING_TOOLS.intersection(r.tools) for r in records if r.tools):
        return None
    path = text = ""
    by_result = {e.result.line: e for e in exchanges(records, PLANNING_TOOLS | EDITING_TOOLS)}
    for record in records:
        if record.subtype in _PLAN_NOTICES:
            notice = as_object(transcript.body(record).get("attachment"))
            path = as_text(notice.get("planFilePath")) or path
            text = as_text(notice.get("planContent")) or text
        elif exchange := by_result.get(record.line):
            body = transcript.body(record)
            if result_in(body, exchange.call).get("is_error"):
                continue
            given = input_in(transcript.body(exchange.caller), exchange.call)
            if exchange.tool in PLANNING_TOOLS:
                approved = as_object(body.get("toolUseResult"))
                path = as_text(approved.get("filePath")) or path
                text = as_text(approved.get("plan")) or as_text(given.get("plan")) or text
            elif path and given.get("file_path") == path:
                text = _edited(text, given)
    if not text:
        return None
    return {"type": "plan_file_reference", "planFilePath": path, "planContent": text}


def _edited(text: str, given: Json) -> str:
    if "content" in given:
        return as_text(given["content"])
    for edit in map(as_object, as_list(given.get("edits")) or [given]):
        old, new = as_text(edit.get("old_string")), as_text(edit.get("new_string"))
        text = text.replace(old, new, -1 if edit.get("replace_all") else 1)
    return text


def schedule_attachment(transcript: Transcript, records: list[Record]) -> Json | None:
    """The jobs that these records leave scheduled. A resume schedules them again from this."""
    jobs: dict[str, Json] = {}
    wakeup: Json = {}
    by_result = {e.result.line: e for e in exchanges(records, _SCHEDULING_TOOLS)}
    for record in records:
        if record.subtype == "session_cron_carry":
            carried = as_object(transcript.body(record).get("attachment"))
            tasks = map(as_object, as_list(carried.get("tasks")))
            jobs |= {as_text(job.get("id")): job for job in tasks}
            wakeup = as_object(carried.get("wakeup"))
        elif exchange := by_result.get(record.line):
            body, call = transcript.body(record), transcript.body(exchange.caller)
            if result_in(body, exchange.call).get("is_error"):
                continue
            given, outcome = input_in(call, exchange.call), as_object(body.get("toolUseResult"))
            if exchange.tool == "CronDelete":
                jobs.pop(as_text(given.get("id")), None)
            elif exchange.tool == "ScheduleWakeup":
                due = outcome.get("scheduledFor")
                stated = {"prompt": given.get("prompt"), "reason": given.get("reason")}
                wakeup = {**stated, "scheduledFor": due} if due and not given.get("stop") else {}
            elif outcome.get("id") and not outcome.get("durable"):  # A durable one is on disk.
                jobs[as_text(outcome["id"])] = _job(given, outcome, as_text(call.get("timestamp")))
    if not jobs and not wakeup:
        return None
    carry = {"type": "session_cron_carry", "tasks": list(jobs.values())}
    return {**carry, "wakeup": wakeup} if wakeup else carry


def _job(given: Json, outcome: Json, timestamp: str) -> Json:
    job = {key: given.get(key) for key in ("cron", "prompt")}
    job |= {key: outcome[key] for key in ("id", "recurring", "maxAgeMs") if key in outcome}
    with suppress(ValueError):
        job["createdAt"] = int(datetime.fromisoformat(timestamp).timestamp() * 1000)
    return job


class Skill(NamedTuple):
    """A skill or slash command that was invoked."""

    name: str
    path: str
    content: str
    line: int  # Of the record that holds its body.


def invoked_skills(transcript: Transcript, records: list[Record]) -> list[Skill]:
    """Return the skills that were invoked, oldest first, each as it was last invoked."""
    skills: dict[str, Skill] = {}
    called: dict[str, str] = {}
    previous: Record | None = None
    for record in records:
        if "Skill" in record.tools:
            for use in blocks_of_type(transcript.body(record), "tool_use"):
                given = as_object(use.get("input"))
                called[as_text(use.get("id"))] = as_text(given.get("skill") or given.get("command"))
        elif record.flags & (Flag.META | Flag.BUILT) or record.subtype == "invoked_skills":
            for name, path, content in _skills_in(transcript, record, called, previous):
                skills.pop(name, None)
                skills[name] = Skill(name, path, content, record.line)
        if record.is_message:
            previous = record
    return list(skills.values())


def _skills_in(
    transcript: Transcript, record: Record, called: dict[str, str], previous: Record | None
) -> Iterator[tuple[str, str, str]]:
    """A skill's body is a meta record after its call, or straight after its slash command."""
    body = transcript.body(record)
    for skill in map(as_object, as_list(as_object(body.get("attachment")).get("skills"))):
        yield as_text(skill.get("name")), as_text(skill.get("path")), as_text(skill.get("content"))
    if (row := our_text(body)) and row.kind == "skill":
        name, path = as_text(row.facts.get("name")), as_text(row.facts.get("path"))
        yield name, path, row.text.partition("\n")[2]
    if record.type != "user" or not record.flags & Flag.META:
        return
    text = message_text(body)
    name = called.get(as_text(body.get("sourceToolUseID")), "")
    folder = _SKILL_FOLDER.match(text)
    if not name and previous and previous.is_prompt and not text.startswith("<"):
        name = tagged(message_text(transcript.body(previous)), "command-name").removeprefix("/")
    if not name and folder:
        name = re.split(r"[/\\]", folder[1].strip())[-1]
    if name and text.strip():
        yield one_line(name, 100), folder[1] if folder else name, text
