"""`compress`: pass 2, or both passes where a summarizer is given."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from ..findings import FindingKind
from ..options import Options, require
from ..packing.request import read_request
from ..rewrite.compress import Compression, plan_compression
from ..rewrite.gain import require_gain
from ..store import Environment, require_outside_config
from ..summary.extracts import Extracts, extract
from ..summary.faults import Fault
from ..summary.frame import PriorSummaries, compose
from ..summary.summarizers import Summarizer
from ..summary.summarizing import summarize
from ..summary.validation import ValidSummary
from .delivery import deliver
from .destinations import Destination, DryRun, Fork
from .files import explained_io, read_text
from .reports import RewriteReport
from .route import Route
from .sessions import SessionName, locate
from .two_passes import prepared, stage_for, validated

SOURCE_GREW = FindingKind(
    "source-grew",
    "warning",
    "The session grew after pass 1; the newer turns are only in the original.",
)
_DEFAULTS = Options()


@dataclass(frozen=True, slots=True)
class ModelSummary:
    """A summary written from the pack. With `pack`, the options are taken from that file."""

    path: Path
    _: KW_ONLY
    pack: Path | None = None


@dataclass(frozen=True, slots=True)
class DeterministicSummary:
    """Anchored extracts, with no model."""

    template: Path | None = None


@dataclass(frozen=True, slots=True)
class Summarize:
    """Both passes. Finished parts stay under `work_dir`, so that a rerun continues."""

    summarizer: Summarizer
    _: KW_ONLY
    work_dir: Path | None = None


SummarySource = ModelSummary | DeterministicSummary | Summarize


@dataclass(frozen=True, slots=True)
class SummaryFacts:
    source: Literal["model", "deterministic"]
    characters: int
    user_messages: int
    user_messages_shortened: int
    user_messages_left_to_recall: int
    prior_summaries: PriorSummaries
    warnings: list[Fault]
    coverage: dict[str, str]
    """For each mandatory record, the excerpt that the summary gave."""


@dataclass(frozen=True, kw_only=True)
class CompressReport(RewriteReport):
    schema = "compress"
    round: int
    summary: SummaryFacts
    evidence_truncated: bool


@explained_io()
def compress(
    session: SessionName,
    summary: SummarySource,
    destination: Destination,
    options: Options = _DEFAULTS,
    *,
    env: Environment | None = None,
) -> CompressReport:
    """Replace the older part of the live conversation with a summary."""
    path, env = locate(session, env)
    inputs = [env.absolute(file) for file in _files_of(summary) if file]
    route = Route.to(destination, "compress", path, env, *inputs)
    pack = summary.pack if isinstance(summary, ModelSummary) else None
    request = read_request(read_text(env.absolute(pack))) if pack else None
    require(not (request and request.name), "--pack names a part; pass the final pack.")
    leaves_original = isinstance(destination, Fork | DryRun)
    with prepared(path, options, request, may_have_grown=leaves_original) as compression:
        sections, truncated = _sections(summary, compression, route)
        installed = compose(compression.frame, sections)
        plan = plan_compression(compression, installed, str(route.source_home))
        if path.stat().st_size > plan.source.fingerprint.size:
            plan.notes.append(SOURCE_GREW.at(None))
        assignment = compression.assignment
        facts = _facts(compression, sections, len(installed.text))
        report = partial(
            CompressReport, round=assignment.round, summary=facts, evidence_truncated=truncated
        )
        source, target = (
            assignment.partition.conversation,
            assignment.options.cut.target_estimated_tokens,
        )
        return deliver(route, source, plan, report, partial(require_gain, source, target=target))


def _files_of(summary: SummarySource) -> tuple[Path | None, ...]:
    if isinstance(summary, ModelSummary):
        return summary.path, summary.pack
    return (summary.template,) if isinstance(summary, DeterministicSummary) else ()


def _sections(
    summary: SummarySource, compression: Compression, route: Route
) -> tuple[ValidSummary | Extracts, bool]:
    """With whether any evidence was left out or shortened."""
    env, frame = route.env, compression.frame
    if isinstance(summary, DeterministicSummary):
        template = read_text(env.absolute(summary.template)) if summary.template else None
        folded = [] if frame.prior_summaries == "verbatim" else frame.earlier
        return extract(compression.assignment, folded, template), True
    if isinstance(summary, Summarize):
        work = env.absolute(summary.work_dir or env.state_dir) / "summaries"
        require_outside_config(work, env)
        keeps = not isinstance(route.destination, DryRun)
        return summarize(compression.assignment, summary.summarizer, work, keeps=keeps)
    stage = stage_for(compression, summary.pack and env.absolute(summary.pack))
    return validated(
        env.absolute(summary.path), stage.packs[0], compression
    ), stage.evidence_truncated


def _facts(compression: Compression, sections: ValidSummary | Extracts, size: int) -> SummaryFacts:
    words = compression.frame.words
    valid = sections if isinstance(sections, ValidSummary) else None
    return SummaryFacts(
        source="model" if valid else "deterministic",
        characters=size,
        user_messages=len(words.messages),
        user_messages_shortened=words.shortened,
        user_messages_left_to_recall=words.left_out,
        prior_summaries=compression.frame.prior_summaries,
        warnings=valid.warnings if valid else [],
        coverage=valid.coverage if valid else {},
    )
