"""Gives the lines before each event their text, where that text was never rewound."""

from dataclasses import replace
from itertools import chain

from ..claude.topology import load
from ..claude.transcript import Role, Transcript
from ..claude.transcript.content import record_text
from ..history.compactions import earlier_history
from ..history.env_files import env_file_records
from ..masking import Masker
from .events import Event, LeadUp

_EXCERPT = 160


def with_lead_up_text(events: list[Event], transcript: Transcript, masker: Masker) -> list[Event]:
    if not any(record.role is Role.NODE for record in transcript.records):
        return events
    conversation = load(transcript)
    if conversation.errors:  # What is live is ambiguous, so any line may be a rewound one.
        return events
    wanted = {entry.line for event in events for entry in event.preceding_lines}
    known = chain(conversation.records, chain.from_iterable(earlier_history(conversation)))
    for record in env_file_records(transcript, transcript.records):
        masker.learn(record_text(transcript.body(record)))
    texts = {
        line: masker.line(record_text(transcript.body(record)), _EXCERPT)
        for record in known
        if (line := conversation.graph.first_line(record)) in wanted
    }
    return [
        replace(
            event,
            preceding_lines=[
                LeadUp(entry.line, entry.type, texts.get(entry.line))
                for entry in event.preceding_lines
            ],
        )
        for event in events
    ]
