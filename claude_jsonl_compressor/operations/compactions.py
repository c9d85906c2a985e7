"""`compactions`: each time that a session's context was cut down, and what that cost."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from ..analytics.compactions import DEFAULT_THRESHOLD, find_compactions
from ..analytics.events import Event, describe, with_lead_up_text
from ..claude.store.environment import Environment
from ..claude.transcript.reader import open_outline
from ..errors import require
from ..masking import Masker
from ..results import Result
from .files import explained_io
from .sessions import SessionName, locate


@dataclass(frozen=True, kw_only=True)
class Compactions(Result):
    schema = "compactions"
    session_log: Path
    analyzed_at: str
    total_lines: int
    unreadable_lines: int
    compaction_count: int
    """The events that are `counted`."""
    events: list[Event]
    secrets_masked: int = 0
    """How many different passwords and keys were replaced by `[masked]`."""


@explained_io()
def compactions(
    session: SessionName,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    show_secrets: bool = False,
    env: Environment | None = None,
) -> Compactions:
    """Never refuses a damaged or ambiguous session, or a file that holds several."""
    require(0 < threshold < 1, "--threshold must be between 0 and 1.")
    path, env = locate(session, env)
    masker = Masker(env.cache_dir, show=show_secrets)
    with open_outline(path) as transcript:
        events = describe(transcript, find_compactions(transcript, threshold).listed)
        if any(event.preceding_lines for event in events):
            events = with_lead_up_text(events, transcript, masker)
        lines, unreadable = len(transcript.records), transcript.unreadable_lines()
    events = [
        replace(event, compaction_summary=masker.mask(summary))
        if (summary := event.compaction_summary)
        else event
        for event in events
    ]
    return Compactions(
        session_log=path,
        analyzed_at=datetime.now(UTC).isoformat(timespec="seconds"),
        total_lines=lines,
        unreadable_lines=unreadable,
        compaction_count=sum(event.counted for event in events),
        events=events,
        secrets_masked=masker.count,
    )
