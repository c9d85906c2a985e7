"""The page of `inspect --html`: one file, with no script and no request.

Every string passes through `tag`, which escapes it.
"""

from importlib.resources import files

from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.times import epoch_seconds
from ..masking import masked_note
from ..text import counted, one_line
from .analysis import Analysis
from .chart import build_timeline, chart
from .events import describe
from .formatting import (
    REPEAT_REASONS,
    event_name,
    kind_name,
    minute,
    percent,
    short,
    tool_name,
    turns_left,
)
from .gauge import Gauge
from .markup import Html, bar, table, tag

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_TOOLS_SHOWN = 8
_EVENTS_SHOWN = 50
_NOTABLE_REST = 5000  # Tokens in use beyond the messages, from which the page explains them.
_FOOTNOTE = (
    "The gauge, the chart and native compactions use the figures that the API reported, where "
    "there are any. All other tokens are a local estimate for the messages alone, and are not the "
    "client's /context total. Times are UTC."
)


def render_page(analysis: Analysis, title: str, command: str | None, secrets_masked: int) -> str:
    """Return the page's HTML. `command` is the one that carries out the advice."""
    title = one_line(title, 200) or "Session"
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    overview = [_tiles(analysis), _advice(analysis, command)]
    sections = [
        _header(analysis, title),
        *(overview[::-1] if analysis.stuck else overview),
        _over_time(analysis),
        tag("div.pair", _kinds(analysis), _tools(analysis)),
        _outlook(analysis),
        _largest(analysis),
        _repeated(analysis),
        _compactions(analysis),
        tag("footer", " ".join([_FOOTNOTE, *masked_note(secrets_masked)])),
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', title)}<style>{style}</style></head>"
        f"<body>{tag('main', *sections)}</body></html>\n"
    )


def _card(heading: str, note: str, *content: str) -> Html:
    return tag("section.card", tag("h2", heading), tag("p.note", note), *content)


def _header(analysis: Analysis, title: str) -> Html:
    conversation = analysis.conversation
    cwd, time = "", None
    if conversation.leaf:
        leaf = RecordContent.of(conversation.transcript, conversation.leaf)
        cwd, time = leaf.cwd, epoch_seconds(leaf.time)
    facts = [
        one_line(cwd, 80),
        one_line(conversation.session_id, 40),
        f"last active {minute(time)}" if time else "",
    ]
    return tag(
        "header",
        tag("p.eyebrow", "Claude Code session"),
        tag("h1", title, dir="auto"),
        tag("p.facts", *(tag("span", fact) for fact in facts if fact)),
    )


def _tile(label: str, value: str, detail: str, *more: str) -> Html:
    return tag("div.card.tile", tag("h2", label), tag("strong", value), *more, tag("p", detail))


def _level(gauge: Gauge) -> str:
    return "danger" if gauge.warnings else "caution" if gauge.risk >= 0.6 else "calm"


def _tiles(analysis: Analysis) -> Html:
    gauge, conversation = analysis.gauge, analysis.conversation
    transcript, events = conversation.transcript, analysis.compactions.counted
    full, window = gauge.tokens / gauge.window, short(gauge.window)
    doubts = ["estimate"] if gauge.basis == "estimate" else []
    if gauge.window_inferred and gauge.model:
        doubts.append(gauge.model)
    doubt = f" ({', '.join(doubts)})" if doubts else ""
    left = "–" if gauge.turns_left is None else f"{gauge.turns_left or '<1'}"
    pace = f"{short(gauge.tokens_left)} to {gauge.limit_name}"
    pace += f", at {short(gauge.tokens_per_turn)} a turn" if gauge.tokens_per_turn else ""
    lost = sum(max(e.before - e.after, 0) for e in events if e.before and e.after)
    megabytes, lines = transcript.fingerprint.size / 1e6, counted(len(transcript.records), "line")
    return tag(
        "div.tiles",
        _tile(
            "Window",
            percent(full),
            f"{short(gauge.tokens)} of {window}{doubt}",
            bar((_level(gauge), full)),
        ),
        _tile("Turns left", left, pace),
        _tile(
            "Compactions",
            f"{len(events):,}",
            f"{short(lost)} tokens dropped" if lost else "in this file",
        ),
        _tile(
            "File",
            f"{megabytes:,.1f} MB" if megabytes >= 1 else f"{megabytes * 1000:.0f} KB",
            f"{len(conversation.records):,} of {lines} load on resume",
        ),
    )


def _advice(analysis: Analysis, command: str | None) -> Html:
    advice, gauge = analysis.advice, analysis.gauge
    verdict = f"Run {advice.command}." if advice.command else "Nothing to do."
    close = f" {gauge.limit_name.capitalize()} is close: {turns_left(gauge)} left."
    urgency = close if gauge.warnings else ""
    parts = [tag("p", analysis.stuck.message)] if analysis.stuck else []
    parts.append(tag("p", tag("b", verdict), f" {advice.reason}{urgency}"))
    parts += [tag("code", command)] if command else []
    tone = "danger" if gauge.warnings or analysis.stuck else "caution" if advice.command else "calm"
    return tag(f"section.card.advice.{tone}", *parts)


def _over_time(analysis: Analysis) -> Html:
    timeline = build_timeline(analysis.conversation, analysis.compactions)
    if len(timeline.points) < 2:
        return _card("Context over time", "The session is too short to plot.")
    note = "Tokens in use at each reply."
    if timeline.estimated:
        note = "No reply states its usage, so this adds up the live messages."
    return _card("Context over time", f"{note} Pauses are shortened.", chart(analysis, timeline))


def _kinds(analysis: Analysis) -> Html:
    shares = analysis.by_kind
    rows = (
        (tag("span", tag(f"i.dot.{s.kind}"), kind_name(s.kind)), short(s.tokens), percent(s.share))
        for s in shares
    )
    note = f"About {short(analysis.conversation.tokens)} tokens of messages, by kind."
    if (rest := analysis.gauge.tokens - analysis.conversation.tokens) >= _NOTABLE_REST:
        note += f" The other {short(rest)} are mostly system prompt and tool definitions."
    return _card(
        "What fills the window",
        note,
        tag("div.thick", bar(*((share.kind, share.share) for share in shares))),
        table({"Kind": "text", "Tokens": "number", "Share": "number"}, rows),
    )


def _tools(analysis: Analysis) -> Html:
    tools = analysis.by_tool[:_TOOLS_SHOWN]
    if not tools:
        return _card("By tool", "No tool was called.")
    most = tools[0].tokens
    rows = (
        (
            tag("span", one_line(tool_name(t.tool), 24), title=t.tool),
            bar(("tool-results", t.result_tokens / most), ("tool-inputs", t.input_tokens / most)),
            f"{t.calls:,}",
            short(t.tokens),
        )
        for t in tools
    )
    rest = len(analysis.by_tool) - len(tools)
    note = "Results and inputs together." + (f" Not shown: {rest} smaller." if rest else "")
    columns = {"Tool": "name", "": "text", "Calls": "number", "Tokens": "number"}
    return _card("By tool", note, table(columns, rows))


def _outlook(analysis: Analysis) -> Html:
    savings, now = analysis.savings, analysis.conversation.tokens or 1
    verbatim = savings.compress_keeps_tokens or 0

    def row(name: str, after: int | None, kept: int, says: str) -> Html:
        figure = f"{short(after)} · {percent(after / now)}" if after is not None else "no gain"
        track = bar(("whole", kept / now), ("summary", ((after or kept) - kept) / now))
        return tag("div.option", tag("b", name), track, tag("span", figure), tag("p", says))

    trim = "Every turn, and every word that was said. Old tool output becomes stubs; thinking goes."
    compress = "Too little could be summarized."
    if savings.after_compress is not None:
        line = savings.compress_keeps_from_line
        tail = f"{short(verbatim)} word for word, from line {line:,} on, and a" if line else "A"
        compress = f"{tail} summary of the rest with your own words in it."
    return _card(
        "What trim and compress would keep",
        "Estimates at the default settings. What either removes can be read back with recall.",
        row("Now", now, now, ""),
        row("Trim", savings.after_trim, savings.after_trim or now, trim),
        row(
            "Compress",
            savings.after_compress,
            verbatim if savings.after_compress else now,
            compress,
        ),
    )


def _what(kind: str, label: str) -> Html:
    return tag("span.what", tag("b", one_line(kind, 40)), " ", tag("bdi", label), title=label)


def _largest(analysis: Analysis) -> Html:
    rows = (
        (
            short(item.tokens),
            tag(
                "span.item",
                tag(f"i.dot.{item.kind}", title=kind_name(item.kind)),
                _what(tool_name(item.tool or kind_name(item.kind)), item.label),
            ),
            f"{item.line:,}",
        )
        for item in analysis.largest
    )
    columns = {"Tokens": "number", "Item": "text", "Line": "number"}
    return _card("Largest items", "The heaviest live records.", table(columns, rows))


def _repeated(analysis: Analysis) -> str:
    rows = [
        (
            short(repeat.tokens),
            _what(tool_name(repeat.tool or "text"), repeat.label),
            REPEAT_REASONS[repeat.reason],
            f"{repeat.copies:,}",
        )
        for repeat in analysis.repeated
    ]
    columns = {"Tokens": "number", "Item": "text", "Why": "name.wide", "Copies": "number"}
    note = "Tokens in all but the newest copy."
    return _card("Repeated content", note, table(columns, rows)) if rows else ""


def _compactions(analysis: Analysis) -> str:
    events = analysis.compactions.counted
    newest = describe(analysis.conversation.transcript, events[-_EVENTS_SHOWN:])
    rows = [
        (
            str(number),
            event_name(event),
            minute(epoch_seconds(event.timestamp)),
            f"{event.line_number:,}",
            short(event.tokens_before),
            short(event.tokens_after),
            "-" if event.retention_pct is None else f"{event.retention_pct:.0f}%",
        )
        for number, event in enumerate(newest, len(events) - len(newest) + 1)
    ]
    columns = {"#": "number", "Kind": "text", "When": "name.wide", "Line": "number.wide"}
    columns |= {"Before": "number", "After": "number", "Kept": "number"}
    note = "What each one cost." if len(rows) == len(events) else f"The newest {len(rows)}."
    return _card("Compactions", note, table(columns, rows)) if rows else ""
