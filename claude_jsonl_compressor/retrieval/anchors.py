"""From an anchor to the record as it first was."""

from dataclasses import dataclass, replace

from ..claude.transcript.anchors import STUB, Anchor
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.record import Record
from ..errors import CompressorError
from ..history import History
from ..history.layers import Source, first_uuids
from ..history.rounds import Round
from ..history.sources import source_gone
from .corpus import Corpus
from .excerpts import Hit
from .hits import hit

_PAIRED_CHARACTERS = 1500
_REACH = 1000  # Records between a call and its result.


class AnchorUnknown(CompressorError):
    """The anchor names a round or a line that the session does not have."""

    code = "anchor-unknown"


class AnchorNotLive(CompressorError):
    """The anchor names a line that was rewound, or that is no part of the conversation."""

    code = "anchor-not-live"


@dataclass(frozen=True, slots=True)
class Recalled:
    hit: Hit  # With the whole text.
    content: RecordContent
    raw: str
    uuids: tuple[str, ...] = ()  # Its own, and for a copy by a mod, that of the first record.
    missing: tuple[Round, ...] = ()  # The rounds that its stubs name, and whose source is gone.


def resolve(history: History, anchor: Anchor) -> Recalled:
    """Where an earlier round had already put stubs in the record, they are followed."""
    rounds = {round_.number: round_ for round_ in history.rounds}
    # A repair writes no anchors, so a bare L42 keeps the meaning that it had before one.
    shrunk = [round_.number for round_ in history.rounds if round_.operation != "repair"]
    number = (
        max(shrunk or rounds, default=history.present) if anchor.round is None else anchor.round
    )
    anchor = anchor._replace(round=number)
    if number not in rounds and number != history.present:
        known = ", ".join(f"R{n}" for n in [*rounds, history.present][-10:])
        raise AnchorUnknown(
            f"This session has no round {number}; it has {known}.",
            remedy="If it is a branch of another session, recall from that one.",
        )
    if anchor.kind == "H":
        return _handoff_line(rounds.get(number), anchor)
    found: Recalled | None = None
    wanted = {number}
    for source in history.layers:
        if source.round in wanted:
            record = _record_at(source, anchor) if found is None else _same(source, found)
            if record:
                found = _recalled(history, source, record)
                wanted |= {int(older) for older, _ in STUB.findall(found.raw)}
        if not any(older < source.round and older in rounds for older in wanted):
            break
        if found is None and source.round < number:
            break
    if found is None:
        raise source_gone(rounds[number])
    gone = tuple(round_ for round_ in history.layers.passed_over if round_.number in wanted)
    return replace(found, missing=gone)


def _record_at(source: Source, anchor: Anchor) -> Record:
    lines = len(source.transcript.records)
    if not 1 <= anchor.number <= lines:
        raise AnchorUnknown(f"{anchor} is outside that round's source, which has {lines:,} lines.")
    for record in source.records:
        if record.line == anchor.number:
            return record
    raise AnchorNotLive(
        f"{anchor} is not known to be part of the conversation: it was rewound, or is bookkeeping.",
        remedy="Search with a query instead.",
    )


def _same(source: Source, later: Recalled) -> Record | None:
    """By uuid, so that a stub which a record only quotes leads nowhere."""
    return next((record for record in source.records if record.uuid in later.uuids), None)


def _recalled(history: History, source: Source, record: Record) -> Recalled:
    content = source.content(record)
    text, raw = content.full_text, source.transcript.raw(record).decode(errors="replace")
    at = source.records.index(record)
    near = history.part(source, source.records[max(0, at - _REACH) : at + _REACH])
    found = hit(Corpus(near), min(at, _REACH), text, _PAIRED_CHARACTERS)
    first = first_uuids([source]).get(record.uuid) if record.copy_of else record.uuid
    return Recalled(replace(found, characters=len(text)), content, raw, (record.uuid, first or ""))


def _handoff_line(round_: Round | None, anchor: Anchor) -> Recalled:
    lines = round_.handoff if round_ else ()
    if not 1 <= anchor.number <= len(lines):
        raise AnchorUnknown(f"{anchor} is outside that round's handoff, of {len(lines):,} lines.")
    text = lines[anchor.number - 1]
    return Recalled(
        Hit(str(anchor), "handoff", None, "", len(text), text), RecordContent.of_text(text), text
    )
