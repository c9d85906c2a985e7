"""What `pack`, `check-summary` and `compress` share."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import CompressorError
from ..options import Options, require
from ..packing import Pack
from ..packing.request import PackMismatch, Request, adopt, read_request
from ..rewrite.compress import Compression, prepare
from ..summary.faults import SummaryRefused
from ..summary.stages import Stage, advance
from ..summary.validation import ValidSummary, validate_summary
from ..topology import analyze
from ..transcript import open_transcript
from .files import read_text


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

    def summary_of(self, pack: Pack, compression: Compression) -> ValidSummary | None:
        path = self.summary_path(pack.request.name)
        return validated(path, pack, compression) if path.exists() else None


def validated(summary: Path, pack: Pack, compression: Compression) -> ValidSummary:
    transcript = compression.assignment.partition.conversation.transcript
    try:
        return validate_summary(read_text(summary), pack, transcript)
    except SummaryRefused as refusal:
        raise SummaryRefused(refusal.faults, str(summary)) from None


@contextmanager
def prepared(
    path: Path, options: Options, request: Request | None = None, *, may_have_grown: bool = False
) -> Iterator[Compression]:
    """With a pack's `request`, the session as it stood at pass 1."""
    if request:
        options = adopt(request.options, options)
    with open_transcript(path, request.source.size if request else None) as transcript:
        if request and transcript.fingerprint != request.source:
            raise PackMismatch(
                "The session is not the one that the pack was written from, or has been rewritten.",
                remedy="Run `pack` again.",
                differs=["source_sha256"],
            )
        if request and not may_have_grown and path.stat().st_size > request.source.size:
            raise PackMismatch(
                "The session has grown since the pack was written.",
                remedy="Run `pack` again; or use --fork, which leaves the newer turns behind.",
                differs=["source_sha256"],
            )
        yield prepare(analyze(transcript, options.selection), options)


def require_flags_agree(pack: Path, options: Options, given: Collection[str]) -> None:
    """For a caller that knows which flags were given, even at their defaults."""
    adopt(read_request(read_text(pack)).options, options, given)


def stage_for(compression: Compression, pack_path: Path | None, name: str = "") -> Stage:
    """The stage that holds the pack called `name`, with the summaries below it validated."""
    folder = PackFolder.around(pack_path, name) if pack_path else None
    level = name.rstrip("0123456789")

    def summary_of(part: Pack) -> ValidSummary | None:
        require(
            folder is not None,
            "--split needs --pack PACK, to find the parts' summaries.",
        )
        if folder is None or (name and part.request.name.rstrip("0123456789") == level):
            return None
        return folder.summary_of(part, compression)

    stage = advance(compression.assignment, summary_of)
    if folder and all(pack.request.name != name for pack in stage.packs):
        missing = folder.summary_path(stage.packs[0].request.name)
        raise PartsUnfinished(f"{missing} is missing.", remedy="Write it, then run `pack` again.")
    return stage
