"""The last gate for a compaction inside the client: store the rows as it would, and judge that."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from ..claude.topology import Conversation, load
from ..claude.transcript import Flag, Record, Transcript, read_transcript
from ..claude.transcript.content import attachment_blocks, block_text, blocks, message_text
from ..claude.transcript.exchanges import tool_slots
from ..claude.transcript.mod_rows import is_models_reply, opens_our_compaction
from ..claude.transcript.parsing import Json, encode
from ..claude.transcript.record_types import SYNTHETIC_MODEL
from ..history.rounds import STUB
from ..history.timeline import Timeline
from .output import require_kept
from .promise import Promise, Rewrite
from .summarized import unaccounted_words

_BOUNDARY = {"type": "system", "subtype": "compact_boundary", "compactMetadata": {}}


def check_rows(source: Conversation, history: Timeline, rows: list[Json]) -> Conversation:
    """Returns the conversation that the rows become."""
    stored, parent = io.BytesIO(), None
    for number, body in enumerate([_BOUNDARY, *_stored(source, rows)]):
        body = {"uuid": f"new-{number}", **body, "sessionId": source.session_id}
        stored.write(encode({**body, "parentUuid": parent}) + b"\n")
        parent = body["uuid"]
    stored.seek(0)
    output = load(read_transcript(stored, None, source.transcript.estimator))
    require_kept(_RowsPromise(rows, history), Rewrite(source, output))
    return output


@dataclass(frozen=True)
class _RowsPromise(Promise):
    """Our text, then the newest step and others, each as it was or with a stub that leads back."""

    rows: list[Json]
    history: Timeline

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
        if _lacks_newest_answer(rewrite):
            yield "it lacks the newest reply"
        for record in _newest_turn(source):
            if record.uuid not in kept and _has_pasted_media(source.transcript, record):
                yield f"the image or document that was pasted in line {record.line} is lost"
        yield from self._rebuilt_exchanges(rewrite)
        yield from self._words(rewrite, kept, results)

    def _words(self, rewrite: Rewrite, kept: set[str], results: set[str]) -> Iterator[str]:
        source, output = rewrite.source.transcript, rewrite.output
        made = [
            (record.flags & Flag.SUMMARY, message_text(output.transcript.body(record)))
            for record in output.records
            if record.flags & Flag.BUILT
        ]
        summary = "\n".join(text for is_summary, text in made if is_summary)
        others = [text for is_summary, text in made if not is_summary]
        tail = [r for r in rewrite.source.records if r.uuid in kept or results & set(r.results)]
        # Words typed during a step that was rebuilt are said again, once for each time.
        for record in reversed(rewrite.source.records):
            if record.flags & Flag.PERSON and not record.is_message and record.uuid not in kept:
                words = f"\n{source.words(record)}"
                if again := next((text for text in others if text.endswith(words)), None):
                    others.remove(again)
                    tail.append(record)
        yield from unaccounted_words(self.history, source, sorted(tail), summary)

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
                leads_back = {(str(self.history.present), str(old.line)), *STUB.findall(was)}
                if now != was and leads_back.isdisjoint(STUB.findall(now)):
                    yield f"line {old.line} changed, with no stub that leads to what it held"


def _newest_turn(source: Conversation) -> Iterator[Record]:
    """Backwards, as far as the newest prompt that has a reply."""
    answered = False
    for record in reversed(source.records):
        yield record
        if answered and record.is_prompt:
            return
        answered = answered or is_models_reply(record)


def _has_pasted_media(transcript: Transcript, record: Record) -> bool:
    if not record.flags & Flag.PERSON:
        return False
    body = transcript.body(record)
    sent = blocks(body) if record.is_message else attachment_blocks(body)
    return any(block.get("type") in ("image", "document") for block in sent)


def _lacks_newest_answer(rewrite: Rewrite) -> bool:
    """One that ends a turn. Any other has results, which are checked."""
    source, output = rewrite.source, rewrite.output
    newest = next(filter(is_models_reply, reversed(source.records)), None)
    if newest is None or not newest.flags & Flag.TEXT:
        return False
    start = message_text(source.transcript.body(newest))[:80]
    kept = (record for record in output.records if record.response)
    return not any(start in message_text(output.transcript.body(record)) for record in kept)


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
