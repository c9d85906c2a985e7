"""`pack` and `check-summary`, and what pass 2 shares with them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import CompressorError
from ..options import Options, require
from ..packing import Pack
from ..packing.request import PackMismatch, Request, adopt, read_request, request_digest, stamp
from ..results import Result
from ..rewrite.compress import Compression, prepare
from ..store import Environment
from ..summary.faults import Fault, FaultCode, SummaryRefused
from ..summary.stages import Stage, advance
from ..summary.validation import ValidSummary, validate_summary
from ..topology import analyze
from ..transaction import write_file
from ..transcript import open_transcript
from .files import explained_io, read_text, require_safe_output
from .sessions import SessionName, locate

_DEFAULTS = Options()


class PartsUnfinished(CompressorError):
    """A part of a split pack has no valid summary yet."""

    code = "parts-unfinished"


@dataclass(frozen=True, slots=True)
class PackFile:
    path: Path
    summary_path: Path
    """Where to save its summary. A part's must be there."""
    characters: int
    estimated_tokens: int
    mandatory_records: int
    summary_char_limit: int


@dataclass(frozen=True, kw_only=True)
class PackReport(Result):
    schema = "pack"
    session: Path
    source_sha256: str
    final: bool
    """False while parts wait for summaries: write those, then run `pack` again."""
    packs: list[PackFile]
    parts_done: int
    summarized_records: int
    tail_records: int
    evidence_truncated: bool


@dataclass(frozen=True, kw_only=True)
class SummaryCheck(Result):
    schema = "check-summary"
    session: Path
    part: str | None
    characters: int
    summary_char_limit: int
    records_cited: int
    records_covered: int
    warnings: list[Fault]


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


@explained_io()
def pack(
    session: SessionName,
    output: Path,
    options: Options = _DEFAULTS,
    *,
    env: Environment | None = None,
) -> PackReport:
    """Pass 1. With `split`, each run validates the parts' summaries and writes what comes next."""
    path, env = locate(session, env)
    folder = PackFolder(env.absolute(output))
    require_safe_output(folder.final, env, path)
    with prepared(path, options, _begun(folder, path, options), may_have_grown=True) as compression:
        assignment = compression.assignment
        stage = advance(assignment, lambda part: _current_summary(folder, part, compression))
        files = []
        for waiting in stage.packs:
            require_safe_output(folder.pack_path(waiting.request.name), env, path)
        for waiting in stage.packs:
            name, text = waiting.request.name, waiting.text()
            write_file(folder.pack_path(name), [text.encode(errors="replace")])
            sizes = (len(text), int(assignment.size(text).tokens), len(waiting.required))
            paths = (folder.pack_path(name), folder.summary_path(name))
            files.append(PackFile(*paths, *sizes, waiting.allowance.limit))
        return PackReport(
            session=path,
            source_sha256=stage.packs[0].header.source_sha256,
            final=stage.final is not None,
            packs=files,
            parts_done=stage.parts_done,
            summarized_records=len(assignment.partition.summarized),
            tail_records=len(assignment.partition.tail),
            evidence_truncated=stage.evidence_truncated,
        )


def _current_summary(
    folder: PackFolder, part: Pack, compression: Compression
) -> ValidSummary | None:
    """One that was written for an earlier pack is as good as none."""
    try:
        return folder.summary_of(part, compression)
    except SummaryRefused as refusal:
        if refusal.faults[0].code is FaultCode.HEADER_MISMATCH:
            return None
        raise


def _begun(folder: PackFolder, session: Path, options: Options) -> Request | None:
    """From the first summary of a part until the merge, a growing session is held as it stood."""
    first = folder.pack_path("part1")
    if not (options.evidence.split and first.exists() and folder.summary_path("part1").exists()):
        return None
    request = read_request(read_text(first))
    merged = folder.final.exists() and stamp(replace(request, name="")) in read_text(folder.final)
    same = request_digest(request.options) == request_digest(options)
    return request if same and not merged and request.source.is_prefix_of(session) else None


@explained_io()
def check_summary(
    session: SessionName,
    model_summary: Path,
    options: Options = _DEFAULTS,
    *,
    pack: Path | None = None,
    env: Environment | None = None,
) -> SummaryCheck:
    """Validate a summary, of a part too, and write nothing. Raises `summary-invalid`."""
    path, env = locate(session, env)
    pack = pack and env.absolute(pack)
    request = read_request(read_text(pack)) if pack else None
    name = request.name if request else ""
    with prepared(path, options, request, may_have_grown=True) as compression:
        wanted = next(p for p in stage_for(compression, pack, name).packs if p.request.name == name)
        summary = validated(env.absolute(model_summary), wanted, compression)
    return SummaryCheck(
        session=path,
        part=name or None,
        characters=len(summary.sections),
        summary_char_limit=wanted.allowance.limit,
        records_cited=len(summary.cited),
        records_covered=len(summary.coverage),
        warnings=summary.warnings,
    )
