"""Client state that lives in the summarized part, and that the client would not announce again."""

from dataclasses import dataclass

from ..claude.topology.cut import Partition
from ..claude.transcript.parsing import Json
from ..claude.transcript.parts import attachment_text, attachment_tokens
from ..claude.transcript.state import (
    Skill,
    discovered_tools,
    invoked_skills,
    plan_attachment,
    schedule_attachment,
)
from ..claude.transcript.tokens import Estimator
from ..claude.transcript.writing import skills_attachment
from ..findings import Finding, FindingKind
from ..history import History, start_up_context

STATE_SHORTENED = FindingKind(
    "carried-state-shortened",
    "note",
    "The plan, invoked skills or start-up hook output did not fit whole; `recall` has the rest.",
)
_LONGEST_SKILL = 20_000
_SHORTEST_SKILL = 200


@dataclass(frozen=True, slots=True)
class CarriedState:
    attachments: list[Json]
    discovered_tools: list[str]
    tokens: int
    notes: list[Finding]

    @property
    def text(self) -> str:
        return "\n".join(map(attachment_text, self.attachments))


def carried_state(
    partition: Partition, timeline: History, token_room: int, plan_room: int
) -> CarriedState:
    """Make the attachments that the client's own compaction writes, so that it words them."""
    conversation = partition.conversation
    transcript, estimator = conversation.transcript, conversation.transcript.estimator
    kept = {record.uuid for record in partition.tail}
    attachments, tokens, is_whole = [], 0, True
    for output in start_up_context(timeline):
        if output.uuid not in kept:
            if tokens + (cost := attachment_tokens(output.attachment(), estimator)) <= token_room:
                attachments.append(output.attachment())
                tokens += cost
            else:
                is_whole = False

    # A skill's call may be kept while its body is not.
    kept_lines = {record.line for record in partition.tail}
    skills = invoked_skills(transcript, conversation.records)
    skills = [skill for skill in skills if skill.line not in kept_lines]
    fitted = _fitted(skills, token_room - tokens, timeline.present, estimator)
    is_whole = is_whole and fitted == skills
    if fitted:
        attachments.append(skills_attachment(fitted))

    # The tail may change both, and follows them.
    if plan := plan_attachment(transcript, partition.summarized):
        if attachment_tokens(plan, estimator) <= plan_room:
            attachments.append(plan)
        else:
            is_whole = False
    if schedule := schedule_attachment(transcript, partition.summarized):
        attachments.append(schedule)
    return CarriedState(
        attachments,
        discovered_tools(transcript, partition.summarized),
        sum(attachment_tokens(attachment, estimator) for attachment in attachments),
        [] if is_whole else [STATE_SHORTENED.at(None)],
    )


def _fitted(skills: list[Skill], room: int, round_: int, estimator: Estimator) -> list[Skill]:
    """Fit the skills into `room` tokens: all are shortened alike, and then the oldest go."""
    length = _LONGEST_SKILL
    while skills:
        fitted = [_within(skill, length, round_) for skill in skills]
        if attachment_tokens(skills_attachment(fitted), estimator) <= room:
            return fitted
        if length > _SHORTEST_SKILL:
            length = length * 3 // 4
        else:
            skills = skills[1:]
    return []


def _within(skill: Skill, length: int, round_: int) -> Skill:
    if len(skill.content) <= length:
        return skill
    rest = f"\n[… cut for room: invoke the skill again, or recall R{round_}:L{skill.line} …]"
    return skill._replace(content=skill.content[: length - len(rest)] + rest)
