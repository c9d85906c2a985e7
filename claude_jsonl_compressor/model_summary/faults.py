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


MEANINGS = {
    FaultCode.HEADER_MISSING: "The header is absent, incomplete or of another version.",
    FaultCode.HEADER_MISMATCH: "A digest differs: the session, a flag or a file has changed.",
    FaultCode.SECTIONS: "A heading is missing, extra or out of order, or text has no section.",
    FaultCode.COMMENT: "There is an HTML comment besides the header.",
    FaultCode.SECTION_EMPTY: "A section has no text.",
    FaultCode.UNKNOWN_NOT_ALLOWED: "A section claims to have no evidence, and the pack has some.",
    FaultCode.ANCHOR_MISSING: "A statement cites nothing.",
    FaultCode.ANCHOR_UNKNOWN: "The pack did not show the anchor.",
    FaultCode.ANCHOR_WRONG: "A statement matches another record, and not those that it cites.",
    FaultCode.GROUP_UNCITED: "No section cites a coverage group.",
    FaultCode.COVERAGE_MISSING: "A mandatory record has no coverage line.",
    FaultCode.COVERAGE_MALFORMED: "A line of the coverage list is not of its form.",
    FaultCode.COVERAGE_EXTRA: "A coverage line is repeated, or is for an optional record.",
    FaultCode.EXCERPT: "A coverage excerpt is not in its record, or is too short.",
    FaultCode.CLAIM: "A quotation, path, name, URL, hash or figure is not as its record has it.",
    FaultCode.SPEAKER: "Words given as the user's are someone else's.",
    FaultCode.NUMBER: "A number is in no cited record. This is only a warning.",
    FaultCode.REPEATED: "One section repeats another.",
    FaultCode.FILLER: "Most statements share no specifics with what they cite.",
    FaultCode.TOO_LONG: "The sections are over the limit that the pack gave.",
}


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
