"""`check-summary`: pass 2's verdict on a summary, with nothing written."""

from dataclasses import dataclass
from pathlib import Path

from ..claude.store import Environment
from ..history.sources import Places
from ..model_summary.faults import Fault
from ..options import Options
from ..results import Result
from .files import explained_io
from .sessions import SessionName, locate
from .two_passes import pack_to_hold, prepared, read_pack, validated

_DEFAULTS = Options()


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
