"""Our stored metadata: for each round so far, where its source is and how to recognize it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

from ..claude.topology import Conversation, Mode
from ..claude.transcript import labels
from ..claude.transcript.anchors import STUB, STUB_OPENING, Anchor
from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.labels import (
    RECALL_TOOL,
    Labelled,
    Origin,
    require_known,
)
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..fingerprint import Fingerprint

FORMAT_VERSION = 1
COMPACT = "compact"  # The operation of a round that the client's branch or fork ended.
UNCOMPACT = "uncompact"


@dataclass(frozen=True, slots=True)
class Round:
    number: int
    operation: str
    source_path: str  # A hint: the fingerprint decides.
    source: Fingerprint
    leaf: str  # With `mode`, what was live in the source. A label gives only a uuid's end.
    mode: str
    handoff: tuple[str, ...] = ()  # Kept whole, since no other file that we know of holds it.
    # Records up to this uuid left the session, so no rewind reaches them.
    last_summarized: str = ""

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


def stored_metadata(content: RecordContent, line: int | None = None) -> list[Json]:
    """Return what our rewrites stored in a record. A later release's format is refused."""
    for stored in content.our_metadata:
        require_known(stored.get("formatVersion"), FORMAT_VERSION, line)
    return content.our_metadata


def rounds_in(content: RecordContent, line: int | None = None) -> list[Round]:
    """Return the rounds that one record names."""
    rounds = [each for stored in stored_metadata(content, line) for each in _listed_in(stored)]
    if ours := content.our_text:
        require_known(ours.version, labels.FORMAT_VERSION, line)
        own = f"{content.session_id}.jsonl"
        rounds += [each for each in _named_by(ours) if each.source_path != own]
    return rounds


def _listed_in(stored: Json) -> list[Round]:
    entries = map(as_object, [*as_list(stored.get("earlierRounds")), stored])
    return [found for entry in entries if (found := Round.from_json(entry))]


def _named_by(ours: Labelled) -> list[Round]:
    if (origin := ours.origin) is None:
        return _listed_in(as_object(ours.facts.get("lineage")))
    path, source = f"{origin.session}.jsonl", Fingerprint(origin.size, origin.sha256)
    mode = Mode.MANUAL_OVERRIDE
    return [
        Round(origin.round, COMPACT, path, source, origin.leaf, mode, (), origin.last_summarized)
    ]


def origin_of(conversation: Conversation, path: Path, round_: int) -> Origin:
    """Return what a label must say, for its anchors to be found from a branch of this session."""
    source, leaf = conversation.transcript.fingerprint, conversation.leaf
    return Origin(round_, path.stem, source.size, source.sha256, leaf.uuid if leaf else "")


def read_rounds(transcript: Transcript) -> list[Round]:
    """Return the rounds that a session names, oldest first.

    The client's branch or fork numbers its lines anew. So where one has copied our plugin's text,
    the session that the text was written in counts as a round, and keeps its anchors.
    """
    rewrites: dict[int, Round] = {}
    for record in transcript.find(Flag.LINEAGE):
        named = rounds_in(RecordContent.of(transcript, record), record.line)
        rewrites |= {each.number: each for each in named}
    copied: dict[int, Round] = {}
    labelled = transcript.memo.fold(
        "labels", transcript.records, _Labels, lambda own, at: own.extend(transcript, at)
    )
    for record, ours in labelled.found:
        require_known(ours.version, labels.FORMAT_VERSION, record.line)
        for each in _named_by(ours):
            if each.source_path != f"{record.session}.jsonl":
                copied[each.number] = each
            else:  # An earlier release went on in a branch under the same number.
                copied = {number: kept for number, kept in copied.items() if number < each.number}
    return sorted((copied | rewrites).values(), key=lambda each: each.number)


class _Labels:
    """The labels of our summaries and of recall's results, while the records are entered."""

    def __init__(self) -> None:
        self.found: list[tuple[Record, Labelled]] = []
        self._recalls: set[str] = set()

    def extend(self, transcript: Transcript, start: int) -> None:
        recalls = self._recalls
        for record in islice(transcript.records, start, None):
            found = None
            if record.flags & Flag.SUMMARY:
                found = RecordContent.of(transcript, record).our_text
            elif RECALL_TOOL in record.tools:
                pairs = zip(record.calls, record.tools, strict=True)
                recalls.update(call for call, tool in pairs if tool == RECALL_TOOL)
            elif recalls and record.results and recalls.issuperset(record.results):
                found = RecordContent.of(transcript, record).recall_label
            if found:
                self.found.append((record, replace(found, text="", before="")))


def next_round_number(earlier: list[Round], transcript: Transcript, live: list[Record]) -> int:
    """Return a number that no anchor in the session uses yet."""
    if earlier:
        return earlier[-1].number + 1
    # A branch can keep stubs and lose their rounds. It then begins at a compaction by the client,
    # or has the zeroed usage of a trim.
    zeroed = any(r.response and not r.context and not r.flags & Flag.SYNTHETIC for r in live)
    if not (zeroed or (live and live[0].flags & Flag.BOUNDARY)):
        return 1

    def note(rounds: set[int], start: int) -> None:
        for raw in _with_stubs(transcript, live[start:]):
            rounds.update(int(number) for number, _ in STUB.findall(raw.decode(errors="replace")))

    return max(transcript.memo.fold("stubs", live, set[int], note), default=0) + 1


def _with_stubs(transcript: Transcript, records: list[Record]) -> Iterator[bytes]:
    own = (r for r in records if not r.flags & Flag.BUILT)  # A mod's stubs name the file itself.
    return (raw for raw in map(transcript.whole_line, own) if STUB_OPENING in raw)


def stub(what: str, anchor: Anchor) -> str:
    """The text that stands where a trim took something out. `STUB` finds it again."""
    return f"[trimmed: {what}; cjc recall --anchor {anchor}]"


def lineage_json(current: Round, earlier: list[Round]) -> Json:
    """Return the value to store under LINEAGE_KEY."""
    before = [entry.to_json() for entry in earlier]
    return {"formatVersion": FORMAT_VERSION, **current.to_json(), "earlierRounds": before}
