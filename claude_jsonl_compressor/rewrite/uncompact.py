"""Plans the undoing of the last compaction: the file up to it, and then the turns since."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from ..claude.topology import Conversation
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import REANNOUNCED_ATTACHMENTS, Role
from ..claude.transcript.spans import Edit
from ..claude.transcript.speech import Kind
from ..claude.transcript.writing import lineage_edit, outdated_by_trim, parent_edits
from ..errors import CompressorError
from ..history.compactions import earlier_history
from ..history.rounds import UNCOMPACT, Round, lineage_json, next_round_number, read_rounds
from ..options import SideRecords
from ..plan import Fate, Plan, Step
from .removals import thinking_edits
from .side_records import surroundings

# The client says these once in a context, and so again after a compaction.
_NESTED_MEMORY = "nested_memory"
_ANNOUNCEMENTS = REANNOUNCED_ATTACHMENTS | {"instructions", _NESTED_MEMORY}
_RESTORE = (
    "`cjc restore SESSION` undoes a compression or trim that replaced the session. "
    "For a fork, go back to the original."
)


class NothingToUndo(CompressorError):
    """The session has no compaction, or its file lacks what came before the last one."""

    code = "nothing-to-undo"


def plan_uncompact(conversation: Conversation, source_path: str) -> Plan:
    """Plan it. `source_path` is where the source will be kept, in which earlier anchors stay."""
    transcript, live = conversation.transcript, conversation.records
    rounds = read_rounds(transcript)
    before = _context_before(conversation, rounds)
    since = _turns_since(transcript, live, before)
    # Thinking since then was signed for the compacted context, and would be refused.
    changes = {r.line: thinking_edits(transcript, r) for r in since if r.flags & Flag.THINKING}
    since = [record for record in since if changes.get(record.line, ()) is not None]
    loaded = before + since

    edits: dict[int, Sequence[Edit]] = {}
    for record in loaded:
        usage = outdated_by_trim(transcript, record) if record.context else ()
        edits[record.line] = [*(changes.get(record.line) or ()), *usage]
    graph = conversation.graph
    for previous, record in pairwise(before):
        # The client held both sides of a record that it never wrote.
        if graph.resolve(record.parent) not in graph.nodes:
            edits[record.line] = [*edits[record.line], *parent_edits(record, previous.uuid)]
    number, leaf = next_round_number(rounds, transcript, live), conversation.leaf or live[-1]
    own = Round(
        number, UNCOMPACT, source_path, transcript.fingerprint, leaf.uuid, conversation.mode
    )
    lineage = lineage_edit(lineage_json(own, rounds), sum(record.tokens for record in loaded))
    edits[before[0].line] = [*edits[before[0].line], lineage]

    around = surroundings(conversation, SideRecords(), loaded, loaded[-1].uuid)
    fates, end = around.fates, graph.first_line(live[0]) - 1
    # All earlier lines stay, so that the client loads them as it did, earlier compactions too.
    earlier = [r for r in transcript.records[:end] if r.role not in (Role.UNREADABLE, Role.BLANK)]
    steps = [Step(record, edits.get(record.line, ())) for record in earlier]
    for record in earlier + since:
        fates[record.line - 1] = Fate.EDITED if edits.get(record.line) else Fate.KEPT
    for parent, record in pairwise([before[-1], *since]):
        steps.append(Step(record, [*edits[record.line], *parent_edits(record, parent.uuid)]))
    *beside, pointer = around.before + around.after
    steps += [step for step in beside if not step.source or step.source.line > end]
    uuids = [record.uuid for record in loaded]
    return Plan(transcript, [*steps, pointer], fates, uuids, around.notes)


def _context_before(conversation: Conversation, rounds: list[Round]) -> list[Record]:
    if stretches := earlier_history(conversation):
        return stretches[0]
    first = conversation.records[0]
    if not first.flags & Flag.BOUNDARY:
        raise NothingToUndo("This session has no compaction to undo.")
    if RecordContent.of(conversation.transcript, first).boundary.is_our_compression:
        cause = "`cjc compress` shrank this session, and the earlier messages are in its backup."
        raise NothingToUndo(cause, remedy=_RESTORE)
    raise NothingToUndo(
        "What came before the last compaction is not in this session's file.",
        remedy=_RESTORE if rounds else "If it is a fork of another session, undo it in that one.",
    )


def _turns_since(transcript: Transcript, live: list[Record], before: list[Record]) -> list[Record]:
    """Return the live records that the session would also have had with no compaction."""
    known = {record.uuid for record in before}
    rest = [r for r in live if not (r.uuid in known or r.copy_of or r.flags & Flag.SUMMARY)]
    rest = rest[_restated(rest) :]
    if command := _compact_command(transcript, rest):
        rest = rest[command:]
        rest = rest[_restated(rest) :]
    return _without_repeats(transcript, rest, before)


def _without_repeats(
    transcript: Transcript, records: list[Record], before: list[Record]
) -> list[Record]:
    """Leave out each first announcement that says only what the earlier context last said."""

    def topic_and_text(record: Record) -> tuple[str, str]:
        text = RecordContent.of(transcript, record).full_text
        return text if record.subtype == _NESTED_MEMORY else record.subtype, text

    said = dict(topic_and_text(record) for record in before if record.subtype in _ANNOUNCEMENTS)
    kept = []
    for record in records:
        if record.subtype in _ANNOUNCEMENTS:
            topic, text = topic_and_text(record)
            if said.pop(topic, None) == text:
                continue
        kept.append(record)
    return kept


def _restated(records: list[Record]) -> int:
    """Count the leading records that a compaction wrote: its boundary, rows and restored state."""

    def is_restated(record: Record) -> bool:
        if record.flags & (Flag.BOUNDARY | Flag.BUILT):
            return True
        is_delivered = record.flags & Flag.PERSON or record.subtype == "queued_command"
        return record.type == "attachment" and not is_delivered

    return sum(1 for _ in takewhile(is_restated, records))


def _compact_command(transcript: Transcript, records: list[Record]) -> int:
    """Count the leading records of a typed `/compact`: a caveat, the command and its output."""
    start = 1 if records and records[0].flags & Flag.META else 0
    said = [RecordContent.of(transcript, record).speech() for record in records[start : start + 2]]
    is_command = len(said) == 2 and said[1].kind is Kind.COMMAND_OUTPUT
    return start + 2 if is_command and said[0].text.split()[:1] == ["/compact"] else 0
