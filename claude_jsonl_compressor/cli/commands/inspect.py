"""`inspect`, and the text that it prints."""

import sys
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

from ...analytics.formatting import kind_name, percent, short, tool_name, turns_left
from ...checks.stuck import STUCK
from ...claude.store.environment import Environment
from ...masking import masked_note
from ...operations.inspect import Inspection, advised_flags, inspect, is_forkable
from ...text import counted, one_line
from .. import flags
from ..flags import flag
from ..suggestions import command_line, session_argument
from ..terminal import Reply, columns, finding_line, fitted, size, width, wrapped

_ITEMS_SHOWN, _REPEATS_SHOWN, _LEAST_TOOLS_SHOWN = 5, 3, 5
_LABEL_WIDTH = 9
_BOTH_TABLES = 80


def inspect_command(
    session: flags.Session = None,
    window: Annotated[
        int | None,
        flag(
            "--context-window",
            "The window, in tokens. Default: as the model and your Claude Code settings have it.",
            metavar="N",
        ),
    ] = None,
    html: Annotated[
        Path | None, flag("--html", "Also write a web page with charts.", None, "FILE")
    ] = None,
    show_secrets: flags.ShowSecrets = False,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    resume_leaf: flags.ResumeLeaf = None,
    strict_pointer: flags.StrictPointer = False,
    extension: flags.PointerExtension = None,
    physical_tail: flags.PhysicalTail = False,
    single_chain: flags.SingleChain = False,
    as_json: flags.Json = False,
) -> Reply:
    """Show how full a session is, what fills it, and what to do about it."""
    env = Environment.current(root)
    path = flags.session_path(env, session, input_, scan_titles)
    selection = flags.selection(resume_leaf, strict_pointer, extension, physical_tail, single_chain)
    found = inspect(
        path,
        selection,
        context_window=window,
        html=html,
        show_secrets=show_secrets,
        env=env,
    )
    lines = [_inspection_text(found, env), *masked_note(found.secrets_masked)]
    return Reply(found, "\n".join(lines))


def _inspection_text(found: Inspection, env: Environment) -> str:
    stuck = [wrapped(finding_line(f)) for f in found.findings if f.code == STUCK.code]
    sections = [stuck, _overview(found), _shares(found), _items(found), _outlook(found, env)]
    return "\n\n".join("\n".join(section) for section in sections if section)


def _labelled(label: str, text: str) -> str:
    return wrapped(f"{label:{_LABEL_WIDTH}}{text}", " " * _LABEL_WIDTH)


def _bar(share: float, cells: int, track: bool = False) -> str:
    full, empty = "█░" if (sys.stdout.encoding or "utf").lower().startswith("utf") else "#."
    filled = min(cells, round(share * cells))
    return (full * filled).ljust(cells, empty) if track else full * filled


def _overview(found: Inspection) -> list[str]:
    gauge, measure = found.gauge, found.size
    full = gauge.tokens / gauge.window
    facts = (
        f"{size(measure.bytes)}, {counted(measure.lines, 'line')} "
        f"({measure.live_records:,} load on resume), "
        f"{counted(found.compaction_count, 'compaction')}"
    )
    used = f"{percent(full)}, {short(gauge.tokens)} of {short(gauge.window)}"
    used += f" ({gauge.model})" if gauge.window_inferred and gauge.model else ""
    left = f"{short(gauge.tokens_left)} before {gauge.limit_name} at {short(gauge.auto_compact_at)}"
    if gauge.tokens_per_turn:
        left += f": {turns_left(gauge)} at {short(gauge.tokens_per_turn)} a turn"
    lines = [
        _labelled(
            "Session", f"{one_line((found.session_id or found.session.stem)[:8], 8)}  {facts}"
        ),
        _labelled("Window", f"{_bar(full, 24, track=True)} {used}"),
    ]
    if gauge.basis == "estimate":
        lines.append(_labelled("", "An estimate for the messages alone, until the next reply."))
    lines.append(_labelled("Left", left))
    if gauge.settings:
        lines.append(_labelled("", f"Set by {', '.join(gauge.settings)}."))
    return lines


def _shares(found: Inspection) -> list[str]:
    kinds = [
        (kind_name(s.kind), short(s.tokens), percent(s.share), _bar(s.share, 12))
        for s in found.by_kind
    ]
    tools = [
        (fitted(tool_name(s.tool), 16), f"{s.calls:,}", short(s.tokens), percent(s.share))
        for s in found.by_tool[: max(len(kinds), _LEAST_TOOLS_SHOWN)]
    ]
    left = columns("<>><", [("BY KIND", "TOKENS", "", ""), *kinds], "  ")
    right = columns("<>>>", [("BY TOOL", "CALLS", "TOKENS", ""), *tools], "  ") if tools else []
    total = f"About {found.size.estimated_tokens:,} tokens of messages"
    heading = wrapped(f"{total} (a local estimate, not the /context total)")
    if width() < _BOTH_TABLES:
        return [heading, *left, *right]
    return [heading, *(f"{a:41}{b}".rstrip() for a, b in zip_longest(left, right, fillvalue=""))]


def _label(text: str, cells: int) -> str:
    """Of a path, the end says most."""
    is_path = " " not in text and ("/" in text or "\\" in text)
    return fitted(text[::-1], cells)[::-1] if is_path else text


def _items(found: Inspection) -> list[str]:
    rows = [
        (short(i.tokens), f"L{i.line}", tool_name(i.tool or kind_name(i.kind)), i.label)
        for i in found.largest[:_ITEMS_SHOWN]
    ]
    largest = len(rows)
    rows += [
        (short(r.tokens), f"x{r.copies}", tool_name(r.tool or "text"), r.label)
        for r in found.repeated[:_REPEATS_SHOWN]
    ]
    if not rows:
        return []
    rows = [(tokens, place, fitted(what, 15), label) for tokens, place, what, label in rows]
    room = width() - 8 - sum(max(len(row[at]) for row in rows) for at in range(3))
    lines = columns("><<<", [(*row[:3], _label(row[3], room)) for row in rows], "  ")
    repeated = ["Repeated (tokens in all but the newest copy)"] if found.repeated else []
    return ["Largest", *lines[:largest], *repeated, *lines[largest:]]


def _outlook(found: Inspection, env: Environment) -> list[str]:
    now, savings, advice = found.size.estimated_tokens, found.savings, found.advice
    lines = []
    for name, after in (("Trim", savings.after_trim), ("Compress", savings.after_compress)):
        gain = "would free under 5% of the tokens"
        if after is not None:
            gain = f"would leave about {short(after)} tokens, {percent(1 - after / now)} less"
        lines.append(_labelled(name, gain))
    lines += [f"{'Page':{_LABEL_WIDTH}}{found.html}"] if found.html else []
    others = (f for f in found.findings if f.severity != "note" and f.code != STUCK.code)
    lines += [wrapped(finding_line(finding)) for finding in others]
    if advice.command is None:
        return [*lines, wrapped(f"Next: nothing. {advice.reason}")]
    advised = advised_flags(advice, found.mode, found.leaf_uuid, is_forkable(found.session, env))
    command = command_line(advice.command, session_argument(found.session), *advised)
    return [*lines, _labelled("Advice", advice.reason), f"Next: {command}"]
