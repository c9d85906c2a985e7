"""From an anchor to the record as it first was."""

from dataclasses import dataclass, replace

from ..claude.transcript import Record
from ..claude.transcript.content import record_text
from ..claude.transcript.parsing import Json
from ..history.layers import Layer, Past
from ..history.rounds import STUB, Anchor, Round
from ..history.sources import source_gone
from .errors import AnchorNotLive, AnchorUnknown
from .hits import Hit, hit
from .originals import Originals, first_uuids

_PAIRED_CHARACTERS = 1500
_REACH = 1000  # Records between a call and its result.


@dataclass(frozen=True, slots=True)
class Recalled:
    hit: Hit  # With the whole text.
    body: Json
    raw: str
    uuids: tuple[str, ...] = ()  # Its own, and for a copy by a mod, that of the first record.


def resolve(past: Past, anchor: Anchor) -> Recalled:
    """Where an earlier round had already put stubs in the record, they are followed."""
    rounds = {round_.number: round_ for round_ in past.rounds}
    # A repair writes no anchors, so a bare L42 keeps the meaning that it had before one.
    shrunk = [round_.number for round_ in past.rounds if round_.operation != "repair"]
    number = max(shrunk or rounds, default=past.present) if anchor.round is None else anchor.round
    anchor = anchor._replace(round=number)
    if number not in rounds and number != past.present:
        known = ", ".join(f"R{n}" for n in [*rounds, past.present][-10:])
        raise AnchorUnknown(
            f"This session has no round {number}; it has {known}.",
            remedy="If it is a branch of another session, recall from that one.",
        )
    if anchor.kind == "H":
        return _handoff_line(rounds.get(number), anchor)
    found: Recalled | None = None
    wanted = {number}
    for layer in past.layers():
        if layer.round in wanted:
            record = _record_at(layer, anchor) if found is None else _same(layer, found)
            if record:
                found = _recalled(past, layer, record)
                wanted |= {int(older) for older, _ in STUB.findall(found.raw)}
        if not any(older < layer.round and older in rounds for older in wanted):
            break
        if found is None and layer.round < number:
            break
    if found is None:
        raise source_gone(rounds[number])
    past.missing[:] = [round_ for round_ in past.missing if round_.number in wanted]
    return found


def _record_at(layer: Layer, anchor: Anchor) -> Record:
    lines = len(layer.transcript.records)
    if not 1 <= anchor.number <= lines:
        raise AnchorUnknown(f"{anchor} is outside that round's source, which has {lines:,} lines.")
    for record in layer.records:
        if record.line == anchor.number:
            return record
    raise AnchorNotLive(
        f"{anchor} is not known to be part of the conversation: it was rewound, or is bookkeeping.",
        remedy="Search with a query instead.",
    )


def _same(layer: Layer, later: Recalled) -> Record | None:
    """By uuid, so that a stub which a record only quotes leads nowhere."""
    return next((record for record in layer.records if record.uuid in later.uuids), None)


def _recalled(past: Past, layer: Layer, record: Record) -> Recalled:
    body = layer.transcript.body(record)
    text, raw = record_text(body), layer.transcript.raw(record).decode(errors="replace")
    at = layer.records.index(record)
    near = Originals.of_all(past, layer, layer.records[max(0, at - _REACH) : at + _REACH])
    found = hit(near, min(at, _REACH), text, _PAIRED_CHARACTERS)
    first = first_uuids([layer]).get(record.uuid) if record.copy_of else record.uuid
    return Recalled(replace(found, characters=len(text)), body, raw, (record.uuid, first or ""))


def _handoff_line(round_: Round | None, anchor: Anchor) -> Recalled:
    lines = round_.handoff if round_ else ()
    if not 1 <= anchor.number <= len(lines):
        raise AnchorUnknown(f"{anchor} is outside that round's handoff, of {len(lines):,} lines.")
    text = lines[anchor.number - 1]
    return Recalled(Hit(str(anchor), "handoff", None, "", len(text), text), {}, text)
