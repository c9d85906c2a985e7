"""`pack`: pass 1."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..options import Options
from ..packing import Pack
from ..packing.request import Request, read_request, request_digest, stamp
from ..results import Result
from ..rewrite.compress import Compression
from ..store import Environment
from ..summary.faults import FaultCode, SummaryRefused
from ..summary.stages import advance
from ..summary.validation import ValidSummary
from ..transaction import write_file
from .files import explained_io, read_text, require_safe_output
from .sessions import SessionName, locate
from .two_passes import PackFolder, prepared

_DEFAULTS = Options()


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
