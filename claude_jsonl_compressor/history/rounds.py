"""Our stored metadata: for each round so far, where its source is and how to recognize it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from ..claude.transcript import mod_rows
from ..claude.transcript.boundary import LINEAGE_KEY, Boundary
from ..claude.transcript.errors import NewerFormat
from ..claude.transcript.mod_rows import our_row
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..fingerprint import Fingerprint

FORMAT_VERSION = 1
COMPACT = "compact"  # The operation of a compaction by our mod, inside the client.
STUB_OPENING = b"[trimmed: "
STUB = re.compile(r"\[trimmed: [^\n]{1,300}?; cjc recall --anchor R(\d{1,6}):L(\d{1,12})\]")


class Anchor(NamedTuple):
    """Line `number` of a round's source (L) or of its handoff file (H)."""

    round: int | None
    kind: str
    number: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = re.fullmatch(r"\[?(?:R(\d{1,9}):)?([LH])(\d{1,12})\]?", text.strip().upper())
        return cls(int(found[1]) if found[1] else None, found[2], int(found[3])) if found else None

    def __str__(self) -> str:
        return f"{f'R{self.round}:' if self.round else ''}{self.kind}{self.number}"


@dataclass(frozen=True, slots=True)
class Round:
    number: int
    operation: str
    source_path: str  # A hint: the fingerprint decides.
    source: Fingerprint
    leaf: str  # With `mode`, what was live in the source.
    mode: str
    handoff: tuple[str, ...] = ()  # Kept whole, since no other file that we know of holds it.
    last_summarized: str = (
        ""  # Records up to this uuid left the session, so no rewind reaches them.
    )

    def to_json(self) -> Json:
        source = {"path": self.source_path, "bytes": self.source.size, "sha256": self.source.sha256}
        head = {"round": self.number, "operation": self.operation, "source": source}
        live = {
            "leafUuid": self.leaf,
            "mode": self.mode,
            "lastSummarizedUuid": self.last_summarized,
        }
        return {**head, **live, "handoff": list(self.handoff)}

    @classmethod
    def from_json(cls, stored: Json) -> Self | None:
        source = as_object(stored.get("source"))
        number, size = stored.get("round"), source.get("bytes")
        if type(number) is not int or type(size) is not int:
            return None
        return cls(
            number,
            as_text(stored.get("operation")),
            as_text(source.get("path")),
            Fingerprint(size, as_text(source.get("sha256"))),
            as_text(stored.get("leafUuid")),
            as_text(stored.get("mode")),
            tuple(map(as_text, as_list(stored.get("handoff")))),
            as_text(stored.get("lastSummarizedUuid")),
        )


def stored_metadata(body: Json, line: int | None = None) -> list[Json]:
    """Our members of a record: inside a boundary's metadata, or at the top level."""
    found = [
        stored for stored in (Boundary.of(body).ours, as_object(body.get(LINEAGE_KEY))) if stored
    ]
    for stored in found:
        _require_known(stored.get("formatVersion"), FORMAT_VERSION, line)
    return found


def _require_known(version: object, newest: int, line: int | None) -> None:
    if type(version) is int and version > newest:
        raise NewerFormat(
            f"The session was shrunk in format {version}; this release reads {newest}.",
            remedy="Upgrade claude-jsonl-compressor.",
            line=line,
        )


def rounds_in(body: Json, line: int | None = None) -> list[Round]:
    """Those that one record names."""
    lineages = stored_metadata(body, line)
    if row := our_row(body):
        _require_known(row.version, mod_rows.FORMAT_VERSION, line)
        lineages.append(as_object(row.facts.get("lineage")))
    entries = (e for stored in lineages for e in [*as_list(stored.get("earlierRounds")), stored])
    return [found for entry in entries if (found := Round.from_json(as_object(entry)))]


def read_rounds(transcript: Transcript) -> list[Round]:
    """Oldest first. Our mod's compaction is a round only in a client's fork that begins with it."""
    rounds: dict[int, Round] = {}
    begun, wanted = False, Flag.LINEAGE | Flag.SUMMARY
    for record in transcript.records if transcript.has(wanted) else ():
        if record.flags & wanted:
            named = rounds_in(transcript.body(record), record.line)
            if record.flags & Flag.LINEAGE or not (begun or rounds):
                rounds |= {found.number: found for found in named}
        elif record.response:
            begun = True
    return [rounds[number] for number in sorted(rounds)]


def next_round_number(earlier: list[Round], transcript: Transcript, live: list[Record]) -> int:
    """One that no anchor in the session uses yet."""
    if earlier:
        return earlier[-1].number + 1
    # A branch can keep stubs and lose their rounds. It then begins at a compaction by the client,
    # or has the zeroed usage of a trim.
    zeroed = any(r.response and not r.context and not r.flags & Flag.SYNTHETIC for r in live)
    if not (zeroed or (live and live[0].flags & Flag.BOUNDARY)):
        return 1
    stubs = (STUB.findall(raw.decode(errors="replace")) for raw in _with_stubs(transcript, live))
    return max((int(number) for found in stubs for number, _ in found), default=0) + 1


def _with_stubs(transcript: Transcript, records: list[Record]) -> Iterator[bytes]:
    own = (r for r in records if not r.flags & Flag.BUILT)  # A mod's stubs name the file itself.
    return (raw for raw in map(transcript.whole_line, own) if STUB_OPENING in raw)


def stub(what: str, anchor: Anchor) -> str:
    """The text that stands where a trim took something out. `STUB` finds it again."""
    return f"[trimmed: {what}; cjc recall --anchor {anchor}]"


def lineage_json(current: Round, earlier: list[Round]) -> Json:
    """The value to store under LINEAGE_KEY."""
    before = [entry.to_json() for entry in earlier]
    return {"formatVersion": FORMAT_VERSION, **current.to_json(), "earlierRounds": before}
