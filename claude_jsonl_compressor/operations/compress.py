"""`compress`: pass 2, or both passes where a summarizer is given."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..checks.shrinking import CompressPromise
from ..claude.store.environment import Environment, require_outside_config
from ..claude.store.settings import project_of
from ..errors import require
from ..findings import FindingKind
from ..history.sources import Places
from ..model_summary.faults import Fault
from ..model_summary.frame import InstalledSummary, PriorSummaries, compose, introduction
from ..model_summary.pack import Assignment
from ..model_summary.pack.document import StoredPack
from ..model_summary.summarizers import Summarizer
from ..options import Options
from ..rewrite.compress import plan_compression
from ..rewrite.gain import require_fewer_tokens
from .delivery import deliver
from .destinations import Destination, DryRun, Fork, Route
from .files import explained_io, read_text
from .reports import RewriteReport
from .sessions import SessionName, locate
from .two_passes import pack_to_hold, prepared, read_pack, validated

if TYPE_CHECKING:
    from ..model_summary.validation import ValidSummary

SOURCE_GREW = FindingKind(
    "source-grew",
    "warning",
    "The session grew after `pack`; the newer turns are only in the original.",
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
    """The recap, which needs no model."""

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
    stored = read_pack(env.absolute(pack)) if pack else None
    require(not (stored and stored.request.name), "--pack names a part; pass the final pack.")
    places = Places(path, env.projects_dir, route.destination.backup_dir)
    with prepared(
        places,
        options,
        stored,
        may_have_grown=isinstance(destination, Fork | DryRun),
        for_recap=isinstance(summary, DeterministicSummary),
    ) as compression:
        route.require_nothing_stranded(compression.partition.conversation)  # Before a model works.
        if isinstance(summary, DeterministicSummary):
            template = read_text(env.absolute(summary.template)) if summary.template else None
            valid, truncated = None, True
            installed = compression.recap(template)
        else:
            valid, truncated = _by_a_model(summary, stored, compression.assignment, route)
            opening = introduction("model-written summary", compression.history)
            installed = compose(compression.frame, valid.sections, opening)
        plan = plan_compression(compression, installed, str(route.source_home))
        if path.stat().st_size > plan.source.fingerprint.size:
            plan.notes.append(SOURCE_GREW.at(None))
        facts = _facts(valid, installed)
        report = partial(
            CompressReport,
            round=compression.history.present,
            summary=facts,
            evidence_truncated=truncated,
        )
        source, cut = compression.partition.conversation, compression.options.cut
        judge = partial(require_fewer_tokens, source, target=cut.target_estimated_tokens)
        promise = CompressPromise(
            drops_thinking=cut.drop_thinking, stubs=cut.trim_tail, history=compression.history
        )
        return deliver(route, source, plan, report, judge, promise)


def _files_of(summary: SummarySource) -> tuple[Path | None, ...]:
    if isinstance(summary, ModelSummary):
        return summary.path, summary.pack
    return (summary.template,) if isinstance(summary, DeterministicSummary) else ()


def _by_a_model(
    summary: ModelSummary | Summarize,
    stored: StoredPack | None,
    assignment: Assignment,
    route: Route,
) -> tuple["ValidSummary", bool]:
    """Return the valid summary, and whether any evidence was left out or shortened."""
    env = route.env
    if isinstance(summary, Summarize):
        from ..model_summary.summarizing import summarize  # The validator is slow to import.

        work = env.absolute(summary.work_dir or env.state_dir) / "summaries"
        require_outside_config(work, env)
        keeps = not isinstance(route.destination, DryRun)
        return summarize(
            assignment,
            summary.summarizer,
            work,
            keeps=keeps,
            project=project_of(route.session, env),
        )
    pack, truncated = pack_to_hold(assignment, stored, summary.pack and env.absolute(summary.pack))
    return validated(env.absolute(summary.path), pack, assignment), truncated


def _facts(valid: "ValidSummary | None", installed: InstalledSummary) -> SummaryFacts:
    words = installed.words
    return SummaryFacts(
        source="model" if valid else "deterministic",
        characters=len(installed.text),
        user_messages=len(words.messages),
        user_messages_shortened=words.shortened,
        user_messages_left_to_recall=words.left_out,
        prior_summaries=installed.prior_summaries,
        warnings=valid.warnings if valid else [],
        coverage=valid.coverage if valid else {},
    )
