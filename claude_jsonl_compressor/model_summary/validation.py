"""The validator, which alone makes a `ValidSummary`, and its checks on a summary's form."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ..claude.transcript.reader import Transcript
from ..text import one_line, printable
from .faults import Fault, FaultCode, SummaryRefused
from .matching import fold, has_excerpt
from .outline import Outline, read_outline, rewrite_anchors
from .pack import Pack
from .pack.protocol import COVERAGE, EVIDENCE, HEADER_FIELDS, SECTIONS, flags_behind
from .sources import Sources
from .statements import content_faults, read_statements, section_faults

_COVERAGE_LINE = re.compile(r'[-*] +([LHP]\d+) +support_text_json=(".*") +disposition=covered')
_COVERAGE_FORM = '`- L42 support_text_json="exact words" disposition=covered`'
_MEANINGFUL_BYTES = 8
_COPY = "Start the file with the pack's header, copied exactly."


@dataclass(frozen=True, slots=True)
class ValidSummary:
    sections: str  # Without header and coverage list. In a final summary, anchors name their round.
    cited: set[str]
    coverage: dict[str, str]
    warnings: list[Fault]


def validate_summary(text: str, pack: Pack, transcript: Transcript) -> ValidSummary:
    """Raises `SummaryRefused` with every fault at once."""
    outline, sources = read_outline(text), Sources(pack, transcript)
    faults = list(header_faults(outline, pack))
    if _for_another_pack(outline, pack):
        raise SummaryRefused(faults)  # Its anchors mean other records; more faults would mislead.
    coverage, coverage_faults = read_coverage(outline, pack)
    statements, anchor_faults = read_statements(outline, sources)
    cited = {anchor for statement in statements for anchor in statement.anchors}
    sections = _sections(outline, pack)
    faults += [*heading_faults(outline), *section_faults(outline, sources), *anchor_faults]
    faults += [*content_faults(statements, sources), *coverage_faults]
    faults += _group_faults(outline, pack, cited)
    if (size := pack.allowance.measure(sections)) > pack.allowance.limit:
        message = (
            f"The sections have {size:,} characters, over the limit of {pack.allowance.limit:,}."
        )
        fix = "Shorten them, or pack again with a larger --summary-char-budget."
        faults.append(Fault(FaultCode.TOO_LONG, outline.body_line, message, fix))
    faults.sort(key=lambda fault: fault.line)
    warnings = [fault for fault in faults if fault.code is FaultCode.NUMBER]
    if len(warnings) < len(faults):
        raise SummaryRefused([fault for fault in faults if fault.code is not FaultCode.NUMBER])
    return ValidSummary(sections, cited, coverage, warnings)


def _for_another_pack(outline: Outline, pack: Pack) -> bool:
    wanted, given = asdict(pack.header), outline.header or {}
    return sum(given.get(name, value) != value for name, value in wanted.items()) > 1


def _sections(outline: Outline, pack: Pack) -> str:
    code = {
        line
        for block in outline.blocks
        if block.kind == "code"
        for line in range(block.line, block.line + block.text.count("\n") + 1)
    }
    prefix = "" if pack.request.name else f"R{pack.round}:"
    lines = [
        line if number in code else rewrite_anchors(line, pack.citable, prefix)
        for number, line in outline.installed_lines()
    ]
    return printable("\n".join(lines)).strip()


def _group_faults(outline: Outline, pack: Pack, cited: set[str]) -> Iterator[Fault]:
    """The coverage list is not installed, so a group counts only where a section cites it."""
    for group in pack.groups:
        if cited.isdisjoint(group.anchors):
            message = f"No section cites the group {group}."
            fix = "Add a statement about that stretch, with its anchor."
            yield Fault(FaultCode.GROUP_UNCITED, len(outline.lines), message, fix)


def header_faults(outline: Outline, pack: Pack) -> Iterator[Fault]:
    line, given, wanted = outline.header_line, outline.header, asdict(pack.header)
    if given is None or set(given) != set(HEADER_FIELDS):
        message = "The header is missing, incomplete, or of another version."
        yield Fault(FaultCode.HEADER_MISSING, line, message, _COPY)
    elif differing := [name for name in HEADER_FIELDS if given[name] != wanted[name]]:
        cause, fix = _cause(differing, given, wanted)
        message = f"The header differs in {', '.join(differing)}: {cause}."
        yield Fault(FaultCode.HEADER_MISMATCH, line, message, fix)


def _cause(differing: list[str], given: dict[str, str], wanted: dict[str, str]) -> tuple[str, str]:
    same_flags = "Give the flags that you gave to `pack`, or pass --pack PACK to take them from it."
    if "source_sha256" in differing:
        return (
            "the session has changed since the pack, is another one, or the digest is miscopied",
            "If the session has only grown, pass --pack PACK with --fork; else run `pack` again.",
        )
    if "handoff_summary_digest" in differing:
        return "--handoff-summary is not what it was, or the digest is miscopied", same_flags
    if "pack_request_digest" in differing:
        flags = flags_behind(wanted["pack_request_digest"], given["pack_request_digest"])
        return f"the pack had another {', '.join(flags) or 'set of options'}", same_flags
    cause = "it is miscopied, is another part's, or is from a pack that an earlier release wrote"
    return cause, f"Pass --pack PACK, the file that it was written from. Else: {_COPY}"


def heading_faults(outline: Outline) -> Iterator[Fault]:
    wanted = [(2, title) for title in SECTIONS]
    wanted.insert(SECTIONS.index(EVIDENCE) + 1, (3, COVERAGE))
    headings = (
        outline.headings[1:]
        if outline.headings[:1] and outline.headings[0].level == 1
        else outline.headings
    )
    seen: list[tuple[int, str]] = []
    for heading in headings:
        key, shown = (
            (heading.level, heading.title),
            f"`{'#' * heading.level} {one_line(heading.title, 60)}`",
        )
        if key not in wanted or key in seen:
            message = f"The heading {shown} is {'repeated' if key in seen else 'not allowed'}."
            yield Fault(
                FaultCode.SECTIONS,
                heading.line,
                message,
                "Use each of the pack's headings once, and no other.",
            )
            continue
        if seen and wanted.index(key) < wanted.index(seen[-1]):
            fix = f"Move it before `{seen[-1][1]}`."
            yield Fault(FaultCode.SECTIONS, heading.line, f"{shown} is out of order.", fix)
        seen.append(key)
    for level, title in wanted:
        if (level, title) not in seen:
            message = f"`{'#' * level} {title}` is missing."
            yield Fault(FaultCode.SECTIONS, len(outline.lines), message, "Add it in its place.")


def read_coverage(outline: Outline, pack: Pack) -> tuple[dict[str, str], list[Fault]]:
    """Each mandatory anchor's excerpt, and what is wrong with the list."""
    required = {item.anchor: item for item in pack.required}
    excerpts: dict[str, str] = {}
    faults = []
    for number in outline.coverage[1:]:
        line = outline.lines[number - 1].strip()
        if not line or re.fullmatch(r"-{3,}", line):
            continue
        anchor, excerpt = _parse_line(line)
        if excerpt is None:
            fix = f"Write {_COVERAGE_FORM}, escaping quotation marks and backslashes as in JSON."
            faults.append(Fault(FaultCode.COVERAGE_MALFORMED, number, "Not a coverage line.", fix))
        elif anchor not in required or anchor in excerpts:
            why = "has a line already" if anchor in excerpts else "is not marked REQUIRED"
            faults.append(
                Fault(FaultCode.COVERAGE_EXTRA, number, f"{anchor} {why}.", "Remove this line.")
            )
        elif problem := _excerpt_problem(excerpt, required[anchor].text):
            start = json.dumps(" ".join(required[anchor].text.split()[:6])[:80], ensure_ascii=False)
            message = f"The excerpt for {anchor} {problem}."
            faults.append(Fault(FaultCode.EXCERPT, number, message, f"The record begins {start}."))
        excerpts.setdefault(anchor, excerpt or "")
    if missing := [anchor for anchor in required if anchor not in excerpts]:
        number = outline.coverage[0] if outline.coverage else len(outline.lines)
        message = f"The coverage list has no line for {', '.join(missing)}."
        faults.append(
            Fault(FaultCode.COVERAGE_MISSING, number, message, f"Add {_COVERAGE_FORM} for each.")
        )
    return excerpts, faults


def _parse_line(line: str) -> tuple[str, str | None]:
    if found := _COVERAGE_LINE.fullmatch(line):
        try:
            return found[1], json.loads(found[2], strict=False)
        except ValueError:
            return found[1], None
    named = re.match(r"[-*] +([LHP]\d+)", line)
    return named[1] if named else "", None


def _excerpt_problem(excerpt: str, text: str) -> str:
    folded = fold(text)
    if not has_excerpt(excerpt, folded):
        return "is not in that record"
    letters, available = (
        sum(len(c.encode()) for c in t[:400] if c.isalnum()) for t in (fold(excerpt), folded)
    )
    if not excerpt.strip() or letters < min(_MEANINGFUL_BYTES, available):
        return "is too short to mean anything"
    return ""
