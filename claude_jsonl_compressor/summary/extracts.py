"""The deterministic summary: anchored extracts, chosen by position, with no model."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..errors import CompressorError
from ..packing import Assignment
from ..packing.request import handoff_lines
from ..text import fenced, one_line, shorten
from ..transcript import Flag, Record
from ..transcript.content import message_text, record_text
from ..transcript.record_types import PLANNING_TOOLS, REPORTING_TOOLS
from .frame import Frame, sections_of

DEFAULT_TEMPLATE = """\
## Earlier summary, second-hand

{{earlier_summary}}

## Handoff

{{handoff}}

## What the assistant reported, in order

{{timeline}}

## Subagent reports and plans

{{reports}}

## Tool errors

{{errors}}

## The assistant's last words before the cut

{{current_state}}
"""
_SLOTS = ("earlier_summary", "handoff", "timeline", "reports", "errors", "current_state")
_SLOT = re.compile(r"\{\{\s*(\w*)\s*\}\}")
_SHORTEST_EXTRACT = 240
_ENTRY_OVERHEAD = 24


class TemplateInvalid(CompressorError):
    """The --summary-template has an unknown slot or none, or is too long for the budget."""

    code = "template-invalid"


@dataclass(frozen=True, slots=True)
class Extracts:
    sections: str


def extract(assignment: Assignment, earlier: list[str], template: str | None) -> Extracts:
    """`earlier` are the prior summaries to fold in."""
    used = set(_SLOT.findall(template or DEFAULT_TEMPLATE))
    if template is not None and (not _SLOT.search(template) or used - set(_SLOTS)):
        wrong = ", ".join(sorted(used - set(_SLOTS)))
        raise TemplateInvalid(
            f"The template has the unknown slot {wrong}." if wrong else "The template has no slot.",
            remedy=f"Use any of {', '.join('{{' + name + '}}' for name in _SLOTS)}.",
        )
    allowance = assignment.allowance
    scale = 1.0
    while scale > 0.001:
        slots = _slots(assignment, earlier, scale)
        text = _fill(template or _without_empty(DEFAULT_TEMPLATE, slots), slots)
        if allowance.measure(text) <= allowance.limit:
            return Extracts(text)
        scale *= 0.8
    if template is None:
        return Extracts("")
    raise TemplateInvalid(
        f"The filled template does not fit in {allowance.limit:,} characters.",
        remedy="Shorten it, or raise --summary-char-budget.",
    )


def _fill(template: str, slots: dict[str, str]) -> str:
    return _SLOT.sub(lambda slot: slots[slot[1]] or "None.", template).strip()


def _without_empty(template: str, slots: dict[str, str]) -> str:
    section = r"## .*\n\n\{\{(\w+)\}\}\n+"
    return re.sub(section, lambda found: found[0] if slots[found[1]] else "", template)


def _slots(assignment: Assignment, earlier: list[str], scale: float) -> dict[str, str]:
    records, allowance = assignment.partition.summarized, assignment.allowance
    body = assignment.partition.conversation.transcript.body
    room, spare = allowance.aim * scale, allowance.limit * scale

    def entries(chosen: list[Record], share: float, read: Callable[..., str]) -> str:
        count = min(len(chosen), int(room * share) // _SHORTEST_EXTRACT)
        if not count:
            return ""
        length = int(room * share) // count - _ENTRY_OVERHEAD
        spread = (chosen[(n + 1) * len(chosen) // count - 1] for n in range(count))
        anchor = f"R{assignment.round}:L"
        return "\n".join(f"- {one_line(read(body(r)), length)} [{anchor}{r.line}]" for r in spread)

    replies = _replies(records, int(room * 0.55) // (_SHORTEST_EXTRACT * 2))
    reporting = {
        call
        for record in records
        for call, tool in zip(record.calls, record.tools, strict=True)
        if tool in REPORTING_TOOLS
    }
    reports = [
        r
        for r in records
        if not PLANNING_TOOLS.isdisjoint(r.tools) or not reporting.isdisjoint(r.results)
    ]
    handoff = "\n".join(
        f"- {text} [R{assignment.round}:H{number}]"
        for number, text in handoff_lines(assignment.options.evidence.handoff_summary)
    )
    return {
        "earlier_summary": "\n\n".join(
            fenced(shorten(text, int(spare * 0.7) // len(earlier))) for text in earlier
        ),
        "handoff": shorten(handoff, int(spare * 0.7)),
        "timeline": entries(replies[:-1], 0.55, message_text),
        "reports": entries(reports[-6:], 0.15, record_text),
        "errors": entries([r for r in records if r.flags & Flag.ERROR][-3:], 0.08, record_text),
        "current_state": entries(replies[-1:], 0.22, message_text),
    }


def _replies(records: list[Record], wanted: int) -> list[Record]:
    """The closing text of each turn; with few turns, the longest other texts too."""
    closing: list[Record] = []
    others: list[Record] = []
    same_turn = False
    for record in records:
        if record.response and record.flags & Flag.TEXT and not record.flags & Flag.SYNTHETIC:
            if same_turn:
                others.append(closing.pop())
            closing.append(record)
            same_turn = True
        elif record.flags & Flag.PERSON:
            same_turn = False
    others.sort(key=lambda record: -record.tokens)
    return sorted(closing + others[: max(0, wanted - len(closing))])


RECAP = "recap"


def recap_sections(assignment: Assignment, frame: Frame, template: str | None) -> str:
    partition = assignment.partition
    summaries = [r for r in partition.summarized if r.flags & Flag.SUMMARY and not frame.embedded]
    earlier = [sections_of(partition.conversation.transcript, r) for r in summaries]
    return extract(assignment, earlier, template).sections
