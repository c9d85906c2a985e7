"""Recall's answer as text, for a person or a model."""

from ..history.stored import CUT_OFF
from ..retrieval.hits import Excerpt, Hit
from ..text import counted, printable, shorten
from .recall import RecallResult

_MOST_CHARACTERS = 28_000  # The client cuts a command's output at 30,000.


def recall_text(found: RecallResult, *, as_tool: bool = False) -> str:
    """`as_tool` words the hints as a tool's arguments, where they are otherwise flags."""

    def option(name: str, value: object) -> str:
        return f"{name}={value}" if as_tool else f"--{name} {value}"

    records = _record_lines(found) if found.anchor else _hit_lines(found)
    lines = [shorten("\n".join(records), _MOST_CHARACTERS)]
    lines += [f"Saved {path}" for path in found.saved]
    if found.media and not found.saved:
        command = f"run cjc recall --anchor {found.anchor}" if as_tool else "add"
        lines.append(f"To see its images or documents, {command} --save-media DIR")
    lines += [f"warning: {source.message}" for source in found.missing_sources]
    if found.history_cut_off:
        lines.append(f"warning: {CUT_OFF}.")
    if found.page < found.pages:
        more = option("page", found.page + 1)
        lines.append(f"Page {found.page} of {found.pages}. For more, add {more}")
    if not found.anchor and (best := found.hits or found.in_session):
        lines.append(
            f"To read a record whole, use {option('anchor', best[0].anchor)}; "
            f"for the messages beside it, add {option('around', 3)}"
        )
    return printable("\n".join(lines))


def excerpt_lines(shown: Excerpt, note: str = "") -> list[str]:
    """The text is indented, so that none of it can pass for a heading."""
    size = counted(shown.characters, "character") * ("…" in shown.text)
    return [_heading(shown, shown.timestamp[:16].replace("T", " "), size, note), *_indented(shown)]


def _heading(shown: Excerpt, time: str, *notes: str) -> str:
    return "  ".join(filter(None, (shown.anchor, _who(shown), time, *notes)))


def _who(shown: Excerpt) -> str:
    detail = ", ".join(filter(None, (shown.tool, "failed" * shown.error, shown.label)))
    return f"{shown.speaker} ({detail})" if detail else shown.speaker


def _indented(shown: Excerpt) -> list[str]:
    text = shown.text.removeprefix(f"{shown.tool}\n")  # The heading has it.
    return [f"  {line}" for line in text.split("\n") if line]


def _paired_lines(hit: Hit, shown: set[str]) -> list[str]:
    lines = []
    for other in hit.paired:
        role = "its result" if other.speaker in ("tool-result", "user") else "its call"
        role = role if hit.tool else "then"
        if other.anchor in shown:
            lines.append(f"+ {role}: {other.anchor}, above")
        else:
            lines += [f"+ {role}: {other.anchor}  {_who(other)}", *_indented(other)]
    return lines


def _hit_lines(found: RecallResult) -> list[str]:
    lines = [f"{counted(found.total, 'hit')} in what was removed"]
    if found.still_in_session:
        lines[0] += f", and {found.still_in_session:,} still in the session"
    lines[0] += ". No removed record has all of the words." if found.partial else "."
    marked = [(hit, "") for hit in found.hits]
    marked += [(hit, "[still in the session]") for hit in found.in_session]
    anchors: set[str] = set()
    said: dict[str, str] = {}  # The text of each record so far.
    for hit, note in sorted(marked, key=lambda item: item[0].rank):
        if said.get(hit.anchor) == hit.text:
            continue
        lines += ["", *excerpt_lines(hit, note), *_paired_lines(hit, anchors)]
        said |= {other.anchor: other.text for other in hit.paired if other.anchor not in anchors}
        anchors.add(hit.anchor)
    return [*lines, ""] if marked else lines


def _record_lines(found: RecallResult) -> list[str]:
    lines = []
    for hit in found.before:
        lines += [*excerpt_lines(hit), *_paired_lines(hit, set()), ""]
    if not found.hits:
        lines.append(f"Nothing in {found.anchor} matches the query.")
    for hit in found.hits:
        lines += [
            _heading(hit, hit.timestamp, counted(hit.characters, "character")),
            hit.text,
            *_paired_lines(hit, set()),
        ]
    for hit in found.after:
        lines += ["", *excerpt_lines(hit), *_paired_lines(hit, set())]
    return lines
