"""Client state that lives in the summarized part, and that the client would not announce again."""

import re
from dataclasses import dataclass

from ..findings import Finding, FindingKind
from ..text import one_line
from ..topology.cut import Partition
from ..transcript import Flag, Record, Transcript
from ..transcript.boundary import Boundary
from ..transcript.content import as_blocks, attachment_blocks, blocks, blocks_of_type, message_text
from ..transcript.parsing import Json, as_list, as_object, as_text
from ..transcript.speech import tagged

STATE_SHORTENED = FindingKind(
    "carried-state-shortened",
    "note",
    "Invoked skills or start-up hook output did not fit whole; `recall` has the rest.",
)
_SKILL_FOLDER = re.compile(r"Base directory for this skill: (.+)")
_LONGEST_SKILL = 20_000
_SHORTEST_SKILL = 200


@dataclass(frozen=True, slots=True)
class CarriedState:
    attachments: list[Json]
    discovered_tools: list[str]
    tokens: int
    notes: list[Finding]


def carried_state(partition: Partition, round_: int, token_room: int) -> CarriedState:
    transcript = partition.conversation.transcript
    estimator = transcript.estimator
    attachments, tokens, whole = [], 0, True
    for record in _start_hooks(transcript, partition):
        if tokens + record.tokens > token_room:
            whole = False
            continue
        attachments.append(as_object(transcript.body(record).get("attachment")))
        tokens += record.tokens

    still_there = _skills(transcript, partition.tail)
    skills = [
        s
        for name, s in _skills(transcript, partition.summarized).items()
        if name not in still_there
    ]
    length = _LONGEST_SKILL
    while skills:
        fitted = [_within(skill, length, f"R{round_}:L{line}") for skill, line in skills]
        attachment = {"type": "invoked_skills", "skills": fitted}
        cost = sum(map(estimator.block, attachment_blocks({"attachment": attachment})))
        if tokens + cost <= token_room:
            attachments.append(attachment)
            tokens += cost
            whole = whole and fitted == [skill for skill, _ in skills]
            break
        whole = False
        skills, length = (
            (skills, length * 3 // 4) if length > _SHORTEST_SKILL else (skills[1:], length)
        )
    tools = discovered_tools(transcript, partition.summarized)
    return CarriedState(attachments, tools, tokens, [] if whole else [STATE_SHORTENED.at(None)])


def discovered_tools(transcript: Transcript, records: list[Record]) -> list[str]:
    names: list[object] = []
    for record in records:
        if record.flags & Flag.BOUNDARY:
            names += Boundary.of(transcript.body(record)).discovered_tools
        elif record.flags & Flag.TOOL_REFERENCE:
            results = blocks(transcript.body(record))
            names += [
                part.get("tool_name") for r in results for part in as_blocks(r.get("content"))
            ]
    return sorted({name for name in names if isinstance(name, str)})


def _start_hooks(transcript: Transcript, partition: Partition) -> list[Record]:
    """The output of the last SessionStart that had any, unless the tail has a later one."""
    found: list[Record] = []
    for record in reversed(partition.conversation.records):
        if found and record.response:
            break
        if record.subtype in ("hook_success", "hook_additional_context") and record.tokens > 1:
            attachment = as_object(transcript.body(record).get("attachment"))
            if attachment.get("hookEvent") == "SessionStart":
                found.append(record)
    return [record for record in reversed(found) if record not in partition.tail]


def _skills(transcript: Transcript, records: list[Record]) -> dict[str, tuple[Json, int]]:
    """By name, oldest first, each with the line that holds its body."""
    skills: dict[str, tuple[Json, int]] = {}
    called: dict[str, str] = {}
    command: Record | None = None
    for record in records:
        found: list[Json] = []
        if "Skill" in record.tools:
            for use in blocks_of_type(transcript.body(record), "tool_use"):
                arguments = as_object(use.get("input"))
                called[as_text(use.get("id"))] = as_text(
                    arguments.get("skill") or arguments.get("command")
                )
        elif record.subtype == "invoked_skills":
            attachment = as_object(transcript.body(record).get("attachment"))
            found = [as_object(skill) for skill in as_list(attachment.get("skills"))]
        elif record.type == "user" and record.flags & Flag.META:
            found = _skill_in(transcript, record, called, command)
        for skill in found:
            skills.pop(as_text(skill.get("name")), None)
            skills[as_text(skill.get("name"))] = (skill, record.line)
        if record.is_message:
            command = record if record.is_prompt else None
    return skills


def _skill_in(
    transcript: Transcript, record: Record, called: dict[str, str], command: Record | None
) -> list[Json]:
    """A skill's body is a meta record after its call, or straight after its slash command."""
    body = transcript.body(record)
    text = message_text(body)
    name = called.get(as_text(body.get("sourceToolUseID")), "")
    folder = _SKILL_FOLDER.match(text)
    if not name and command and not text.startswith("<"):
        name = tagged(message_text(transcript.body(command)), "command-name").removeprefix("/")
    if not name and folder:
        name = re.split(r"[/\\]", folder[1].strip())[-1]
    if not name or not text.strip():
        return []
    return [{"name": one_line(name, 100), "path": folder[1] if folder else name, "content": text}]


def _within(skill: Json, length: int, anchor: str) -> Json:
    content = as_text(skill.get("content"))
    if len(content) <= length:
        return skill
    rest = f"\n[… cut for room: invoke the skill again, or recall {anchor} …]"
    return {**skill, "content": content[: length - len(rest)] + rest}
