"""`validate` and `repair`, and the findings that they print."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from ...checks.stuck import ERROR_ELSEWHERE, ERROR_PAST
from ...claude.store.environment import Environment
from ...claude.topology.finding_kinds import UNREADABLE_LINES
from ...findings import Finding
from ...operations.validate import validate
from ...repairs import SAFE_RULES, TITLE_BURIED, Cure, Match, Repairs, Rule, Scope, rules_named
from ...text import counted, one_line
from .. import flags
from ..app import DESTINATION_PANEL
from ..flags import flag
from ..suggestions import command_line, runnable, session_argument
from ..terminal import Reply, wrapped

_TELLING_NOTES = (ERROR_PAST.code, ERROR_ELSEWHERE.code, TITLE_BURIED.code, UNREADABLE_LINES.code)
_RULES = "The rules"
_UNSAFE = ", ".join(rule for rule in Rule if rule not in SAFE_RULES)
_RULE_HELP = f"Repeatable. By default the safe ones: {', '.join(SAFE_RULES)}. Others: {_UNSAFE}."
_LINES_SHOWN = 5


def validate_command(
    session: flags.Session = None,
    backup_dir: flags.SourceDir = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    resume_leaf: flags.ResumeLeaf = None,
    strict_pointer: flags.StrictPointer = False,
    extension: flags.PointerExtension = None,
    physical_tail: flags.PhysicalTail = False,
    single_chain: flags.SingleChain = False,
    as_json: flags.Json = False,
) -> Reply:
    """Find out why a session is stuck or damaged, and print the repair. Exits 1 on an error."""
    env = Environment.current(root)
    path = flags.session_path(env, session, input_, scan_titles)
    selection = flags.selection(resume_leaf, strict_pointer, extension, physical_tail, single_chain)
    done = validate(path, selection, backup_dir=backup_dir, env=env)
    lines = [
        f"{counted(done.errors, 'error')}, {counted(done.warnings, 'warning')}; the client loads "
        f"{done.size.live_records:,} of {counted(done.size.lines, 'line')}.",
        *_grouped([finding for finding in done.findings if _is_spelled_out(finding)]),
    ]
    lines += (
        ["Branches to choose from with --resume-leaf, by their last record:"]
        if done.candidate_leaves
        else []
    )
    lines += [
        one_line(f"{leaf.uuid} line {leaf.line}, {leaf.timestamp}", 100)
        for leaf in done.candidate_leaves
    ]
    following = _next_repair(path, done.cure)
    if not following and done.ok:
        following = [f"Next: {command_line('inspect', session_argument(path))}"]
    return Reply(done, "\n".join([*lines, *following]))


def _is_spelled_out(finding: Finding) -> bool:
    return finding.severity != "note" or finding.code in _TELLING_NOTES


def repair_command(
    session: flags.Session = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            "--scan-only",
            help="Write nothing; show what would change.",
            rich_help_panel=DESTINATION_PANEL,
        ),
    ] = False,
    output: flags.Output = None,
    fork: flags.Fork = False,
    replace_original: flags.ReplaceOriginal = False,
    confirmed: flags.ConfirmClosed = False,
    work_dir: flags.WorkDir = None,
    backup_dir: flags.BackupDir = None,
    new_id: flags.TargetSessionId = None,
    rules: Annotated[list[Rule] | None, flag("--rule", _RULE_HELP, _RULES, "RULE")] = None,
    scope: Annotated[
        Scope, flag("--scope", "live: what Claude Code loads on resume. all: every record.", _RULES)
    ] = Scope.LIVE,
    expected: Annotated[
        int | None, flag("--expect-matches", "Write only on exactly N matches.", _RULES, "N")
    ] = None,
    only_invalid: Annotated[
        bool,
        flag(
            "--only-invalid", "With remove-unsupported-read-pages: keep real page ranges.", _RULES
        ),
    ] = False,
    resume_leaf: Annotated[
        str | None,
        flag(
            "--resume-leaf",
            "For rewrite-pointer: the record that the branch ends in.",
            _RULES,
            "UUID",
        ),
    ] = None,
    root: flags.Root = None,
    input_: flags.Input = None,
    scan_titles: flags.ScanTitles = False,
    as_json: flags.Json = False,
) -> Reply:
    """Mend damage by named rules, and leave every other byte as it is."""
    from ...operations.repair import repair
    from ..rewriting import chosen_destination, rewrite_reply

    env = Environment.current(root)
    writes = fork or replace_original or output is not None
    path = flags.session_path(env, session, input_, scan_titles, writes=writes)
    repairs = Repairs(
        rules=tuple(rules or SAFE_RULES),
        scope=scope,
        expect_matches=expected,
        only_invalid=only_invalid,
        resume_leaf=resume_leaf,
    )
    destination = chosen_destination(
        dry_run, output, fork, replace_original, confirmed, work_dir, backup_dir, new_id
    )
    report = repair(path, destination, repairs, env=env)
    reply = rewrite_reply(report, *_mended(report.matches))
    shown = {finding.code for finding in report.findings}
    if not (remaining := [f for f in report.remaining if f.code not in shown]):
        return reply
    lines = [reply.text, "Still there afterwards:", *_grouped(remaining)]
    if report.operation_state != "dry-run":
        untried = [finding for finding in remaining if finding.rule not in report.rules]
        lines += _next_repair(report.written.path or path, Cure.of(rules_named(untried)))
    return reply._replace(text="\n".join(lines))


def _mended(matches: list[Match]) -> Iterator[str]:
    ordered = sorted(matches, key=lambda match: match.rule)
    for rule, group in groupby(ordered, key=lambda match: match.rule):
        lines = [match.line for match in group]
        yield f"mends   {counted(len(lines), 'place')}{_line_list(lines)} with --rule {rule}"


def _grouped(findings: list[Finding]) -> Iterator[str]:
    groups: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.code, finding.rule), []).append(finding)
    for first, *others in groups.values():
        place = _line_list([finding.line for finding in (first, *others)])
        said, remedy = (
            f"{first.severity}{place}: {first.message}",
            runnable(first.remedy),
        )
        # A command must stay on one line, to be pasted.
        yield (
            f"{wrapped(said)}\n  {remedy}"
            if remedy != first.remedy
            else wrapped(f"{said} {remedy}")
        )


def _line_list(numbers: Sequence[int | None]) -> str:
    known = [str(number) for number in dict.fromkeys(numbers) if number]
    if not known:
        return ""
    more = f" and {len(known) - _LINES_SHOWN:,} more" if len(known) > _LINES_SHOWN else ""
    return f" (line{'s' if len(known) > 1 else ''} {', '.join(known[:_LINES_SHOWN])}{more})"


def _next_repair(session: Path, cure: Cure | None) -> list[str]:
    if cure is None:
        return []
    words: list[str] = []
    if not all(rule.is_safe for rule in cure.rules):
        words = [word for rule in cure.rules for word in ("--rule", rule)]
    if Rule.READ_PAGES in cure.rules:
        words.append("--only-invalid")
    if Rule.REWRITE_POINTER in cure.rules:
        words += ["--resume-leaf", "UUID"]
    return [
        wrapped(f"This repair gives up {'; '.join(cure.gives_up) or 'nothing'}."),
        f"Next: {command_line('repair', session_argument(session), *words, '--dry-run')}",
    ]
