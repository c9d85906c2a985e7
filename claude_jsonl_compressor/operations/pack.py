"""`pack` and `check-summary`: write the evidence for a model, and judge the summary of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..claude.store.environment import Environment
from ..history.sources import Places
from ..model_summary.faults import Fault, FaultCode, SummaryRefused
from ..model_summary.pack import Assignment, Pack
from ..model_summary.pack.document import StoredPack, shown_digest
from ..model_summary.pack.protocol import PackUnreadable, request_digest
from ..model_summary.stages import advance
from ..model_summary.validation import ValidSummary
from ..options import Options
from ..results import Result
from ..transaction.create import write_file
from .files import explained_io, require_safe_output
from .sessions import SessionName, locate
from .two_passes import (
    PackFolder,
    as_pack,
    pack_to_hold,
    prepared,
    read_pack,
    validated,
    was_rewound,
)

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
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> PackReport:
    """Pass 1. With `split`, each run validates the parts' summaries and writes what comes next."""
    path, env = locate(session, env)
    folder = PackFolder(env.absolute(output))
    require_safe_output(folder.final, env, path)
    places = Places(path, env.projects_dir, backup_dir and env.absolute(backup_dir))
    begun = _begun(folder, places, options)
    with prepared(places, options, begun[0] if begun else None, may_have_grown=True) as compression:
        assignment = compression.assignment
        parts = [as_pack(stored, assignment) for stored in begun]

        def or_stored(merges: list[Pack]) -> list[Pack]:
            stored = folder.level(merges[0].request.name, begun[0]) if begun else []
            same = _merged_by(stored) == _merged_by(merges)
            return [as_pack(each, assignment, parts) for each in stored] if same else merges

        stage = advance(
            assignment, lambda p: _current_summary(folder, p, assignment), parts, or_stored
        )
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
            final=not stage.packs[0].request.name,
            packs=files,
            parts_done=stage.parts_done,
            summarized_records=len(assignment.partition.summarized),
            tail_records=len(assignment.partition.tail),
            evidence_truncated=stage.evidence_truncated,
        )


def _merged_by(packs: Sequence[Pack | StoredPack]) -> str:
    return shown_digest([item for pack in packs for item in pack.items])


def _current_summary(folder: PackFolder, part: Pack, assignment: Assignment) -> ValidSummary | None:
    """Return the part's summary. One that was written for an earlier pack counts as none."""
    path = folder.summary_path(part.request.name)
    try:
        return validated(path, part, assignment) if path.exists() else None
    except SummaryRefused as refusal:
        if refusal.faults[0].code is FaultCode.HEADER_MISMATCH:
            return None
        raise


def _begun(folder: PackFolder, places: Places, options: Options) -> list[StoredPack]:
    """Return the stored parts, once one has a summary.

    Until the merge, a growing session is held as it stood.
    """
    path, session = folder.pack_path("part1"), places.session
    if not (options.evidence.split and path.exists() and folder.summary_path("part1").exists()):
        return []
    try:
        first = read_pack(path)
    except PackUnreadable:
        return []
    source = first.request.source
    if request_digest(first.request.options) != request_digest(options) or not source.is_prefix_of(
        session
    ):
        return []
    outgrown = session.stat().st_size > source.size and folder.level("", first)
    return [] if outgrown or was_rewound(places, source, options) else folder.level("part1", first)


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


@explained_io()
def check_summary(
    session: SessionName,
    model_summary: Path,
    options: Options = _DEFAULTS,
    *,
    pack: Path | None = None,
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> SummaryCheck:
    """Validate a summary, of a part too, and write nothing. Raises `summary-invalid`."""
    path, env = locate(session, env)
    pack = pack and env.absolute(pack)
    stored = read_pack(pack) if pack else None
    with prepared(
        Places(path, env.projects_dir, backup_dir and env.absolute(backup_dir)),
        options,
        stored,
        may_have_grown=True,
    ) as compression:
        wanted, _ = pack_to_hold(compression.assignment, stored, pack)
        summary = validated(env.absolute(model_summary), wanted, compression.assignment)
    return SummaryCheck(
        session=path,
        part=wanted.request.name or None,
        characters=len(summary.sections),
        summary_char_limit=wanted.allowance.limit,
        records_cited=len(summary.cited),
        records_covered=len(summary.coverage),
        warnings=summary.warnings,
    )
