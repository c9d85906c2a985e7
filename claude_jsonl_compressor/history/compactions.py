"""What was live before each compaction that the file records."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import takewhile

from ..topology.conversation import Conversation
from ..topology.graph import Graph
from ..topology.parallel import with_parallel_siblings
from ..topology.pointer import choose, last_pointer
from ..transcript import Flag, Record, Role
from ..transcript.boundary import Boundary


def earlier_history(conversation: Conversation) -> Iterator[list[Record]]:
    """One list for each compaction, newest first. A preserved record may be in several."""
    if not conversation.records:
        return
    transcript, graph, later = conversation.transcript, conversation.graph, conversation.records
    starts = [r.line for r in transcript.records if r.flags & Flag.BOUNDARY]
    while later[0].flags & Flag.BOUNDARY and not _summary_rewound(graph, later):
        end = conversation.graph.first_line(later[0]) - 1
        boundary = Boundary.of(transcript.body(later[0]))
        del starts[bisect_right(starts, end) :]
        rewound = _rewound_preserved(graph, later)
        graph, live = _live_before(conversation, starts, end, boundary)
        later = list(takewhile(lambda record: record.uuid not in rewound, live))  # noqa: B023
        if not later:
            return
        yield later


def _summary_rewound(graph: Graph, live: list[Record]) -> bool:
    """What a summary stands for goes with it."""
    if graph.boundary is not live[0] or any(record.flags & Flag.SUMMARY for record in live):
        return False
    return any(r.flags & Flag.SUMMARY and r.line > live[0].line for r in graph.records)


def _rewound_preserved(graph: Graph, live: list[Record]) -> set[str]:
    """Messages that outlived the compaction, and that a later rewind left behind."""
    if graph.boundary is not live[0] or not graph.preserved:
        return set()
    messages = {uuid for uuid in graph.preserved if graph.nodes[uuid].is_message}
    return messages.difference(record.uuid for record in live)


def _live_before(
    conversation: Conversation, boundaries: list[int], end: int, boundary: Boundary
) -> tuple[Graph, list[Record]]:
    # Two stretches nearly always suffice, which keeps a walk over many boundaries linear.
    near = boundaries[-2] - 1 if len(boundaries) > 1 else 0
    live: list[Record] = []
    for start in dict.fromkeys((near, 0)):
        graph = Graph(conversation.transcript, start, end)
        if graph.newest is None:
            continue
        named = graph.nodes.get(graph.resolve(boundary.logical_parent) or "")
        chain = choose(graph, graph.newest, last_pointer(graph)).chain
        if named and named.role is Role.NODE:
            linked = graph.chain_to(named)
            # "Summarize from here" links to the last record kept; the rest was summarized.
            if named not in chain.records or not boundary.summarizes_onward:
                chain = linked
        live = with_parallel_siblings(graph, chain.records)
        if not chain.missing_parent and not graph.preserved_incomplete:
            break
    return graph, live
