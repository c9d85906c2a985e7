"""Giving a planned output another session id or title."""

import re
from dataclasses import replace
from pathlib import Path

from ..claude.topology import Conversation
from ..claude.transcript import Role
from ..claude.transcript.spans import Edit
from ..history.titles import title_of
from ..plan import Fate, Plan, Step
from ..text import one_line

_DONE = {"compress": "compressed", "trim": "trimmed", "repair": "repaired"}


def fork_title(source: Conversation, operation: str, session_id: str, original: Path) -> str:
    title = title_of(original, source) or source.session_id[:8]
    title = re.sub(rf" \((?:{'|'.join(_DONE.values())}) [0-9a-f]+\)$", "", title)
    return f"{one_line(title, 80)} ({_DONE[operation]} {session_id[:4]})"


def with_identity(plan: Plan, session_id: str | None, title: str | None = None) -> Plan:
    plan = replace(plan, session_id=session_id)
    if title is None:
        return plan
    steps, fates = list(plan.steps), list(plan.fates)
    for index in reversed(range(len(steps))):
        source = steps[index].source
        if source and source.type == "custom-title" and not plan.keeps_line_ends:
            steps[index] = Step(source, [Edit(("customTitle",), title)])
            fates[source.line - 1] = Fate.EDITED
            break
    else:
        record = Step.insert(
            {"type": "custom-title", "customTitle": title, "sessionId": session_id}
        )
        # Before the last line: a pointer stays last, and a torn line stays the torn last line.
        last = steps[-1].source
        stays_last = last is None or last.role in (Role.POINTER, Role.UNREADABLE)
        if b'"custom-title"' in (steps[-1].data or b""):  # A repair's, which would win over ours.
            stays_last = False
        steps.insert(len(steps) - stays_last, record)
    return replace(plan, steps=steps, fates=fates)
