"""`recall`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...operations.recall import recall, recall_text
from ...options import require
from ...retrieval.filters import SPEAKERS, Filters
from ..flags import (
    EnvironmentFlags,
    InputFlag,
    ScanTitlesFlag,
    SessionArgument,
    SourceDirFlag,
    Target,
    flag,
    target,
)
from ..suggestions import command_line
from ..wiring import Group, Reply

_FILTERS = "Filters (with no query, they list records in order)"
AnchorFlag = Annotated[
    str | None, flag("--anchor", "Print one record, such as R1:L42; with a query, its matches.")
]


def _query(
    words: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="A question, or some words to find.")
    ] = None,
    query: Annotated[str | None, flag("--query", "The same as QUERY.", metavar="TEXT")] = None,
) -> str | None:
    require(words is None or query is None, "Give QUERY or --query, not both.")
    return query if words is None else words


def _filters(
    speaker: Annotated[
        str | None, flag("--speaker", f"Only from: {', '.join(SPEAKERS)}.", _FILTERS, "WHO")
    ] = None,
    tool: Annotated[
        str | None, flag("--tool", "Only this tool's calls and results.", _FILTERS, "NAME")
    ] = None,
    errors: Annotated[bool, flag("--errors", "Only tool calls that failed.", _FILTERS)] = False,
    file: Annotated[
        str | None, flag("--file", "Only what read or changed this file.", _FILTERS, "PATH")
    ] = None,
) -> Filters:
    return Filters(speaker, tool, errors, file)


def _target(
    env: EnvironmentFlags,
    filters: Annotated[Filters, Group(_filters)],
    session: SessionArgument = None,
    input_: InputFlag = None,
    scan_titles: ScanTitlesFlag = False,
    query: Annotated[str | None, Group(_query)] = None,
    anchor: AnchorFlag = None,
) -> Target:
    # Before the lookup, so that a lone query is not reported as a missing session.
    asks = query is not None or anchor is not None or bool(filters)
    require(asks, "Give SESSION QUERY, --query TEXT, --anchor ANCHOR, or a filter such as --file.")
    return target(env, session, input_, scan_titles)


def command(
    target: Annotated[Target, Group(_target)],
    query: Annotated[str | None, Group(_query)],
    filters: Annotated[Filters, Group(_filters)],
    anchor: AnchorFlag = None,
    around: Annotated[
        int, flag("--around", "With --anchor: also N messages before it and after.", metavar="N")
    ] = 0,
    regex: Annotated[bool, flag("--regex", "The query is a Python regular expression.")] = False,
    limit: Annotated[int, flag("--limit", "Hits on a page.", metavar="N")] = 10,
    page: Annotated[int, flag("--page", "Which page to print.", metavar="N")] = 1,
    raw: Annotated[bool, flag("--raw", "With --anchor: the record's JSON line.")] = False,
    save_media: Annotated[
        Path | None, flag("--save-media", "With --anchor: write its images here.", metavar="DIR")
    ] = None,
    backup_dir: SourceDirFlag = None,
) -> Reply:
    """Find what was said or done in a session, even after it was compacted, compressed or trimmed.

    Inside Claude Code, SESSION can be left out.
    """
    found = recall(
        target.path,
        query,
        anchor=anchor,
        around=around,
        regex=regex,
        limit=limit,
        page=page,
        backup_dir=backup_dir,
        raw=raw,
        save_media=save_media,
        env=target.env,
        **asdict(filters),
    )
    lines = [recall_text(found)]
    if anchor is None and (best := found.hits or found.in_session):
        own = target.path.stem == target.env.own_session
        where: list[str | Path] = [] if own else [target.path]
        lines.append(f"Next: {command_line('recall', *where, '--anchor', best[0].anchor)}")
    return Reply(found, "\n".join(lines))
