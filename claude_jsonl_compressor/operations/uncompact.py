"""`uncompact`: go on with the context from before the last compaction."""

from dataclasses import dataclass
from functools import partial

from ..checks.uncompacting import UncompactPromise
from ..claude.store.environment import Environment
from ..claude.topology import Conversation, analyze
from ..claude.transcript.reader import open_transcript
from ..findings import FindingKind
from ..options import Selection
from ..rewrite.uncompact import plan_uncompact
from .delivery import deliver
from .destinations import Destination, Route
from .files import explained_io
from .reports import RewriteReport
from .sessions import SessionName, locate

OVER_WINDOW = FindingKind(
    "over-window",
    "warning",
    "The earlier context and the turns since may not fit the window together.",
    "Trim the result, or Claude Code may compact it again at once.",
)
# The rest of a window is for the client's own prompt and tools, and for the reply.
_ROOM_FOR_MESSAGES = 0.75


@dataclass(frozen=True, kw_only=True)
class UncompactReport(RewriteReport):
    schema = "uncompact"
    window: int
    """The tokens that the window of the session's model holds."""


@explained_io()
def uncompact(
    session: SessionName,
    destination: Destination,
    *,
    resume_leaf: str | None = None,
    env: Environment | None = None,
) -> UncompactReport:
    """Put the context from before the last compaction in place of its summary."""
    path, env = locate(session, env)
    route = Route.to(destination, "uncompact", path, env)
    with open_transcript(path) as transcript:
        source = analyze(transcript, Selection(resume_leaf=resume_leaf))
        plan, window = plan_uncompact(source, str(route.source_home)), transcript.model.window

        def judge(output: Conversation) -> None:
            if output.tokens > window * _ROOM_FOR_MESSAGES:
                detail = f"They take about {output.tokens:,} of {window:,} tokens."
                plan.notes.append(OVER_WINDOW.at(None, detail))

        report = partial(UncompactReport, window=window)
        return deliver(route, source, plan, report, judge, UncompactPromise())
