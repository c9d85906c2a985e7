"""The validator: the only maker of a `ValidSummary`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ..claude.transcript import Transcript
from ..text import printable
from .anchors import rewrite_anchors
from .faults import Fault, FaultCode, SummaryRefused
from .form import header_faults, heading_faults, read_coverage
from .outline import Outline, read_outline
from .pack import Pack
from .sources import Sources
from .statements import content_faults, read_statements, section_faults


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
