"""What was live before each compaction that the file records, and before each lost record."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple, Self

from ..claude.topology.conversation import Conversation, Mode
from ..claude.topology.graph import Graph, marks_a_rewind, stands_for_history
from ..claude.topology.parallel import with_parallel_siblings
from ..claude.topology.pointer import choose, last_pointer
from ..claude.transcript.boundary import Boundary
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role


class _Newest(NamedTuple):
    """A graph's last compaction. The graph itself would tie the memo to an open file."""

    boundary: Record | None
    has_summary: bool
    preserved: list[Record]  # The messages that outlived it.

    @classmethod
    def of(cls, graph: Graph) -> Self:
        below = graph.records[graph.boundary.line - graph.start :] if graph.boundary else []
        preserved = (graph.nodes[uuid] for uuid in graph.preserved)
        has_summary = any(record.flags & Flag.SUMMARY for record in below)
        return cls(graph.boundary, has_summary, [r for r in preserved if r.is_message])

    def is_rewound(self, live: list[Record]) -> bool:
        """Whether a rewind took the summary away, and with it all that it stands for."""
        is_written = self.boundary is live[0] and self.has_summary
        return is_written and not any(record.flags & Flag.SUMMARY for record in live)

    def left_behind(self, live: list[Record]) -> set[str]:
        """Return the preserved messages that a later rewind left behind."""
        absent = _absent(self.preserved, live) if self.boundary is live[0] else []
        return {record.uuid for record in absent}


def earlier_history(conversation: Conversation) -> list[list[Record]]:
    """Return one list for each compaction, newest first. A preserved record may be in several."""
    return list(_stretches(conversation, conversation.records))


def whole_history(
    conversation: Conversation, live: list[Record]
) -> tuple[list[list[Record]], bool]:
    """Return `live` and all before it, newest first, and whether still more is out of reach."""
    graph, stretches = conversation.graph, [live]
    if not live or (conversation.mode is Mode.PHYSICAL_TAIL and not _is_boundary(live[0])):
        return stretches, False
    if before := _before_gaps(graph, live):
        stretches.append(before)
    stretches += _stretches(conversation, stretches[-1])
    oldest = stretches[-1]
    if _is_boundary(oldest[0]):
        return stretches, any(map(stands_for_history, oldest))
    return stretches, _follows_a_gap(graph, oldest)


def _is_boundary(record: Record) -> bool:
    return bool(record.flags & Flag.BOUNDARY)


def _follows_a_gap(graph: Graph, chain: list[Record]) -> bool:
    """Whether the chain's first record is neither a conversation's start nor a compaction."""
    root = chain[0]
    if _is_boundary(root):
        return False
    return bool(graph.resolve(root.parent) or root.flags & Flag.BAD_PARENT)


def _before_gaps(graph: Graph, chain: list[Record]) -> list[Record]:
    """Return what came before a chain whose first parent was never written, over any gaps."""
    pieces: list[list[Record]] = []
    while _follows_a_gap(graph, chain) and (end := _end_before_gap(graph, chain)):
        earlier = graph.chain_to(end).records
        if earlier[0].line >= chain[0].line:
            break
        pieces.append(chain := earlier)
    joined = [record for piece in reversed(pieces) for record in piece]
    return with_parallel_siblings(graph, joined) if joined else []


def _end_before_gap(graph: Graph, chain: list[Record]) -> Record | None:
    """Return the record that the lost one followed, unless that may be on a rewound branch."""
    lost = graph.resolve(chain[0].parent)
    # The lost record was written just before its first child, which may have been rewound since.
    first = graph.first_orphans.get(lost, chain[0]) if lost else chain[0]
    end = None
    for line in range(graph.first_line(first) - 1, graph.start, -1):
        record = graph.transcript.records[line - 1]
        if end is None and marks_a_rewind(graph, record):
            leaf = RecordContent.of(graph.transcript, record).leaf_uuid
            named = graph.nodes.get(graph.resolve(leaf) or "")
            return named if named and named.is_on_thread else None
        if not record.is_on_thread:
            continue
        end = end or graph.nodes[record.uuid]
        if record.is_message or _is_boundary(record):
            return None if _may_hide_a_rewind(record, chain) else end
    return None


def _may_hide_a_rewind(before: Record, chain: list[Record]) -> bool:
    """A rewind shows only in a prompt's parent, and a prompt is what two replies lack between."""
    after = next((record for record in chain if record.is_message), None)
    if after is None or not (after.response and before.response):
        return False
    return after.response != before.response and not before.calls


def _stretches(conversation: Conversation, later: list[Record]) -> Iterator[list[Record]]:
    transcript = conversation.transcript
    if not later or not later[0].flags & Flag.BOUNDARY:
        return
    rewound: set[str] = set()
    newest = _Newest.of(conversation.graph)
    starts = [record.line for record in transcript.find(Flag.BOUNDARY)]
    while later[0].flags & Flag.BOUNDARY and not newest.is_rewound(later):
        end = conversation.graph.first_line(later[0]) - 1
        del starts[bisect_right(starts, end) :]
        rows = _rows_of_a_mod(transcript, later[0])
        gone = _absent(rows, later)
        if gone and gone[0] is rows[0] and not gone[0].copy_of:
            return  # The row that stood for the history is gone.
        rewound |= newest.left_behind(later) | {row.copy_of for row in gone if row.copy_of}
        # What lies before a boundary never changes, and a running session asks for it each time.
        known = transcript.memo.topics.of(
            "live before", dict[tuple[int, int], tuple[_Newest, list[Record]]]
        )
        if (place := (end, later[0].line)) not in known:
            boundary = RecordContent.of(transcript, later[0]).boundary
            known[place] = _live_before(conversation, starts, end, boundary)
        newest, before = known[place]
        if not (later := _less_rebuilt_turns(_until(before, rewound), rows, gone)):
            return
        yield later


def _absent(records: list[Record], among: list[Record]) -> list[Record]:
    absent = {record.uuid for record in records}
    for record in among:
        absent.discard(record.uuid)
        if not absent:
            break
    return [record for record in records if record.uuid in absent]


def _until(records: list[Record], rewound: set[str]) -> list[Record]:
    if not rewound:
        return records
    return [*takewhile(lambda r: r.uuid not in rewound and r.copy_of not in rewound, records)]


def _rows_of_a_mod(transcript: Transcript, boundary: Record) -> list[Record]:
    """Return the messages that a mod's compaction copied or built."""
    below = (transcript.records[at] for at in range(boundary.line, len(transcript.records)))
    stretch = takewhile(lambda record: not record.flags & Flag.BOUNDARY, below)
    messages = (r for r in stretch if r.is_message and not r.flags & (Flag.META | Flag.SIDECHAIN))
    return list(takewhile(stands_for_history, messages))


def _less_rebuilt_turns(
    before: list[Record], rows: list[Record], gone: list[Record]
) -> list[Record]:
    """A rebuilt prompt does not name its original, so rewound ones are counted off the end."""
    rebuilt = takewhile(lambda row: not row.copy_of, gone)
    turns = sum(map(_opens_a_turn, rebuilt))
    kept = {row.copy_of for row in rows if row.copy_of} if turns else set()
    end = len(before)
    for at in range(end - 1, -1, -1):
        record = before[at]
        if not turns or record.uuid in kept or record.copy_of in kept:
            break
        if record.is_prompt or (record.flags & Flag.BUILT and _opens_a_turn(record)):
            turns, end = turns - 1, at
    return before[:end]


def _opens_a_turn(row: Record) -> bool:
    return row.type == "user" and not row.results


def _live_before(
    conversation: Conversation, boundaries: list[int], end: int, boundary: Boundary
) -> tuple[_Newest, list[Record]]:
    # Two stretches nearly always suffice, which keeps a walk over many boundaries linear.
    near = boundaries[-2] - 1 if len(boundaries) > 1 else 0
    live: list[Record] = []
    for start in dict.fromkeys((near, 0)):
        graph = Graph(conversation.transcript, start, end, boundary.logical_parent)
        if graph.newest is None:
            continue
        named = graph.nodes.get(graph.resolve(boundary.logical_parent) or "")
        if named is None or named.role is not Role.NODE:
            chain = choose(graph, graph.newest, last_pointer(graph)).chain
        else:
            chain = graph.chain_to(named)
            # "Summarize from here" links to the last record kept; the rest was summarized.
            if boundary.summarizes_onward:
                onward = choose(graph, graph.newest, last_pointer(graph)).chain
                chain = onward if named in onward.records else chain
        live = with_parallel_siblings(graph, chain.records)
        if not (chain.missing_parent or graph.bridges or graph.preserved_incomplete):
            break
    return _Newest.of(graph), [*_before_gaps(graph, live), *live] if live else live
