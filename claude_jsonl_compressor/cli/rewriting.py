"""What `compress`, `trim` and `repair` share: the choice of a destination, and the report."""

from collections import Counter
from pathlib import Path

from ..errors import UsageError, require
from ..operations.destinations import Destination, DryRun, Fork, Output, Replace
from ..operations.reports import RewriteReport
from ..plan import Fate
from .suggestions import again, names_a_live_session, resume_command, undo_command
from .terminal import Reply, finding_line, size, wrapped

_HEADLINES = {
    "dry-run": "Dry run: nothing was written.",
    "unchanged": "Nothing to change.",
    "written": "Wrote {path}",
    "forked": "Forked to {path}",
    "committed": "Replaced {path}",
}
_FATES: dict[str, str] = {
    Fate.KEPT: "kept",
    Fate.EDITED: "edited",
    Fate.SUMMARIZED: "summarized",
    Fate.REMOVED: "removed",
    Fate.BEFORE_COMPACTION: "dropped from before a compaction",
    Fate.INACTIVE: "dropped from abandoned branches",
    Fate.UNKNOWN_TYPE: "dropped of unknown type",
    Fate.UNREADABLE: "dropped as unreadable",
}


def chosen_destination(
    dry_run: bool,
    output: Path | None,
    fork: bool,
    replace_original: bool,
    confirmed: bool,
    work_dir: Path | None,
    backup_dir: Path | None,
    new_id: str | None,
) -> Destination:
    given = sum([dry_run, output is not None, fork, replace_original])
    if not given:
        raise UsageError("\n".join(["Say where the result goes, with one of:", *destinations()]))
    require(
        given == 1,
        "Give exactly one destination: --dry-run, --output FILE, --fork, "
        "or --replace-original --confirm-session-closed.",
    )
    if output is not None:
        return Output(output, target_session_id=new_id, backup_dir=backup_dir)
    if fork:
        return Fork(target_session_id=new_id, work_dir=work_dir, backup_dir=backup_dir)
    if replace_original:
        return Replace(
            confirm_session_closed=confirmed,
            target_session_id=new_id,
            work_dir=work_dir,
            backup_dir=backup_dir,
        )
    return DryRun(target_session_id=new_id, backup_dir=backup_dir)


def destinations(*added: str) -> list[str]:
    """Return this run's command with each destination, and above it what that does."""
    return [
        "  To see what would change, and write nothing:",
        f"    {again(*added, '--dry-run')}",
        *_lasting_destinations(*added),
    ]


def _lasting_destinations(*added: str) -> list[str]:
    if not names_a_live_session():
        return ["  To write a new file:", f"    {again(*added, '--output', 'result.jsonl')}"]
    return [
        "  To make a new session, and leave this one as it is:",
        f"    {again(*added, '--fork')}",
        "  To change this one, after a backup, once you have closed it:",
        f"    {again(*added, '--replace-original', '--confirm-session-closed')}",
    ]


def rewrite_reply(report: RewriteReport, *details: str) -> Reply:
    before, after, written = report.before, report.after, report.written
    figures = [
        f"  tokens  {before.estimated_tokens:,} -> {after.estimated_tokens:,} "
        f"({_change(before.estimated_tokens, after.estimated_tokens)}; "
        "estimate, messages only)",
        f"  size    {size(before.bytes)} -> {size(after.bytes)} "
        f"({_change(before.bytes, after.bytes)})",
        wrapped(f"  lines   {_fates(report.fates)}", " " * 10),
        *(wrapped(f"  {detail}", " " * 10) for detail in details),
    ]
    lines = [
        _HEADLINES[report.operation_state].format(path=written.path),
        *([] if report.operation_state == "unchanged" else figures),
        *(finding_line(finding) for finding in report.findings if finding.severity != "note"),
    ]
    if Fate.CHECKPOINT_DROPPED in report.fates:
        lines.append("/rewind can no longer restore your files to the prompts that were removed.")
    lines += [f"Backup: {written.backup}"] if written.backup else []
    lines += [f"Report: {written.report}"] if written.report else []
    if written.folder_synced is False:
        lines.append(
            "This system cannot sync the folder, so a power cut may bring the old file back."
        )
    return Reply(report, "\n".join([*lines, *_next_steps(report)]), written.path is not None)


def _fates(counts: dict[str, int]) -> str:
    """Count the lines in a few plain groups. The report has each fate by name."""
    said = Counter[str]()
    for fate, count in counts.items():
        said[_FATES.get(fate, "dropped that the model never sees")] += count
    return ", ".join(f"{count:,} {words}" for words, count in said.items())


def _change(before: int, after: int) -> str:
    saved = round(100 * (before - after) / before) if before else 0
    return f"{saved}% less" if saved >= 0 else f"{-saved}% more"


def _next_steps(report: RewriteReport) -> list[str]:
    written = report.written
    if report.operation_state == "dry-run":
        return ["Next:", *_lasting_destinations()]
    if report.operation_state == "written":
        return [
            "Next, for a session in Claude Code's own folder: run it with --fork to make a new",
            "session, or with --replace-original --confirm-session-closed to change that one.",
        ]
    if written.path is None:
        return []
    steps = [f"Next: {resume_command(written.path)}"]
    if report.operation_state == "committed" and written.backup:
        steps.append(f"Undo: {undo_command(written.path, written.backup)}")
    return steps
