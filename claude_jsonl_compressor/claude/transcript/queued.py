"""Messages typed while the model was busy, which old clients store only in the queue's log."""

from collections import defaultdict
from collections.abc import Iterator

from . import Flag, Record, Transcript
from .content import record_text
from .parsing import as_text

_LOG = "queue-operation"
_DELIVERED = ("", "absorbed_mid_turn")  # The reasons for a removal; old clients give none.


def with_queued_messages(transcript: Transcript, live: list[Record]) -> list[Record]:
    """Each stands before the reply that first saw it, and so goes when that reply is rewound."""
    before: defaultdict[int, list[Record]] = defaultdict(list)
    for entry, removal in _taken_in_mid_turn(transcript):
        speech = transcript.speech(entry)
        if speech.words and (reply := _reply_to(transcript, entry, removal, speech.words)):
            uuid = f"{reply.uuid}+{len(before[reply.line])}"
            before[reply.line].append(entry._replace(uuid=uuid, flags=speech.flags))
    if not before:
        return live
    return [each for record in live for each in (*before.get(record.line, ()), record)]


def _taken_in_mid_turn(transcript: Transcript) -> Iterator[tuple[Record, Record]]:
    """`dequeue` starts a turn, which has a record of its own. `pop…` is a pulling back."""
    log = (transcript.whole_line(record) for record in transcript.records if record.type == _LOG)
    if not transcript.has(kind=_LOG) or not any(b'"remove"' in line for line in log):
        return
    queue: list[tuple[Record, str]] = []
    dequeued = False
    for record in transcript.records:
        if record.type == _LOG:
            body = transcript.body(record)
            operation, text = as_text(body.get("operation")), record_text(body)
            named = [item for item in queue if text and item[1] == text]
            if operation == "enqueue":
                queue.append((record, text))
            elif operation == "popAll":
                queue.clear()
            elif taken := named if text else queue:
                entry = taken[0]
                queue.remove(entry)
                if operation == "remove" and as_text(body.get("reason")) in _DELIVERED:
                    yield entry[0], record
            dequeued = dequeued or operation == "dequeue"
        elif record.response:
            dequeued = False
        elif queue and record.is_prompt and not dequeued:
            queue.clear()  # The client was idle or restarted, so these were never sent.


def _reply_to(transcript: Transcript, entry: Record, removal: Record, words: str) -> Record | None:
    """None where the turn ended first, a hook blocked it, or a record holds it after all."""
    records, answered = transcript.records, False
    for index in range(entry.line, len(records)):
        record = records[index]
        if record.flags & Flag.SIDECHAIN:
            continue
        if record.flags & Flag.PERSON and transcript.words(record) == words:
            return None
        # The log does not say who queued a message, but the record that delivers it does.
        delivers = record.subtype == "queued_command" or record.flags & Flag.META
        if delivers and not record.flags & Flag.PERSON:
            if record_text(transcript.body(record)) == record_text(transcript.body(entry)):
                return None
        if record.flags & Flag.BLOCKED and words in as_text(transcript.body(record).get("content")):
            return None
        if record.line > removal.line and record.is_prompt:
            return None
        answered = answered or bool(record.results)
        if (
            record.line > removal.line
            and answered
            and record.response
            and not record.flags & Flag.SYNTHETIC
        ):
            return record
    return None
