"""What can be wrong with a summary."""

from dataclasses import asdict, dataclass
from enum import StrEnum

from ..errors import CompressorError

_SHOWN_IN_MESSAGE = 60


class FaultCode(StrEnum):
    HEADER_MISSING = "header-missing"
    HEADER_MISMATCH = "header-mismatch"
    SECTIONS = "sections"
    COMMENT = "comment"
    SECTION_EMPTY = "section-empty"
    UNKNOWN_NOT_ALLOWED = "unknown-not-allowed"
    ANCHOR_MISSING = "anchor-missing"
    ANCHOR_UNKNOWN = "anchor-unknown"
    ANCHOR_WRONG = "anchor-wrong"
    GROUP_UNCITED = "group-uncited"
    COVERAGE_MISSING = "coverage-missing"
    COVERAGE_MALFORMED = "coverage-malformed"
    COVERAGE_EXTRA = "coverage-extra"
    EXCERPT = "excerpt"
    CLAIM = "claim-unsupported"
    SPEAKER = "wrong-speaker"
    NUMBER = "number-unsupported"
    REPEATED = "sections-repeat"
    FILLER = "filler"
    TOO_LONG = "too-long"


@dataclass(frozen=True, slots=True)
class Fault:
    code: FaultCode
    line: int  # Of the summary.
    message: str
    fix: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message} {self.fix}"


class SummaryRefused(CompressorError):
    """The summary does not hold against its pack. Every fault is listed, with its line and fix."""

    code = "summary-invalid"

    def __init__(self, faults: list[Fault], subject: str = "The summary", remedy: str = "") -> None:
        self.faults = faults
        lines = [f"- {fault}" for fault in faults[:_SHOWN_IN_MESSAGE]]
        if len(faults) > len(lines):
            lines.append(f"- and {len(faults) - len(lines)} more, which --json lists")
        super().__init__(
            f"{subject} was refused:\n" + "\n".join(lines) + "\n",
            remedy=remedy or "Mend these and run the command again.",
            faults=[asdict(fault) for fault in faults],
        )
