"""What was live before each compaction that the file records."""

from collections.abc import Iterator

from ..transcript import Flag, Record, Role
from ..transcript.parsing import as_text
from .conversation import Conversation
from .graph import Graph
from .parallel import with_parallel_siblings
from .pointer import choose, last_pointer


def earlier_history(conversation: Conversation) -> Iterator[list[Record]]:
    """One list for each compaction, newest first. A preserved record may be in several."""
    if not conversation.records:
        return
    root, transcript = conversation.records[0], conversation.transcript
    starts = [r.line for r in transcript.records if r.flags & Flag.BOUNDARY]
    while root.flags & Flag.BOUNDARY:
        end = conversation.graph.first_line(root) - 1
        logical = as_text(transcript.body(root).get("logicalParentUuid"))
        starts = [line for line in starts if line <= end]
        live = _live_before(conversation, starts, end, logical)
        if not live:
            return
        yield live
        root = live[0]


def _live_before(
    conversation: Conversation, boundaries: list[int], end: int, logical: str
) -> list[Record]:
    # Two stretches nearly always suffice, which keeps a walk over many boundaries linear.
    near = boundaries[-2] - 1 if len(boundaries) > 1 else 0
    live: list[Record] = []
    for start in dict.fromkeys((near, 0)):
        graph = Graph(conversation.transcript, start, end)
        if graph.newest is None:
            continue
        named = graph.nodes.get(graph.resolve(logical) or "")
        chain = choose(graph, graph.newest, last_pointer(graph)).chain
        if named and named.role is Role.NODE:
            linked = graph.chain_to(named)
            # "Summarize from here" links to the last record kept; the rest was summarized.
            if named not in chain.records or not _summarizes_onward(conversation, end):
                chain = linked
        live = with_parallel_siblings(graph, chain.records)
        if not chain.missing_parent and not graph.preserved_incomplete:
            break
    return live


def _summarizes_onward(conversation: Conversation, end: int) -> bool:
    transcript = conversation.transcript
    metadata = transcript.body(transcript.records[end]).get("compactMetadata")
    return isinstance(metadata, dict) and "messagesSummarized" in metadata
