"""`search`."""

from typing import Annotated

import typer

from ...claude.store.environment import Environment
from ...masking import masked_note
from ...operations.search import SearchResult, SessionHits, read_arguments, search
from ...retrieval.excerpts import excerpt_lines
from ...text import counted, one_line
from .. import flags
from ..flags import flag
from ..suggestions import command_line, resume_command
from ..terminal import Reply

_MOST_NAMED = 10
_GONE = ("source-gone", "history-missing")


def search_command(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A question, or words to find.")],
    project: Annotated[
        str | None, flag("--project", "Only this project: its directory, or part of its name.")
    ] = None,
    days: Annotated[int, flag("--days", "Only the last N days; 0 for all time.", metavar="N")] = 0,
    limit: Annotated[int, flag("--limit", "Show at most N sessions.", metavar="N")] = 10,
    show_secrets: flags.ShowSecrets = False,
    root: flags.Root = None,
    as_json: flags.Json = False,
) -> Reply:
    """Find which of your sessions spoke of something, also in what was removed from them."""
    env = Environment.current(root)
    found = search(
        query, project=project, days=days, limit=limit, show_secrets=show_secrets, env=env
    )
    lines = [_headline(found, narrowed=bool(project or days))]
    for session in found.sessions:
        lines += ["", *_session_lines(session)]
    if found.more:
        lines += ["", "More sessions match. Add words, --project or --days, or raise --limit."]
    lines += masked_note(found.secrets_masked)
    return Reply(found, "\n".join(lines + _warnings(found)))


def _headline(found: SearchResult, narrowed: bool) -> str:
    if found.sessions:
        return f"{len(found.sessions):,} of {counted(found.searched, 'session')}, best match first."
    if found.searched:
        return f"Nothing matches in {counted(found.searched, 'session')}."
    hint = " Try without --project or --days." if narrowed else ""
    return f"There is no session to search.{hint} `{command_line('list')}` shows what there is."


def _session_lines(session: SessionHits) -> list[str]:
    lines = [line for hit in session.hits for line in excerpt_lines(hit)]
    if session.also_in:
        lines.append(f"Also in: {one_line(', '.join(session.also_in), 200)}")
    lines.append(f"Read more: {command_line(*read_arguments(session.path, session.hits[0]))}")
    lines.append(f"Resume, in {one_line(session.project, 200)}: {resume_command(session.path)}")
    heading = (session.session_id, session.date[:10], session.title)
    return ["  ".join(filter(None, heading)), *(f"  {line}" for line in lines)]


def _warnings(found: SearchResult) -> list[str]:
    damaged = sorted(found.damaged, key=lambda session: not session.skipped)
    lines = [
        f"warning: {'skipped' if session.skipped else 'may have missed part of'} {session.path}: "
        + (
            "its earlier history is missing"
            if session.code in _GONE
            else "it could not be read whole"
        )
        for session in damaged[:_MOST_NAMED]
    ]
    if len(damaged) > _MOST_NAMED:
        lines.append(f"warning: and {len(damaged) - _MOST_NAMED:,} more, which --json lists")
    if any(session.code not in _GONE for session in damaged):
        lines.append(f"`{command_line('validate')} SESSION` says what is wrong with a session.")
    return ["", *lines] if lines else []
