"""`trim`: shrink a session with no model."""

from dataclasses import dataclass
from functools import partial

from ..checks.shrinking import TrimPromise
from ..claude.store.environment import Environment
from ..claude.topology import analyze
from ..claude.transcript.reader import open_transcript, skipping
from ..claude.transcript.record_types import Role
from ..rewrite.gain import require_gain
from ..rewrite.trim import Characters, TrimOptions, plan_trim
from .delivery import deliver
from .destinations import Destination, Route
from .files import explained_io
from .reports import RewriteReport
from .sessions import SessionName, locate

_DEFAULTS = TrimOptions()


@dataclass(frozen=True, kw_only=True)
class TrimReport(RewriteReport):
    schema = "trim"
    round: int
    removed: dict[str, int]
    """How many of each kind were stubbed or dropped."""
    estimated_characters_sent: Characters


@explained_io()
def trim(
    session: SessionName,
    destination: Destination,
    options: TrimOptions = _DEFAULTS,
    *,
    env: Environment | None = None,
) -> TrimReport:
    """Keep every turn and every spoken word; put stubs in place of bulky tool content."""
    path, env = locate(session, env)
    route = Route.to(destination, "trim", path, env)
    with open_transcript(path, shortcut=skipping(Role.TEXT_COPY)) as transcript:
        source = analyze(transcript, options.selection)
        planned = plan_trim(source, options, str(route.source_home))
        report = partial(
            TrimReport,
            round=planned.round,
            removed=planned.removed,
            estimated_characters_sent=planned.characters,
        )
        judge = partial(require_gain, source, target=options.target_estimated_tokens)
        return deliver(route, source, planned.plan, report, judge, TrimPromise())
