"""A recap in two rows, around the kept prompt, so that a rewind to it takes its turn away."""

from dataclasses import replace

from ...claude.topology.cut import Partition
from ...claude.transcript import Flag, Record
from ...claude.transcript.content import message_text
from ...claude.transcript.mod_rows import continues_our_recap, labelled
from ...claude.transcript.parsing import Json
from ...claude.transcript.tokens import utf8_size
from ...history.timeline import Timeline
from ...model_summary.frame import Frame
from ...recaps.sections import divided_recap
from ...recaps.words import Words
from ...text import paragraphs
from ..compress import recap_aim

_LATER = "This is the work on the request above so far, compacted. The newest steps follow it."


def anchors_after(prompt: Record, history: Timeline, told: Timeline) -> set[str]:
    """Of all that is `told` and came after the prompt. Empty where no step was left out there."""
    others = {r.uuid for _, records in history.without([prompt]).stretches for r in records}
    telling = {r.uuid for _, records in told.stretches for r in records}
    anchors, reached = set[str](), False
    for source, records in history.stretches:
        for record in records:
            if record.uuid not in others:
                reached = True
            elif not reached or record.uuid not in telling or record.flags & Flag.BOUNDARY:
                continue
            elif not record.flags & Flag.SUMMARY:
                anchors.add(source.anchor(record))
            elif continues_our_recap(body := source.transcript.body(record)):
                # Where a source is gone, this row is all that has the turn's words.
                stored = Words.from_text(message_text(body)).messages
                anchors |= {source.anchor(record), *(message.anchor for message in stored)}
    return anchors


def divided_texts(
    story: Timeline,
    parts: Partition,
    frame: Frame,
    later: set[str],
    introduction: str,
    lineage: Json,
) -> tuple[str, str]:
    """Both share one budget, so each has as much of it as its passages and words deserve."""
    aim, limit = recap_aim(parts, frame), frame.allowance.limit
    first, second = divided_recap(story, aim, limit, utf8_size, later)
    words = frame.appendix.words
    before = replace(
        words,
        pins=tuple(m for m in words.pins if m.anchor not in later),
        others=tuple(m for m in words.others if m.anchor not in later),
    )
    after = Words(
        tuple(m for m in words.pins if m.anchor in later),
        tuple(m for m in words.others if m.anchor in later),
    )
    # The ledger is the state now, which the turn has changed.
    ledger = frame.appendix.text.removeprefix(str(words)).strip()
    return (
        _row(introduction, first, str(before), lineage=lineage),
        _row(_LATER, second, paragraphs(str(after), ledger), continues=True),
    )


def _row(introduction: str, sections: str, appendix: str, **facts: object) -> str:
    start = len(introduction) + 2
    text = paragraphs(introduction, sections, appendix)
    return labelled("recap", text, sections=[start, start + len(sections)], **facts)
