"""Messages typed while the model was busy, which old clients store only in the queue's log."""

from itertools import islice

from .content import record_text
from .parsing import Json, as_text
from .reader import Transcript
from .record import Flag, Record

_LOG = "queue-operation"
_DELIVERED = ("", "absorbed_mid_turn")  # The reasons for a removal; old clients give none.


def with_queued_messages(transcript: Transcript, live: list[Record]) -> list[Record]:
    """Each stands before the reply that first saw it, and so goes when that reply is rewound."""
    if not transcript.has(kind=_LOG):
        return live
    log = transcript.memo.fold(
        "queue", transcript.records, _Log, lambda log, start: log.extend(transcript, start)
    )
    if not (before := log.before):
        return live
    return [each for record in live for each in (*before.get(record.line, ()), record)]


class _Log:
    """The queue, while the records are entered in order."""

    def __init__(self) -> None:
        self.before: dict[int, list[Record]] = {}  # By the line of the reply that first saw them.
        self._has_removals = self._dequeued = False
        self._queue: list[tuple[Record, str]] = []
        self._taken: list[tuple[Record, Record]] = []  # Entries and removals with no reply yet.

    def extend(self, transcript: Transcript, start: int) -> None:
        if not self._has_removals:  # Most logs have none, and need not be parsed.
            new = (record for record in transcript.records[start:] if record.type == _LOG)
            if not any(b'"remove"' in transcript.whole_line(record) for record in new):
                return
            self._has_removals, start = True, 0
        for record in islice(transcript.records, start, None):
            if record.type == _LOG:
                self._enter(record, transcript.body(record))
            elif record.response:
                self._dequeued = False
            elif self._queue and record.is_prompt and not self._dequeued:
                self._queue.clear()  # The client was idle or restarted, so these were never sent.
        self._taken = [pair for pair in self._taken if not self._settle(transcript, *pair)]

    def _enter(self, record: Record, body: Json) -> None:
        """`dequeue` starts a turn, which has a record of its own. `pop…` is a pulling back."""
        operation, text, queue = as_text(body.get("operation")), record_text(body), self._queue
        named = [item for item in queue if text and item[1] == text]
        if operation == "enqueue":
            queue.append((record, text))
        elif operation == "popAll":
            queue.clear()
        elif taken := named if text else queue:
            entry = taken[0]
            queue.remove(entry)
            if operation == "remove" and as_text(body.get("reason")) in _DELIVERED:
                self._taken.append((entry[0], record))
        self._dequeued = self._dequeued or operation == "dequeue"

    def _settle(self, transcript: Transcript, entry: Record, removal: Record) -> bool:
        """Place a message that was taken in mid-turn, or return False if it is too early."""
        speech = transcript.speech(entry)
        if not speech.words:
            return True
        outcome = _outcome(transcript, entry, removal, speech.words)
        if outcome and outcome.response:
            before = self.before.setdefault(outcome.line, [])
            before.append(entry._replace(uuid=f"{outcome.uuid}+{len(before)}", flags=speech.flags))
        return outcome is not None


def _outcome(transcript: Transcript, entry: Record, removal: Record, words: str) -> Record | None:
    """Return the reply that saw it, else a record that holds or blocks it, or the next prompt."""
    records, answered = transcript.records, False
    for index in range(entry.line, len(records)):
        record = records[index]
        if record.flags & Flag.SIDECHAIN:
            continue
        if record.flags & Flag.PERSON and transcript.words(record) == words:
            return record
        # The log does not say who queued a message, but the record that delivers it does.
        delivers = record.subtype == "queued_command" or record.flags & Flag.META
        if delivers and not record.flags & Flag.PERSON:
            if record_text(transcript.body(record)) == record_text(transcript.body(entry)):
                return record
        if record.flags & Flag.BLOCKED and words in as_text(transcript.body(record).get("content")):
            return record
        if record.line > removal.line and record.is_prompt:
            return record
        answered = answered or bool(record.results)
        if (
            record.line > removal.line
            and answered
            and record.response
            and not record.flags & Flag.SYNTHETIC
        ):
            return record
    return None
