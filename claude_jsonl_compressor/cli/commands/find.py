"""`find`."""

from typing import Annotated

import typer

from ...operations.find import find
from ...options import require
from ..flags import EnvironmentFlags, ScanTitlesFlag, flag
from ..wiring import Reply


def command(
    env: EnvironmentFlags,
    words: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="An id, a prefix or `latest`.")
    ] = None,
    query: Annotated[str | None, flag("--query", "The same as QUERY.")] = None,
    scan_titles: ScanTitlesFlag = False,
    backup: Annotated[bool, flag("--backup", "Also make a numbered, verified backup.")] = False,
) -> Reply:
    """Locate exactly one session, and print its path."""
    require((words is None) != (query is None), "Give one QUERY, or --query.")
    found = find(words or query or "", scan_titles=scan_titles, backup=backup, env=env)
    return Reply(found, str(found.session.path) + f"\nBackup: {found.backup}" * backup, backup)
