"""`repair`: mend damage by named rules, and leave every other byte."""

from dataclasses import dataclass
from typing import Any

from ..checks.output import OutputRejected
from ..claude.store.environment import Environment
from ..claude.topology import Conversation, load
from ..claude.transcript.reader import open_transcript
from ..errors import CompressorError
from ..findings import Finding
from ..repairs import Match, Repairs, Rule, Scope, plan_repair, promise_of, second_scan
from .delivery import deliver, report_fields
from .destinations import Destination, Output, Route
from .files import explained_io
from .reports import RewriteReport
from .sessions import SessionName, locate
from .validate import ranked_findings

_SAFE = Repairs()


class UnexpectedMatches(CompressorError):
    """The rules matched another number of times than --expect-matches gave."""

    code = "unexpected-matches"


@dataclass(frozen=True, kw_only=True)
class RepairReport(RewriteReport):
    schema = "repair"
    rules: list[Rule]
    scope: Scope
    match_count: int
    matches: list[Match]
    remaining: list[Finding]
    """The errors and warnings that the output still has, by its own lines."""


@explained_io()
def repair(
    session: SessionName,
    destination: Destination,
    repairs: Repairs = _SAFE,
    *,
    env: Environment | None = None,
) -> RepairReport:
    """Apply the rules. With nothing to mend, only `Output` writes: an exact copy."""
    path, env = locate(session, env)
    route = Route.to(destination, "repair", path, env)
    with open_transcript(path) as transcript:
        source = load(transcript)
        planned = plan_repair(source, repairs, str(route.source_home))
        _require_expected(planned.matches, repairs.expect_matches)
        remaining: list[Finding] = []

        def judge(output: Conversation) -> None:
            if planned.matches and (rule := second_scan(output, repairs)):
                raise OutputRejected(
                    f"A second scan of the output still finds work for the rule {rule}.",
                    remedy="This is a bug in this tool. The other rules can be named with --rule.",
                )
            remaining.extend(f for f in ranked_findings(output) if f.severity != "note")

        def report(**fields: Any) -> RepairReport:
            return RepairReport(
                **fields,
                rules=list(repairs.rules),
                scope=repairs.scope,
                match_count=len(planned.matches),
                matches=planned.matches,
                remaining=remaining,
            )

        if planned.matches or isinstance(destination, Output) or destination.target_session_id:
            return deliver(route, source, planned.plan, report, judge, promise_of(repairs))
        judge(source)
        fields = report_fields(route, source, planned.plan, source)
        return report(**fields | {"operation_state": "unchanged"})


def _require_expected(matches: list[Match], expected: int | None) -> None:
    if expected is not None and expected != len(matches):
        raise UnexpectedMatches(
            f"The rules match {len(matches)} times, not {expected}.",
            remedy="--scan-only lists the matches.",
            match_count=len(matches),
        )
