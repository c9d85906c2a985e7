"""`compactions` and `stats`, and the tables that they print."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ...analytics.compactions import DEFAULT_THRESHOLD
from ...analytics.events import Event
from ...analytics.formatting import event_name, minute, short
from ...claude.store.environment import Environment
from ...claude.transcript.times import epoch_seconds
from ...errors import require
from ...masking import masked_note
from ...operations.files import require_safe_output
from ...text import counted, one_line, printable
from ...transaction.create import write_file
from .. import flags
from ..app import SESSION_PANEL
from ..flags import flag
from ..suggestions import command_line, session_argument
from ..terminal import Reply, columns, wrapped

if TYPE_CHECKING:
    from ...operations.compactions import Compactions
    from ...operations.stats import SessionRate, Stats

_TSV_COLUMNS = {
    "BOUNDARY_LINE": "last_reply_line",
    "COMPACTION_LINE": "line_number",
    "TOKENS_BEFORE": "tokens_before",
    "TOKENS_AFTER": "tokens_after",
    "RETENTION_PCT": "retention_pct",
    "KIND": "kind",
    "TRIGGER": "trigger",
    "COUNTED": "counted",
    "TIMESTAMP": "timestamp",
    "TURN_INDEX": "turn_index",
    "MESSAGES_SINCE_PREVIOUS": "messages_since_previous",
    "SESSION_ID": "session_id",
    "COMPACTION_SUMMARY": "compaction_summary",
}
_KINDS = {
    "native": "by Claude Code itself",
    "in-session": "by our plugin, inside Claude Code",
    "other-plugin": "by another plugin",
    "offline": "by `compress`",
    "micro": "Claude Code cleared old tool results",
    "legacy-summary": "by an old version of Claude Code",
    "inferred": "the tokens fell, and nothing says why",
}
_TSV_CELL = 500
_SESSIONS_SHOWN, _DAMAGED_SHOWN, _TITLES_SHOWN = 15, 5, 8


def compactions_command(
    session: flags.Session = None,
    threshold: Annotated[
        float,
        flag(
            "--threshold",
            "Also count a sudden fall in tokens, to below this share of what was in use.",
            metavar="SHARE",
        ),
    ] = DEFAULT_THRESHOLD,
    tsv: Annotated[bool, flag("--tsv", "Print tab-separated values, for a spreadsheet.")] = False,
    output: Annotated[
        Path | None, flag("--output", "Write to this file instead of printing.", None, "FILE")
    ] = None,
    show_secrets: flags.ShowSecrets = False,
    root: flags.Root = None,
    input_: flags.Input = None,
    log: Annotated[
        str | None, flag("--log", "The same as SESSION.", SESSION_PANEL, "SESSION")
    ] = None,
    scan_titles: flags.ScanTitles = False,
    as_json: flags.Json = False,
) -> Reply:
    """List each time that a session was compacted, by whom, and how much it lost."""
    from ...operations.compactions import compactions

    require(log is None or input_ is None, "Give --log or --input, not both.")
    env = Environment.current(root)
    path = flags.session_path(env, session, input_ if log is None else log, scan_titles)
    require(not (tsv and as_json), "Choose one of --json and --tsv.")
    if output := output and env.absolute(output):
        require_safe_output(output, env, path)
    found = compactions(path, threshold=threshold, show_secrets=show_secrets, env=env)
    lines = [_compactions_text(found), *masked_note(found.secrets_masked)]
    text = _compactions_tsv(found) if tsv else "\n".join(lines)
    if output is None:
        return Reply(found, text)
    content = json.dumps(found.to_json(), indent=1) if as_json else printable(text)
    write_file(output, [content.encode(), b"\n"])
    return Reply(found, f"Wrote {counted(len(found.events), 'event')} to {output}")


def stats_command(
    days: Annotated[int, flag("--days", "Count the last N days; 0 for all time.", metavar="N")] = 7,
    project: Annotated[
        str | None,
        flag("--project", "Only this project: its folder, or part of its name.", None, "P"),
    ] = None,
    root: flags.Root = None,
    as_json: flags.Json = False,
) -> Reply:
    """Show how often your sessions run out of room and are compacted, and which ones."""
    from ...operations.stats import stats

    found = stats(days=days, project=project, env=Environment.current(root))
    return Reply(found, _stats_text(found))


def _compactions_tsv(found: "Compactions") -> str:
    rows = [[_cell(getattr(e, name)) for name in _TSV_COLUMNS.values()] for e in found.events]
    return "\n".join("\t".join(row) for row in [list(_TSV_COLUMNS), *rows])


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    # A spreadsheet would run a leading sign as a formula, and a quote would swallow later cells.
    text = one_line(value, _TSV_CELL)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def _compactions_text(found: "Compactions") -> str:
    events = [event for event in found.events if event.counted]
    count = counted(len(events), "compaction") if events else "No compaction"
    dropped = sum(max(event.delta or 0, 0) for event in events)
    cost = f", which dropped {short(dropped)} tokens" if dropped else ""
    lines = [f"{count} in {counted(found.total_lines, 'line')}{cost}."]
    if events:
        lines += ["", *_event_table(events), ""]
    if any(event.timestamp_inferred for event in events):
        lines.append("~ It has no time of its own; this is that of a nearby message.")
    if any(event.tokens_after_basis in ("boundary", "estimate") for event in events):
        lines.append("* Not measured by the API: may leave out the system prompt and tools.")
    lines += _legend(event.kind for event in events)
    if titles := [str(event.line_number) for event in found.events if not event.counted]:
        listed = ", ".join(titles[:_TITLES_SHOWN]) + (", …" if len(titles) > _TITLES_SHOWN else "")
        place = f"lines {listed}" if len(titles) > 1 else f"line {listed}"
        lines.append(wrapped(f"Not counted: {counted(len(titles), 'legacy title')}, at {place}"))
    step = "inspect"
    if found.unreadable_lines:
        lines.append(f"Skipped {counted(found.unreadable_lines, 'unreadable line')}.")
        step = "validate"
    return "\n".join([*lines, f"Next: {command_line(step, session_argument(found.session_log))}"])


def _legend(kinds: Iterable[str]) -> list[str]:
    return [f"{kind}: {_KINDS[kind]}." for kind in dict.fromkeys(kinds) if kind in _KINDS]


def _event_table(events: list[Event]) -> list[str]:
    head = ("LINE", "KIND", "WHEN (UTC)", "TURN", "MSGS", "BEFORE", "AFTER ", "KEPT")
    rows = [
        (
            str(event.line_number),
            one_line(event_name(event), 19),
            minute(epoch_seconds(event.timestamp)) + ("~" if event.timestamp_inferred else ""),
            str(event.turn_index or "-"),  # They are 0 where the file lacks what came before.
            str(event.messages_since_previous or "-"),
            short(event.tokens_before),
            short(event.tokens_after)
            + (" " if event.tokens_after_basis in ("usage", None) else "*"),
            "-" if event.retention_pct is None else f"{event.retention_pct:.0f}%",
        )
        for event in events
    ]
    heading, *body = columns("><<>>>>>", [head, *rows])
    several = len({event.session_id for event in events}) > 1
    lines, session = [heading], None
    for event, row in zip(events, body, strict=True):
        if several and event.session_id != session:
            session = event.session_id
            lines.append(f"Session {one_line(session, 60)}")
        lines.append(row)
    return lines


def _stats_text(found: "Stats") -> str:
    period = f"the last {counted(found.days, 'day')}" if found.days else "all time"
    if not found.sessions:
        lines = [f"No session was active in {period}." if found.days else "No sessions."]
    elif not found.total_compactions:
        lines = [f"No compaction in {counted(found.sessions, 'session')} over {period}."]
    else:
        lines = _rates(found, period)
    if found.damaged:
        lines.append(f"Damaged, and counted as far as readable ({len(found.damaged)}):")
        lines += [f"  {file.path}" for file in found.damaged[:_DAMAGED_SHOWN]]
    step: tuple[object, ...] = ("stats", "--days", "0") if found.days else ("list",)
    if found.by_session:
        step = ("inspect", session_argument(found.by_session[0].path))
    return "\n".join([*lines, f"Next: {command_line(*map(str, step))}"])


def _rates(found: "Stats", period: str) -> list[str]:
    between = found.median_messages_between
    rate = "too little active time to tell"
    if found.avg_per_hour is not None:
        rate = (
            f"{_rate(found.avg_per_hour)} an hour, over {_hours(found.active_hours)} active hours"
        )
    figures = [
        ("Kinds", ", ".join(f"{count:,} {kind}" for kind, count in found.by_kind.items())),
        ("Rate", rate),
        ("Between", "-" if between is None else f"{between:,.0f} messages (median)"),
    ]
    head = ("SESSION", "COMPACTIONS", "PER HOUR", "ACTIVE HOURS", "PROJECT")
    hidden = len(found.by_session) - _SESSIONS_SHOWN
    return [
        f"{counted(found.total_compactions, 'compaction')} in {found.sessions_with_compactions:,} "
        f"of {counted(found.sessions, 'session')} over {period}.",
        *columns("<<", figures, "  "),
        *_legend(found.by_kind),
        "",
        *columns("<>>><", [head, *map(_session_row, found.by_session[:_SESSIONS_SHOWN])]),
        *([f"and {hidden:,} more; --json lists all."] if hidden > 0 else []),
        "",
    ]


def _hours(hours: float) -> str:
    return "<0.1" if hours < 0.1 else f"{hours:,.{1 if hours >= 10 else 2}f}"


def _rate(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:,.2f}"


def _session_row(entry: "SessionRate") -> tuple[str, ...]:
    folder = one_line(entry.directory or entry.path.parent.name, 4096)
    return (
        one_line(entry.session_id[:8], 8),
        f"{entry.count:,}",
        _rate(entry.rate_per_hour),
        _hours(entry.active_hours),
        folder if len(folder) <= 32 else f"…{folder[-31:]}",
    )
