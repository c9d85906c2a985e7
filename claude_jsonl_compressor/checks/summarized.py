"""Whether an installed summary accounts for what the person said. Judged by its text alone."""

import re
from collections.abc import Iterator
from itertools import islice

from ..claude.transcript import Flag, Record, Transcript
from ..history import History, Message
from ..history.pins import LONGEST_OPENING, standing_pins
from ..history.stored import stored_summaries

_LEFT_OUT = re.compile(r"^\[… (\d{1,9}) messages? cut\b", re.MULTILINE)
_ENTRY = re.compile(r"^\[R(\d{1,9}):L(\d{1,12})\]", re.MULTILINE)
_UNPIN = re.compile(r"^(?:\[R\d+:L\d+\] )?(unpin[:：].*)", re.MULTILINE)


def unaccounted_words(
    history: History, transcript: Transcript, tail: list[Record], summary: str
) -> Iterator[str]:
    """Of the whole history, less the `tail` of the session that stays."""
    told = history.without(tail)
    listed = {(int(round_), int(line)) for round_, line in _ENTRY.findall(summary)}

    def stands(message: Message) -> bool:
        if (message.round, message.record.line) not in listed:
            return False
        mark = f"characters cut; recall {message.anchor} …]"
        return mark in summary or _words(message) in summary

    spoken, lines = told.flagged(Flag.PERSON), {line for _, line in listed}
    absent = sum(1 for m in spoken if m.record.line not in lines or not stands(m))
    if (unaccounted := absent - sum(map(int, _LEFT_OUT.findall(summary)))) > 0:
        yield f"the summary neither holds nor counts {unaccounted} of the person's messages"

    opening = islice(told.flagged(Flag.PERSON), LONGEST_OPENING)
    prompts = (message for message in opening if _words(message)[:1] not in "/!")
    if (first := next(prompts, None)) and not history.missing and not stands(first):
        yield "the summary lacks the first prompt"

    marked = [_words(message) for message in told.flagged(Flag.PIN)]
    later = [transcript.words(record) for record in tail if record.flags & Flag.PIN]
    later += [line for stored in stored_summaries(history) for line in _UNPIN.findall(stored.text)]
    if any(marked[at] not in summary for at in standing_pins(marked + later) if at < len(marked)):
        yield "the summary lacks a pinned message, or has it cut"


def _words(message: Message) -> str:
    return message.speech.words
