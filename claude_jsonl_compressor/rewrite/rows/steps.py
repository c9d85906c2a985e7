"""The live conversation as the client offers it to a mod, in pieces that cannot be divided."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from ...claude.transcript import Flag, Record
from ...claude.transcript.mod_rows import is_models_reply


@dataclass(frozen=True, slots=True)
class Offered:
    """One of the client's rows."""

    record: Record
    hanging: list[Record]

    @property
    def tokens(self) -> int:
        return sum(record.tokens for record in (self.record, *self.hanging))

    @property
    def is_only_thinking(self) -> bool:
        record = self.record
        return bool(record.flags & Flag.THINKING and not (record.flags & Flag.TEXT or record.calls))


Step = list[Offered]
"""A message of the user's side, or a whole reply with its results."""


def is_row(record: Record) -> bool:
    return record.is_message and not record.flags & Flag.META


def is_reply(step: Step) -> bool:
    return any(is_models_reply(row.record) for row in step)


def steps_backwards(live: list[Record], handles: Container[str]) -> Iterator[Step]:
    step: Step = []
    hanging: list[Record] = []
    awaited: set[str] = set()
    for record in reversed(live):
        if record.uuid not in handles:
            if is_row(record):
                hanging.clear()
            else:
                hanging.append(record)
            continue
        same_reply = step and record.response and record.response == step[-1].record.response
        if step and not awaited and not same_reply:
            yield step[::-1]
            step = []
        step.append(Offered(record, hanging[::-1]))
        hanging = []
        awaited.update(record.results)
        awaited.difference_update(record.calls)
    if step and not awaited:
        # What comes before the first row hangs on that too.
        step[-1].hanging[:0] = [r for r in reversed(hanging) if not r.flags & Flag.BOUNDARY]
        yield step[::-1]
