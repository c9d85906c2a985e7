"""Reading is tolerant: what is unusual about a file becomes a finding, not an exception."""

from dataclasses import dataclass
from typing import Any, Literal

from .errors import CompressorError

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, slots=True)
class Finding:
    """Never holds transcript text."""

    code: str
    severity: Severity
    message: str
    line: int | None = None
    remedy: str = ""
    rule: str | None = None


@dataclass(frozen=True, slots=True)
class FindingKind:
    """One row of the manual's list of findings."""

    code: str
    severity: Severity
    description: str
    remedy: str = ""
    rule: str | None = None  # The repair rule that mends it.

    def at(self, line: int | None, detail: str = "") -> Finding:
        message = f"{self.description} {detail}".rstrip()
        remedy = f"{advice_to_repair(self.rule)} {self.remedy}".strip()
        return Finding(self.code, self.severity, message, line, remedy, self.rule)


def advice_to_repair(rule: str | None) -> str:
    return f"Run `cjc repair --rule {rule} SESSION --dry-run`." if rule else ""


class Refusal(CompressorError):
    """An error finding that stops the run, under the finding's own code."""

    def __init__(self, finding: Finding, **details: Any) -> None:
        super().__init__(
            finding.message, remedy=finding.remedy, line=finding.line, rule=finding.rule, **details
        )
        self.code = finding.code
