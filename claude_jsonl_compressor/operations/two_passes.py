"""What `pack`, `check-summary` and `compress` share."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..claude.topology import analyze, load
from ..claude.transcript.reader import open_transcript
from ..errors import CompressorError, require
from ..fingerprint import Fingerprint
from ..history import open_history
from ..history.sources import Places
from ..model_summary.faults import SummaryRefused
from ..model_summary.outline import cited_anchors
from ..model_summary.pack import Assignment, Pack, build_packs
from ..model_summary.pack.building import all_items
from ..model_summary.pack.document import StoredPack
from ..model_summary.pack.protocol import (
    PackMismatch,
    PackUnreadable,
    adopt,
    read_request,
    request_digest,
)
from ..options import Options, Selection
from ..rewrite.compress import Compression, prepare
from .files import read_text

if TYPE_CHECKING:
    from ..model_summary.validation import ValidSummary


class PartsUnfinished(CompressorError):
    """A part of a split pack has no valid summary yet."""

    code = "parts-unfinished"


@dataclass(frozen=True, slots=True)
class PackFolder:
    """The names of a pack's parts and their summaries, from the path of the final pack."""

    final: Path

    def pack_path(self, name: str) -> Path:
        final = self.final
        return final.with_name(f"{final.stem}.{name}{final.suffix}") if name else final

    def summary_path(self, name: str) -> Path:
        return self.final.with_name(".".join(filter(None, (self.final.stem, name, "summary.md"))))

    @classmethod
    def around(cls, path: Path, name: str) -> "PackFolder":
        return cls(path.with_name("".join(path.name.rsplit(f".{name}", 1))) if name else path)

    def level(self, first: str, like: StoredPack) -> list[StoredPack]:
        """The pack called `first` and those beside it, if all are there and of the same pass 1."""
        with suppress(PackUnreadable):
            if pack := self._stored(first, like):
                names = (f"{first[:-1]}{n}" for n in range(2, pack.packs_in_level + 1))
                others = [self._stored(name, like) for name in names]
                return [pack, *filter(None, others)] if all(others) else []
        return []

    def _stored(self, name: str, like: StoredPack) -> StoredPack | None:
        if not self.pack_path(name).is_file():
            return None
        pack = read_pack(self.pack_path(name))
        return pack if _pass_of(pack) == _pass_of(like) else None


def _pass_of(pack: StoredPack) -> tuple[object, ...]:
    request = pack.request
    return request.source, request_digest(request.options), pack.header.summary_source_sha256


def read_pack(path: Path) -> StoredPack:
    return StoredPack.read(read_text(path))


def validated(summary: Path, pack: Pack, assignment: Assignment) -> "ValidSummary":
    from ..model_summary.validation import validate_summary  # Slow to import; a recap needs none.

    try:
        return validate_summary(
            read_text(summary), pack, assignment.partition.conversation.transcript
        )
    except SummaryRefused as refusal:
        raise SummaryRefused(refusal.faults, str(summary)) from None


@contextmanager
def prepared(
    places: Places,
    options: Options,
    stored: StoredPack | None = None,
    *,
    may_have_grown: bool = False,
    for_recap: bool = False,
) -> Iterator[Compression]:
    """With a `stored` pack, the session and the cut as they stood at pass 1."""
    path, source = places.session, stored.request.source if stored else None
    if stored:
        options = adopt(stored.request.options, options)
    with open_transcript(path, source.size if source else None) as transcript:
        if source and transcript.fingerprint != source:
            raise PackMismatch(
                "The session is not the one that the pack was written from, or has been rewritten.",
                remedy="Run `pack` again.",
                differs=["source_sha256"],
            )
        if source and not may_have_grown and path.stat().st_size > source.size:
            raise PackMismatch(
                "The session has grown since the pack was written.",
                remedy="Run `pack` again; or use --fork, which leaves the newer turns behind.",
                differs=["source_sha256"],
            )
        if source and was_rewound(places, source, options):
            raise PackMismatch(
                "The session was rewound to before the end of what the pack saw.",
                remedy="Run `pack` again.",
                differs=["source_sha256"],
            )
        conversation = analyze(transcript, options.selection)
        at = stored.cut_in(conversation) if stored else None
        with open_history(conversation, places) as timeline:
            yield prepare(conversation, options, timeline, at=at, for_recap=for_recap)


def was_rewound(places: Places, source: Fingerprint, options: Options) -> bool:
    """Whether a session that has grown since `source` has left that one's newest prompt behind."""
    if places.session.stat().st_size <= source.size or options.selection != Selection():
        return False
    with open_transcript(places.session, source.size) as then:
        newest = next((r.uuid for r in reversed(load(then).records) if r.is_prompt), None)
    with open_transcript(places.session) as now:
        conversation = load(now)
        with open_history(conversation, places) as history:
            standing = history.session.records
    return bool(newest) and not conversation.errors and all(r.uuid != newest for r in standing)


def require_flags_agree(pack: Path, options: Options, given: Collection[str]) -> None:
    """For a caller that knows which flags were given, even at their defaults."""
    adopt(read_request(read_text(pack)).options, options, given)


def pack_to_hold(
    assignment: Assignment, stored: StoredPack | None, path: Path | None
) -> tuple[Pack, bool]:
    """The pack that a summary answers to, and whether evidence was truncated on the way to it."""
    if stored is None or path is None:
        first = build_packs(assignment)[0]
        require(not first.request.name, "--split needs --pack PACK, to find the parts' summaries.")
        return first, first.evidence_truncated
    folder = PackFolder.around(path, stored.request.name)
    parts = folder.level("part1", stored) if stored.is_merge else []
    for part in parts:
        if not (summary := folder.summary_path(part.request.name)).exists():
            raise PartsUnfinished(
                f"{summary} is missing.", remedy="Write it, then run `pack` again."
            )
    below = [as_pack(part, assignment) for part in parts]
    pack = as_pack(stored, assignment, below)
    unknown = stored.is_merge and not below
    return pack, unknown or any(each.evidence_truncated for each in (pack, *below))


def as_pack(stored: StoredPack, assignment: Assignment, parts: Collection[Pack] = ()) -> Pack:
    """A merge cites what its `parts` showed; where those files are gone, the source's records."""
    shown = {anchor: item for part in parts for anchor, item in part.citable.items()}
    if stored.is_merge and not shown:
        shown = {item.anchor: item for item in all_items(assignment, skipping=False)}
    return stored.as_pack(
        assignment.partition.conversation,
        assignment.round,
        lambda part: {a: shown[a] for a in cited_anchors(part.text, shown) if a in shown},
    )
