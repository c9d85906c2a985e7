"""`stats`."""

from typing import Annotated

from ...operations.stats import stats
from ..analytics_view import stats_text
from ..flags import EnvironmentFlags, flag
from ..wiring import Reply


def command(
    env: EnvironmentFlags,
    days: Annotated[int, flag("--days", "Count the last N days; 0 for all time.", metavar="N")] = 7,
    project: Annotated[
        str | None,
        flag("--project", "Only this project: its folder, or part of its name.", None, "P"),
    ] = None,
) -> Reply:
    """Show how often your sessions run out of room and are compacted, and which ones."""
    found = stats(days=days, project=project, env=env)
    return Reply(found, stats_text(found))
