"""Rules on server tools: `drop-server-tools`, and their parts of two others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, pairwise

from ..checks import kinds
from ..checks.flaws import placed_blocks
from ..checks.server_tools import ServerExchange, server_exchanges
from ..checks.suspects import SUSPECT_SERVER_TOOL, suspect_exchanges
from ..claude.transcript import Flag, Record
from ..claude.transcript.parsing import as_list, as_object, as_text
from ..claude.transcript.spans import DELETE, Edit
from .job import Change, Job, without_blocks


def _exchanges(job: Job) -> list[ServerExchange]:
    return server_exchanges(job.transcript, job.conversation.records)


def mend_pairs(job: Job) -> Iterator[Change]:
    damaged = [(exchange, kind) for exchange in _exchanges(job) if (kind := exchange.damage)]
    for exchange, kind in damaged:
        if kind is kinds.SERVER_RESULT_APART and (moves := _moved_ahead(job, exchange)):
            return iter(moves)  # One at a time: two may be of the same reply.
    return _dropped(job, ((exchange, kind.code) for exchange, kind in damaged))


def _moved_ahead(job: Job, exchange: ServerExchange) -> list[Change]:
    """What splits a reply goes before it, which leaves the end of the conversation as it is."""
    live, graph = job.conversation.records, job.conversation.graph
    reply = exchange.halves[0].record.response
    start = next(at for at, record in enumerate(live) if record.response == reply)
    span = live[start : live.index(exchange.halves[-1].record) + 1]
    is_chain = all(graph.parent_of(b) == a.uuid for a, b in pairwise(span))
    if not is_chain or any(
        r.uuid in graph.preserved or r.response not in ("", reply) for r in span
    ):
        return []
    order = [*exchange.between, *(record for record in span if record not in exchange.between)]
    parents = [span[0].parent, *(record.uuid for record in order)]
    return [
        Change(
            record,
            [kinds.SERVER_RESULT_APART.code] * (record is order[0]),
            [Edit(("parentUuid",), parent)],
        )
        for record, parent in zip(order, parents, strict=False)
        if parent != record.parent
    ]


def rename_ids(job: Job) -> Iterator[Change]:
    exchanges = _exchanges(job)
    taken = {as_text(exchange.call.block.get("id")) for exchange in exchanges if exchange.call}
    for exchange in exchanges:
        if exchange.has_foreign_id and exchange.call and exchange.result:
            old = as_text(exchange.call.block.get("id")).removeprefix("srvtoolu_")
            stem = f"srvtoolu_{re.sub(r'[^A-Za-z0-9_]', '_', old)}"
            taken.add(new := next(name for n in count(2) if (name := f"{stem}_{n}") not in taken))
            code = kinds.SERVER_ID_INVALID.code
            yield Change(exchange.call.record, [code], exchange.call.setting(new, "id"))
            yield Change(exchange.result.record, [], exchange.result.setting(new, "tool_use_id"))


def drop_exchanges(job: Job) -> Iterator[Change]:
    suspects = suspect_exchanges(job.conversation, job.rejection)
    searches = (e.result for e in suspects if e.result and "web_search" in e.result.block["type"])
    if any(searches) and (changes := list(_without_citations(job))):
        return iter(changes)
    return _dropped(job, ((exchange, SUSPECT_SERVER_TOOL.code) for exchange in suspects))


def _without_citations(job: Job) -> Iterator[Change]:
    """The API refuses a citation of a search that is gone. The text itself stays."""
    for record in job.conversation.records:
        for placed in (
            placed_blocks(job.transcript, record) if record.flags & Flag.UNUSUAL_BLOCK else ()
        ):
            if any(
                "encrypted_index" in as_object(c) for c in as_list(placed.block.get("citations"))
            ):
                yield Change(
                    record, [SUSPECT_SERVER_TOOL.code], placed.setting(DELETE, "citations")
                )


def _dropped(job: Job, doomed: Iterable[tuple[ServerExchange, str]]) -> Iterator[Change]:
    by_record: defaultdict[Record, dict[int, str]] = defaultdict(dict)
    for exchange, code in doomed:
        for half in exchange.halves:
            by_record[half.record][int(half.path[-1])] = code
    for record, positions in by_record.items():
        yield without_blocks(job.transcript, record, positions)
