"""`recall`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ...operations.recall import RecallResult, recall
from ...options import require
from ...retrieval.search import Hit
from ...store import find_session
from ...text import counted
from ..flags import (
    EnvironmentFlags,
    InputFlag,
    ScanTitlesFlag,
    SessionArgument,
    Target,
    flag,
    target,
)
from ..terminal import command_line, wrapped
from ..wiring import Group, Reply

_OWN_SESSION = "CLAUDE_CODE_SESSION_ID"
AnchorFlag = Annotated[str | None, flag("--anchor", "Print one record, such as R1:L42.")]


def _query(
    words: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="Words to find, in any order or case.")
    ] = None,
    query: Annotated[str | None, flag("--query", "The same as QUERY.", metavar="TEXT")] = None,
) -> str | None:
    require(words is None or query is None, "Give QUERY or --query, not both.")
    return query if words is None else words


def _named_or_own(
    env: EnvironmentFlags,
    session: SessionArgument = None,
    input_: InputFlag = None,
    scan_titles: ScanTitlesFlag = False,
    query: Annotated[str | None, Group(_query)] = None,
    anchor: AnchorFlag = None,
) -> Target:
    # Before the lookup, so that a lone query is not reported as a missing session.
    asks = query is not None or anchor is not None
    require(asks, "Give SESSION QUERY, --query TEXT or --anchor ANCHOR.")
    if session is not None or input_ is not None:
        return target(env, session, input_, scan_titles)
    own = os.environ.get(_OWN_SESSION, "")
    require(bool(own), f"Name a SESSION. Only inside Claude Code does ${_OWN_SESSION} give one.")
    return Target(find_session(own, env), env)


def command(
    target: Annotated[Target, Group(_named_or_own)],
    query: Annotated[str | None, Group(_query)],
    anchor: AnchorFlag = None,
    regex: Annotated[bool, flag("--regex", "The query is a Python regular expression.")] = False,
    limit: Annotated[int, flag("--limit", "Hits on a page.", metavar="N")] = 10,
    page: Annotated[int, flag("--page", "Which page to print.", metavar="N")] = 1,
    raw: Annotated[bool, flag("--raw", "With --anchor: the record's JSON line.")] = False,
    save_media: Annotated[
        Path | None, flag("--save-media", "With --anchor: write its images here.", metavar="DIR")
    ] = None,
    backup_dir: Annotated[Path | None, flag("--backup-dir", "Look for sources here too.")] = None,
) -> Reply:
    """Search what was removed, or print one record. SESSION defaults to Claude's own."""
    found = recall(
        target.path,
        query,
        anchor=anchor,
        regex=regex,
        limit=limit,
        page=page,
        backup_dir=backup_dir,
        raw=raw,
        save_media=save_media,
        env=target.env,
    )
    lines = _record_lines(found) if query is None else _hit_lines(found)
    lines += [wrapped(f"warning: {source.message}") for source in found.missing_sources]
    if found.page < found.pages:
        lines.append(f"Page {found.page} of {found.pages}. For more, add --page {found.page + 1}")
    if query is not None and found.hits:
        where: list[str | Path] = (
            [] if target.path.stem == os.environ.get(_OWN_SESSION) else [target.path]
        )
        where += ["--backup-dir", backup_dir] if backup_dir else []
        lines.append(f"Next: {command_line('recall', *where, '--anchor', found.hits[0].anchor)}")
    return Reply(found, "\n".join(lines))


def _heading(hit: Hit) -> str:
    speaker = f"{hit.speaker} ({hit.tool})" if hit.tool else hit.speaker
    parts = (hit.anchor, speaker, hit.timestamp, counted(hit.characters, "character"))
    return "  ".join(filter(None, parts))


def _record_lines(found: RecallResult) -> list[str]:
    lines = [_heading(found.hits[0]), found.hits[0].text]
    lines += [f"Saved {path}" for path in found.saved]
    if found.media and not found.saved:
        lines.append("To see its images or documents, add --save-media DIR")
    return lines


def _hit_lines(found: RecallResult) -> list[str]:
    some = " with only some of the words" * found.partial
    lines = [f"{counted(found.total, 'hit')}{some} in what was removed."]
    if found.still_in_session:
        lines[0] += f" Matches still in the session: {found.still_in_session:,}."
    for hit in found.hits:
        lines += [_heading(hit), wrapped(f"  {hit.text}")]
    return lines
