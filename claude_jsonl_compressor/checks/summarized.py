"""Whether an installed summary accounts for what the person said. Judged by its text alone."""

import re
from collections.abc import Iterator

from ..history.pins import standing_pins
from ..history.timeline import Source, Timeline
from ..transcript import Flag, Record, Transcript
from ..transcript.speech import person_words

_LEFT_OUT = re.compile(r"^\[… (\d{1,9}) messages? cut\b", re.MULTILINE)
_ENTRY = re.compile(r"^\[(R\d+:L\d+)\]", re.MULTILINE)
_MAY_PIN = re.compile(rb"pin(?::|\xef|\\u)", re.IGNORECASE)


def unaccounted_words(
    history: Timeline, transcript: Transcript, tail: list[Record], summary: str
) -> Iterator[str]:
    """Of the whole history, less the `tail` of the session that stays."""
    spoken = list(history.without(tail).flagged(Flag.PERSON))
    listed = set(_ENTRY.findall(summary))

    def stands(source: Source, record: Record) -> bool:
        anchor = source.anchor(record)
        mark = f"characters cut; recall {anchor} …]"
        return anchor in listed and (mark in summary or _words(source, record) in summary)

    absent = sum(not stands(*message) for message in spoken)
    if (unaccounted := absent - sum(map(int, _LEFT_OUT.findall(summary)))) > 0:
        yield f"the summary neither holds nor counts {unaccounted} of the person's messages"

    prompts = (message for message in spoken[:12] if _words(*message)[:1] not in "/!")
    if (first := next(prompts, None)) and not history.missing and not stands(*first):
        yield "the summary lacks the first prompt"

    marked = [_words(s, r) for s, r in spoken if _MAY_PIN.search(s.transcript.whole_line(r))]
    later = [transcript.words(record) for record in tail if record.flags & Flag.PERSON]
    if any(marked[at] not in summary for at in standing_pins(marked + later) if at < len(marked)):
        yield "the summary lacks a pinned message, or has it cut"


def _words(source: Source, record: Record) -> str:
    return person_words(source.body(record), source.transcript.questions)
