"""Parallel calls: each result hangs off its own call, so part of a reply lies off the chain."""

from bisect import bisect
from collections import defaultdict
from heapq import merge

from ..transcript.record import Flag, Record
from .graph import Graph


def with_parallel_siblings(graph: Graph, chain: list[Record]) -> list[Record]:
    """The chain with the records that the client recovers, each beside its reply."""
    off_chain = _OffChain(graph, chain)
    loaded: list[Record] = []
    written_at = graph.first_line if graph.earlier_copies else None  # Records sort by line.
    done = 0
    for index in off_chain.touching(chain):
        if index < done or (start := _reply_start(chain, index, done)) is None:
            continue
        end = _reply_end(chain, start)
        if end > index and (extra := off_chain.recover(own := chain[start:end])):
            reply = [own[0], *merge(own[1:], extra, key=written_at)]
            loaded += [*chain[done:start], *_calls_first(reply)]
            done = end
    return loaded + chain[done:] if loaded else chain


def _calls_first(reply: list[Record]) -> list[Record]:
    """A result may be written before its call."""
    unmade = {call for record in reply for call in record.calls}
    ordered: list[Record] = []
    early: list[Record] = []
    for record in reply:
        (ordered if unmade.isdisjoint(record.results) else early).append(record)
        unmade.difference_update(record.calls)
        if early and not unmade:
            ordered += early
            early.clear()
    return ordered + early


def _reply_start(chain: list[Record], index: int, earliest: int) -> int | None:
    """The first fragment of the last reply at or before `index`."""
    start = None
    for at in range(index, earliest - 1, -1):
        if response := chain[at].response:
            if start is not None and response != chain[start].response:
                break
            start = at
    return start


def _is_passive(record: Record) -> bool:
    return not record.is_message or (record.type == "user" and bool(record.flags & Flag.META))


def _reply_end(chain: list[Record], start: int) -> int:
    """Just past the reply that begins at `start`, its results, and the notices under them."""
    response, end = chain[start].response, start + 1
    if response:
        for index in range(end, len(chain)):
            record = chain[index]
            if record.response and record.response != response:
                break
            if record.response or record.results or (index == end and _is_passive(record)):
                end = index + 1
    return end


class _OffChain:
    def __init__(self, graph: Graph, chain: list[Record]) -> None:
        self.fragments: defaultdict[str, list[Record]] = defaultdict(list)
        self.results: dict[str, Record] = {}
        self.children: defaultdict[str | None, list[Record]] = defaultdict(list)
        self._compactions = [boundary.line for boundary in graph.boundaries]
        self.loaded = bytearray(len(graph.transcript.records) + 1)
        for record in chain:
            self.loaded[record.line] = True
        # Nothing from before a compaction comes back.
        first = graph.first_line(chain[0]) if chain[0].flags & Flag.BOUNDARY else 0
        since = graph.records[max(first - 1 - graph.start, 0) :]
        for record in graph.nodes.values() if graph.earlier_copies else since:
            if record.line < first or self.loaded[record.line] or not record.is_on_thread:
                continue
            self.children[graph.parent_of(record)].append(record)
            if record.response:
                self.fragments[record.response].append(record)
            for call in record.results:
                self.results.setdefault(call, record)
        if self.results:
            for record in chain:
                for call in record.results:
                    self.results.pop(call, None)

    def touching(self, chain: list[Record]) -> list[int]:
        """The places on the chain at which something may be recovered."""
        children, fragments, results = self.children, self.fragments, self.results.keys()
        return [
            index
            for index, record in enumerate(chain if children else ())
            if record.uuid in children
            or record.response in fragments
            or (record.calls and not results.isdisjoint(record.calls))
        ]

    def recover(self, own: list[Record]) -> list[Record]:
        found = self._other_fragments(own) if own[0].response in self.fragments else []
        calls = [call for record in own + found for call in record.calls]
        found += {self.results.pop(call) for call in calls if call in self.results}
        if not any(record.results for record in own + found):
            # A call cut short by a kill: on resume the client drops it and goes on from above.
            found = [record for record in found if not record.calls]
        for record in found:
            self.loaded[record.line] = True
        if calls:
            for record in own + found:
                for child in self._unloaded_children(record):
                    found += self._passive_run(child)
        return sorted(found)

    def _other_fragments(self, own: list[Record]) -> list[Record]:
        """A mod's compaction, and a replayed history, write a reply again under its old id."""
        made = {call for record in own for call in record.calls}
        stretch, found = bisect(self._compactions, own[0].line), []
        for fragment in self.fragments.pop(own[0].response):
            if bisect(self._compactions, fragment.line) == stretch:
                if not (fragment.calls and made.issuperset(fragment.calls)):
                    found.append(fragment)
                    made.update(fragment.calls)
        return found

    def _unloaded_children(self, record: Record) -> list[Record]:
        return [c for c in self.children.get(record.uuid, ()) if not self.loaded[c.line]]

    def _passive_run(self, first: Record) -> list[Record]:
        """Notices that end without a fork. Where a message follows, the branch was rewound."""
        run, below = [], [first]
        while below:
            if len(below) > 1 or not _is_passive(below[0]):
                return []
            run.append(below[0])
            below = self._unloaded_children(below[0])
        return run
