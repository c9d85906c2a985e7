"""Client state that lives in the summarized part, and that the client would not announce again."""

import re
import zlib
from dataclasses import dataclass

from ..claude.topology import Conversation
from ..claude.topology.cut import Partition
from ..claude.transcript import Flag, Record, Transcript
from ..claude.transcript.boundary import Boundary
from ..claude.transcript.content import (
    as_blocks,
    attachment_blocks,
    blocks,
    blocks_of_type,
    message_text,
    strings,
)
from ..claude.transcript.mod_rows import Kind, Row, labelled, our_row
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.speech import tagged
from ..findings import Finding, FindingKind
from ..recaps import words
from ..text import one_line

STATE_SHORTENED = FindingKind(
    "carried-state-shortened",
    "note",
    "Invoked skills or start-up hook output did not fit whole; `recall` has the rest.",
)
_HOOK = "hookDigest"
_UNLOADED = "Load these tools again with ToolSearch before you call them: "
_START_UP = "A SessionStart hook gave this context when the session began:\n"
_SKILL = "This skill was invoked earlier. Go on following it where it applies:\n"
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
        attachments.append(_as_attachment(transcript.body(record)))
        tokens += record.tokens

    # A skill's call may be kept while its body is not.
    in_tail = {record.line for record in partition.tail}
    invoked = _skills(transcript, partition.conversation.records).values()
    skills = [(skill, line) for skill, line in invoked if line not in in_tail]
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
    for record in transcript.among(records, Flag.BOUNDARY | Flag.TOOL_REFERENCE):
        if record.flags & Flag.BOUNDARY:
            names += Boundary.of(transcript.body(record)).discovered_tools
        elif record.flags & Flag.TOOL_REFERENCE:
            results = blocks(transcript.body(record))
            names += [
                part.get("tool_name") for r in results for part in as_blocks(r.get("content"))
            ]
    return sorted({name for name in names if isinstance(name, str)})


def as_rows(state: CarriedState, partition: Partition) -> list[str]:
    """For a compaction inside the client, which takes text and no attachments."""
    conversation = partition.conversation
    transcript, rows = conversation.transcript, []
    returning = {_output(transcript.body(r)) for r in _fired_by_compaction(conversation)}
    for attachment in state.attachments:
        if attachment["type"] != "invoked_skills":
            output = _output({"attachment": attachment})
            if output not in returning:
                rows.append(labelled("start-up", _START_UP + output, hook=_hook_of(attachment)))
        for skill in as_list(attachment.get("skills")):
            text = _SKILL + as_text(skill.get("content"))
            rows.append(labelled("skill", text, name=skill.get("name"), path=skill.get("path")))
    # Only a kept call loads a tool, and an earlier compaction may have left just its name.
    if unloaded := set(state.discovered_tools) - set(discovered_tools(transcript, partition.tail)):
        rows.append(labelled("note", _UNLOADED + ", ".join(sorted(unloaded))))
    return rows


def is_start_hook(transcript: Transcript, record: Record) -> bool:
    if record.subtype not in ("hook_success", "hook_additional_context") or record.tokens <= 1:
        return False
    return as_object(transcript.body(record).get("attachment")).get("hookEvent") == "SessionStart"


def is_our_hook_output(transcript: Transcript, record: Record) -> bool:
    """Our own hook's copy of the user's words, which a summary of ours has too."""
    from_hook = record.subtype == "hook_additional_context"
    return from_hook and words.is_reminder(_output(transcript.body(record)))


def _start_hooks(transcript: Transcript, partition: Partition) -> list[Record]:
    """Each SessionStart hook's last output, unless that is in the tail."""
    returning = _fired_by_compaction(partition.conversation)
    found: dict[str, Record] = {}
    seen: set[str] = set()
    superseded: set[str] = set()
    for record in reversed(partition.conversation.records):
        if record.response:
            superseded |= seen
        elif not (record.subtype or record.flags & Flag.BUILT):
            continue
        elif is_start_hook(transcript, record) or _restates(transcript, record, "start-up"):
            body = transcript.body(record)
            hook = _hook_of(_as_attachment(body))
            if hook not in superseded and not is_our_hook_output(transcript, record):
                found.setdefault(_output(body), record)
                # Nameless output may be of several hooks, not all of which a compaction fires.
                seen |= {hook} if hook or record not in returning else set()
    return [record for record in reversed(found.values()) if record not in partition.tail]


def _hook_of(attachment: Json) -> str:
    """A digest, since a command may hold a secret."""
    if command := as_text(attachment.get("command")):
        return f"{zlib.crc32(command.encode(errors='replace')):08x}"
    return as_text(attachment.get(_HOOK))


def _fired_by_compaction(conversation: Conversation) -> list[Record]:
    """Start-up output that the next compaction in the client will bring back by itself."""
    transcript, (root, *rest) = conversation.transcript, conversation.records
    if not root.flags & Flag.BOUNDARY or root.flags & Flag.LINEAGE:
        return []
    found = []
    for record in (r for r in rest if r.line > root.line and not r.copy_of):
        if record.response and not record.flags & Flag.SYNTHETIC:
            break
        if is_start_hook(transcript, record):
            name = as_text(_as_attachment(transcript.body(record)).get("hookName"))
            found += [record] if name in ("SessionStart", "SessionStart:compact") else []
    return found


def _restates(transcript: Transcript, record: Record, kind: Kind) -> Row | None:
    row = our_row(transcript.body(record)) if record.flags & Flag.BUILT else None
    return row if row and row.kind == kind else None


def _as_attachment(body: Json) -> Json:
    if row := our_row(body):
        names = dict.fromkeys(("hookName", "toolUseID", "hookEvent"), "SessionStart")
        output = row.text.removeprefix(_START_UP)
        hook = {_HOOK: as_text(row.facts.get("hook"))}
        return {"type": "hook_additional_context", "content": [output], **names, **hook}
    return as_object(body.get("attachment"))


def _output(body: Json) -> str:
    return "\n".join(strings(_as_attachment(body).get("content")))


def _skills(transcript: Transcript, records: list[Record]) -> dict[str, tuple[Json, int]]:
    """By name, oldest first, each with the line that holds its body."""
    skills: dict[str, tuple[Json, int]] = {}
    called: dict[str, str] = {}
    previous: Record | None = None
    telling = Flag.META | Flag.BUILT
    for record in records:
        if not (record.flags & telling or record.subtype or "Skill" in record.tools):
            previous = record
            continue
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
        elif row := _restates(transcript, record, "skill"):
            found = [{**row.facts, "content": row.text.removeprefix(_SKILL)}]
        elif record.type == "user" and record.flags & Flag.META:
            found = _skill_in(transcript, record, called, previous)
        for skill in found:
            skills.pop(as_text(skill.get("name")), None)
            skills[as_text(skill.get("name"))] = (skill, record.line)
        if record.is_message:
            previous = record
    return skills


def _skill_in(
    transcript: Transcript, record: Record, called: dict[str, str], previous: Record | None
) -> list[Json]:
    """A skill's body is a meta record after its call, or straight after its slash command."""
    body = transcript.body(record)
    text = message_text(body)
    name = called.get(as_text(body.get("sourceToolUseID")), "")
    folder = _SKILL_FOLDER.match(text)
    if not name and previous and previous.is_prompt and not text.startswith("<"):
        name = tagged(message_text(transcript.body(previous)), "command-name").removeprefix("/")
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
