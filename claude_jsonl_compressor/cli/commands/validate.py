"""`validate`."""

from ...checks.stuck import ERROR_ELSEWHERE, ERROR_PAST
from ...findings import Finding
from ...operations.validate import validate
from ...repairs import TITLE_BURIED
from ...text import counted, one_line
from ..findings_view import grouped, next_repair
from ..flags import SourceDirFlag, TargetFlags
from ..option_flags import SelectionFlags
from ..terminal import command_line, wrapped
from ..wiring import Reply

_TELLING_NOTES = (ERROR_PAST.code, ERROR_ELSEWHERE.code, TITLE_BURIED.code)


def _is_spelled_out(finding: Finding) -> bool:
    return finding.severity != "note" or finding.code in _TELLING_NOTES


def command(
    target: TargetFlags, selection: SelectionFlags, backup_dir: SourceDirFlag = None
) -> Reply:
    """Find out why a session is stuck or damaged, and print the repair. Exits 1 on an error."""
    done = validate(target.path, selection, backup_dir=backup_dir, env=target.env)
    lines = [
        f"{counted(done.errors, 'error')}, {counted(done.warnings, 'warning')}; the client loads "
        f"{done.size.live_records:,} of {counted(done.size.lines, 'line')}.",
        *grouped([finding for finding in done.findings if _is_spelled_out(finding)]),
    ]
    if notes := [finding.code for finding in done.findings if not _is_spelled_out(finding)]:
        lines.append(wrapped(f"notes (nothing to do): {', '.join(dict.fromkeys(notes))}"))
    lines += (
        ["Branches to choose from with --resume-leaf, by their last record:"]
        if done.candidate_leaves
        else []
    )
    lines += [
        one_line(f"{leaf.uuid} line {leaf.line}, {leaf.timestamp}", 100)
        for leaf in done.candidate_leaves
    ]
    following = next_repair(target.path, done.cure)
    if not following and done.ok:
        following = [f"Next: {command_line('inspect', target.path)}"]
    return Reply(done, "\n".join([*lines, *following]))
