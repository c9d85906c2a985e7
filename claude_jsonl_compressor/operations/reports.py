"""The report of a rewrite, as a value and as Markdown. Neither holds rewound text."""

import hashlib
import json
from dataclasses import dataclass, field, fields, replace
from itertools import groupby
from pathlib import Path
from typing import Literal, TypeVar

from ..claude.topology import Conversation, Mode
from ..errors import CompressorError, ReportFailed
from ..findings import Finding
from ..plan import Fate, Plan
from ..results import Result, jsonable
from ..text import fenced
from ..transaction.create import write_file

OperationState = Literal["dry-run", "written", "forked", "committed", "unchanged"]


@dataclass(frozen=True, slots=True)
class Measure:
    bytes: int
    sha256: str
    lines: int
    live_records: int
    estimated_tokens: int
    """A local estimate for the messages alone; not the client's /context total."""

    @classmethod
    def of(cls, conversation: Conversation) -> "Measure":
        transcript = conversation.transcript
        size, sha256 = transcript.fingerprint.size, transcript.fingerprint.sha256
        return cls(
            size, sha256, len(transcript.records), len(conversation.records), conversation.tokens
        )


@dataclass(frozen=True, slots=True)
class Written:
    """Where things went. Members that do not apply to the destination are null."""

    session_id: str
    path: Path | None = None
    backup: Path | None = None
    backup_is_link: bool | None = None
    folder_synced: bool | None = None
    writer_checked: bool | None = None
    """Whether the system confirmed that nobody was still writing to the old file."""
    report: Path | None = None
    validation: Path | None = None


@dataclass(frozen=True, kw_only=True)
class RewriteReport(Result):
    operation: str
    operation_state: OperationState
    session: Path
    mode: Mode
    manual_override: bool = field(metadata={"alias": "manualOverride"})
    before: Measure
    after: Measure
    fates: dict[str, int]
    """Source lines by fate; they add up to `before.lines`."""
    inactive_sha256: str
    """Over the rewound and unattributed lines."""
    checkpoints_kept: int
    findings: list[Finding]
    written: Written


R = TypeVar("R", bound=RewriteReport)


def report_paths(stem: Path) -> tuple[Path, Path]:
    return stem.with_name(f"{stem.name}.report.md"), stem.with_name(f"{stem.name}.validation.json")


def save_reports(report: R, stem: Path, fates: list[Fate]) -> R:
    for_people, for_programs = report_paths(stem)
    report = replace(
        report, written=replace(report.written, report=for_people, validation=for_programs)
    )
    try:
        write_file(for_people, [markdown(report, fates).encode(errors="replace")])
        write_file(for_programs, [json.dumps(report.to_json(), indent=1).encode(), b"\n"])
    except Exception as error:  # Of any kind: the caller must learn that the session changed.
        backup, old, new = report.written.backup, report.before.sha256, report.after.sha256
        cause = error.cause if isinstance(error, CompressorError) else error
        raise ReportFailed(
            f"{report.written.path} was written (SHA-256 {new}), but its report was not. {cause}",
            remedy=f"The old bytes (SHA-256 {old}) are in {backup}." if backup else "",
            operation_state="committed-report-failed",
            source_sha256=old,
            output_sha256=new,
            backup=str(backup) if backup else None,
        ) from error
    return report


def inactive_digest(plan: Plan) -> str:
    sha256, inactive = hashlib.sha256(), Fate.INACTIVE
    for record, fate in zip(plan.source.records, plan.fates, strict=True):
        if fate is inactive:
            sha256.update(plan.source.whole_line(record))
    return sha256.hexdigest()


def markdown(report: RewriteReport, fates: list[Fate]) -> str:
    before, after = report.before, report.after
    sizes = ("estimated_tokens", "bytes", "lines", "live_records")
    own = {k: v for k, v in jsonable(report).items() if k not in _COMMON_KEYS}
    lines = [
        f"# Report: {report.operation}",
        "",
        f"State: {report.operation_state}. Mode: {report.mode}.",
        "",
        "| | Before | After |",
        "|---|---|---|",
        *(
            f"| {n.replace('_', ' ')} | {getattr(before, n):,} | {getattr(after, n):,} |"
            for n in sizes
        ),
        f"| SHA-256 | {before.sha256} | {after.sha256} |",
        "",
        "Tokens are a local estimate for the messages, not the client's /context total.",
        f"Checkpoints kept: {report.checkpoints_kept}. File rewind may be incomplete.",
        "",
        "## Findings",
        "",
        *(f"- {describe(finding)}" for finding in report.findings),
        "",
        "## Details",
        "",
        fenced(json.dumps(own, indent=1, ensure_ascii=False)),
        "",
        "## The fate of every source line",
        "",
        "| Fate | Count | Lines |",
        "|---|---|---|",
        *(f"| {fate} | {report.fates[fate]} | {spans} |" for fate, spans in _spans(fates).items()),
        "",
        f"SHA-256 of the inactive lines: {report.inactive_sha256}",
    ]
    return "\n".join(lines) + "\n"


_COMMON_KEYS = {f.metadata.get("alias", f.name) for f in fields(RewriteReport)} - {
    "session",
    "written",
}


def describe(finding: Finding) -> str:
    place = f", line {finding.line}" if finding.line else ""
    return f"{finding.severity} {finding.code}{place}: {finding.message} {finding.remedy}".rstrip()


def _spans(fates: list[Fate]) -> dict[Fate, str]:
    found: dict[Fate, list[str]] = {fate: [] for fate in Fate}
    line = 1
    for fate, run in groupby(fates):
        last = line + len(list(run)) - 1
        found[fate].append(f"{line}-{last}" if last > line else str(line))
        line = last + 1
    return {fate: ", ".join(spans) for fate, spans in found.items() if spans}
