"""`find`."""

from typing import Annotated

import typer

from ...operations.listing import find
from ...options import require
from ..flags import EnvironmentFlags, ScanTitlesFlag, flag
from ..wiring import Reply


def command(
    env: EnvironmentFlags,
    words: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY",
            help="A session's id or its start, `latest`, or with --scan-titles words of its title.",
        ),
    ] = None,
    query: Annotated[str | None, flag("--query", "The same as QUERY.", metavar="QUERY")] = None,
    scan_titles: ScanTitlesFlag = False,
    backup: Annotated[
        bool, flag("--backup", "Also make a backup of it, which `restore` can put back.")
    ] = False,
) -> Reply:
    """Print the path of one session's file."""
    require(
        (words is None) != (query is None),
        "Say once what to find: a session's id or its start, or `latest`.",
    )
    found = find(words or query or "", scan_titles=scan_titles, backup=backup, env=env)
    return Reply(found, str(found.session.path) + f"\nBackup: {found.backup}" * backup, backup)
