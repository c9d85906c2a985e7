"""`recall`."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...claude.store.environment import Environment
from ...claude.store.listing import RECENT
from ...claude.store.projects import session_paths
from ...errors import require
from ...operations.recall import recall, recall_text
from ...retrieval.corpus import SPEAKERS, Filters
from .. import flags
from ..flags import flag
from ..suggestions import command_line, session_argument
from ..terminal import Reply

_FILTERS = "Filters (with no query, they list records in order)"

_ID_OR_FILE = re.compile(r"(?=.*\d)[\da-f-]{4,}|[a-f]{8}|.*\.jsonl(\.backup\d*)?", re.IGNORECASE)


def recall_command(
    session: flags.Session = None,
    words: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="A question, or some words to find.")
    ] = None,
    query: Annotated[str | None, flag("--query", "The same as QUERY.", metavar="TEXT")] = None,
    anchor: Annotated[
        str | None, flag("--anchor", "Print one record, such as R1:L42; with a query, its matches.")
    ] = None,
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
    backup_dir: flags.SourceDir = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    as_json: flags.Json = False,
) -> Reply:
    """Find what was said or done in a session, even after it was compacted, compressed or trimmed.

    With only a QUERY, it looks in the running session, or else in the latest.
    """
    require(words is None or query is None, "Give QUERY or --query, not both.")
    query = query if words is None else words
    filters = Filters(speaker, tool, errors, file)
    env = Environment.current(root)
    if session and query is None and not scan_titles and not _names_a_session(session, env):
        # A file's name alone is a query. Beside an anchor or a filter, it is the session.
        # Unlike `Path.is_file`, this accepts a query that is too long for a name.
        if not ((anchor or filters) and os.path.isfile(env.absolute(Path(session)))):  # noqa: PTH113
            session, query = None, session
    asks = query is not None or anchor is not None or bool(filters)
    require(asks, "Say what to look for: a QUERY, --anchor ANCHOR, or a filter such as --file.")
    path = flags.session_path(env, session, input_, scan_titles)
    found = recall(
        path,
        query,
        anchor=anchor,
        around=around,
        regex=regex,
        limit=limit,
        page=page,
        backup_dir=backup_dir,
        raw=raw,
        save_media=save_media,
        env=env,
        **asdict(filters),
    )
    lines = [recall_text(found)]
    if anchor is None and (best := found.hits or found.in_session):
        own = path.stem == env.own_session
        where: list[str | Path] = [] if own else [session_argument(path)]
        lines.append(f"Next: {command_line('recall', *where, '--anchor', best[0].anchor)}")
    return Reply(found, "\n".join(lines))


def _names_a_session(word: str, env: Environment) -> bool:
    """Whether a lone argument is SESSION. A mistyped id must not be searched for as a word."""
    if word in RECENT or _ID_OR_FILE.fullmatch(word):
        return True
    return any(path.stem == word for path in session_paths(env))
