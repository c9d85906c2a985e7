"""A missing parent, which the client replaces by the nearest record of the last five seconds."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from ..transcript import Flag, Record, Role

if TYPE_CHECKING:
    from .graph import Graph

_SECONDS = 5
_NEIGHBOURS = 40  # Each way. Records are written in about the order of their times.


def harmless_bridge(graph: "Graph", orphan: Record, walked: bytearray) -> Record | None:
    """The client's choice, unless it loses history or may revive a dead branch."""
    if orphan.flags & (Flag.BOUNDARY | Flag.SUMMARY) or orphan.uuid in graph.relinked:
        return None
    target = _nearest_in_time(graph, orphan, walked)
    message = target and _message_at_or_above(graph, target)
    if not message or message.line > orphan.line:
        return None
    between = graph.transcript.records[message.line : orphan.line - 1]
    if any(_interrupts(graph, record, message) for record in between if not walked[record.line]):
        return None
    # An earlier child of the lost record starts a branch that the orphan has rewound.
    first = graph.first_orphans.get(graph.parent_of(orphan))
    return target if first and first.line > message.line else None


def marks_a_rewind(graph: "Graph", record: Record) -> bool:
    return record.role is Role.POINTER and graph.transcript.body(record).get("explicit") is True


def _neighbours(graph: "Graph", lines: Iterable[int], most: int) -> Iterable[Record]:
    records = (graph.transcript.records[line - 1] for line in lines)
    return islice((r for r in records if r.is_on_thread and graph.nodes.get(r.uuid) is r), most)


def _nearest_in_time(graph: "Graph", orphan: Record, walked: bytearray) -> Record | None:
    before = [*_neighbours(graph, range(orphan.line - 1, graph.start, -1), _NEIGHBOURS)]
    if not before or (now := graph.time_of(orphan)) is None:
        return None
    after = _neighbours(graph, range(orphan.line + 1, graph.records[-1].line + 1), _NEIGHBOURS)
    ages = (
        ((now - then).total_seconds(), graph.first_line(record), record)
        for record in (*before, *after)
        if not walked[record.line] and (then := graph.time_of(record))
    )
    nearest = min((age for age in ages if 0 <= age[0] <= _SECONDS), default=None)
    return nearest[2] if nearest else None


def _message_at_or_above(graph: "Graph", record: Record) -> Record | None:
    found: Record | None = record
    for _ in range(_NEIGHBOURS):
        if found is None or found.is_message:
            return found
        found = graph.nodes.get(graph.parent_of(found) or "")
    return None


def _interrupts(graph: "Graph", record: Record, message: Record) -> bool:
    """Whether this record, in the gap, shows that `message` is not what came before."""
    if not record.is_on_thread:
        return record.role is Role.UNREADABLE or marks_a_rewind(graph, record)
    if record.response:
        return record.response != message.response
    return bool(record.flags & (Flag.BOUNDARY | Flag.SUMMARY | Flag.PERSON)) and not record.results
