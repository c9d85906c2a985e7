"""The last gate for a compaction inside the client: store the rows as it would, and judge that."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from ..history.rounds import STUB
from ..topology import Conversation, load
from ..transcript import Flag, Record, read_transcript
from ..transcript.content import block_text, message_text
from ..transcript.exchanges import tool_slots
from ..transcript.mod_rows import opens_our_compaction
from ..transcript.parsing import Json, encode
from ..transcript.record_types import SYNTHETIC_MODEL
from .output import require_kept
from .promise import Promise, Rewrite
from .summarized import missing_words

_BOUNDARY = {"type": "system", "subtype": "compact_boundary", "compactMetadata": {}}


def check_rows(source: Conversation, rows: list[Json], round_: int) -> Conversation:
    """Returns the conversation that the rows become."""
    stored, parent = io.BytesIO(), None
    for number, body in enumerate([_BOUNDARY, *_stored(source, rows)]):
        body = {"uuid": f"new-{number}", **body, "sessionId": source.session_id}
        stored.write(encode({**body, "parentUuid": parent}) + b"\n")
        parent = body["uuid"]
    stored.seek(0)
    output = load(read_transcript(stored, None, source.transcript.estimator))
    require_kept(_RowsPromise(rows, round_), Rewrite(source, output))
    return output


@dataclass(frozen=True)
class _RowsPromise(Promise):
    """Our text, then the newest step and others, each as it was or with a stub that leads back."""

    rows: list[Json]
    round: int

    def faults(self, rewrite: Rewrite) -> Iterator[str]:
        source, output = rewrite.source, rewrite.output
        stored, kept = output.transcript, {record.uuid for record in output.records}
        if len(output.records) != len(stored.records):
            yield "the client would not load every row"
        elif not self.rows or not opens_our_compaction(stored.body(output.records[1])):
            yield "it does not open with our recap or summary"
        if not kept.issuperset(row["handle"] for row in self.rows if "handle" in row):
            yield "a row is not in the live conversation"
        if any(record.flags & Flag.THINKING for record in output.records):
            yield "it keeps thinking, which is stale"
        results = {call for record in output.records for call in record.results}
        if results != {call for record in output.records for call in record.calls}:
            yield "a tool call has no result"
        for record in takewhile(lambda record: not record.response, reversed(source.records)):
            if not results.issuperset(record.results):
                yield f"the result in line {record.line}, which the model has yet to read, is lost"
        yield from self._rebuilt_exchanges(rewrite)
        texts = (message_text(stored.body(r)) for r in output.records if r.flags & Flag.BUILT)
        gone = [r for r in source.records if r.uuid not in kept and results.isdisjoint(r.results)]
        yield from missing_words(
            replace(source, records=gone), len(gone), "\n".join(texts), self.round
        )

    def _rebuilt_exchanges(self, rewrite: Rewrite) -> Iterator[str]:
        source, output = rewrite.source, rewrite.output
        for record in (record for record in output.records if not rewrite.original(record)):
            for call, slot in tool_slots(output.transcript, record):
                same_side = (r for r in reversed(source.records) if r.type == record.type)
                old = next((r for r in same_side if call in r.calls or call in r.results), None)
                if old is None:
                    yield f"row {record.line} has a call or a result that was not live"
                    continue
                was = block_text(dict(tool_slots(source.transcript, old))[call].block)
                now = block_text(slot.block)
                leads_back = {(str(self.round), str(old.line)), *STUB.findall(was)}
                if now != was and leads_back.isdisjoint(STUB.findall(now)):
                    yield f"line {old.line} changed, with no stub that leads to what it held"


def _stored(source: Conversation, rows: list[Json]) -> Iterator[Json]:
    live = source.records
    named = {row.get("handle") for row in rows}
    places = {record.uuid: at for at, record in enumerate(live) if record.uuid in named}
    first = next(at for at, record in enumerate(live) if not _hangs(record))
    for number, row in enumerate(rows):
        if "handle" not in row:
            yield _built(row, number)
            continue
        if (at := places.get(row["handle"])) is None:
            continue
        later = (live[index] for index in range(at + 1, len(live)))
        leading = [r for r in live[:at] if not r.flags & Flag.BOUNDARY] if at == first else []
        for record in (*leading, live[at], *takewhile(_hangs, later)):
            body = source.transcript.body(record)
            yield {k: v for k, v in body.items() if k not in ("sourceToolAssistantUUID", "copyOf")}


def _hangs(record: Record) -> bool:
    return not record.is_message or bool(record.flags & Flag.META)


def _built(row: Json, number: int) -> Json:
    content: list[Json] = [
        {"type": "tool_result", "tool_use_id": each["tool_use_id"], "content": each["text"]}
        for each in row.get("toolResults", ())
    ]
    content += [{"type": "text", "text": row["text"]}] if row["text"] else []
    content += [
        {"type": "tool_use", "id": use["tool_use_id"], "name": use["tool"], "input": use["input"]}
        for use in row["toolUses"]
    ]
    message = {"role": row["role"], "content": content}
    if row["role"] == "user":
        return {"type": "user", "rowSource": "hook", "message": message}
    message |= {"id": f"built-{number}", "model": SYNTHETIC_MODEL}
    return {"type": "assistant", "madeBy": "other", "message": message}
