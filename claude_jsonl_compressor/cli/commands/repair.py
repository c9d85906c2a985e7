"""`validate` and `repair`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from ...findings import Finding
from ...operations import repairing, validating
from ...rewrite.repair import Match, Repairs, Rule, Scope
from ...rewrite.repair.job import SAFE_RULES
from ...text import counted, one_line
from ..flags import DESTINATION_PANEL, DestinationFlags, SelectionFlags, TargetFlags, flag
from ..rewrite_view import rewrite_reply
from ..terminal import command_line, wrapped
from ..wiring import Commands, Group, Reply

_RULES = "The rules"
_LINES_SHOWN = 5
_UNSAFE = ", ".join(rule for rule in Rule if rule not in SAFE_RULES)
_RULE_HELP = f"Repeatable. By default the safe ones: {', '.join(SAFE_RULES)}. Others: {_UNSAFE}."


def validate(target: TargetFlags, selection: SelectionFlags) -> Reply:
    """Find damage, and name the rule that mends it. Exits 1 on an error."""
    done = validating.validate(target.path, selection, env=target.env)
    lines = [
        f"{counted(done.errors, 'error')}, {counted(done.warnings, 'warning')}; the client loads "
        f"{done.size.live_records:,} of {counted(done.size.lines, 'line')}.",
        *_grouped([finding for finding in done.findings if finding.severity != "note"]),
    ]
    if notes := [finding.code for finding in done.findings if finding.severity == "note"]:
        lines.append(wrapped(f"notes: {', '.join(dict.fromkeys(notes))}"))
    lines += ["Candidate leaves:"] if done.candidate_leaves else []
    lines += [
        one_line(f"{leaf.uuid} line {leaf.line}, {leaf.timestamp}", 100)
        for leaf in done.candidate_leaves
    ]
    following = _next_repair(target.path, done.findings)
    if not following and done.ok:
        following = [f"Next: {command_line('inspect', target.path)}"]
    return Reply(done, "\n".join([*lines, *following]))


def _grouped(findings: list[Finding]) -> Iterator[str]:
    groups: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.code, finding.rule), []).append(finding)
    for first, *others in groups.values():
        place = _lines([finding.line for finding in (first, *others)])
        yield wrapped(f"{first.severity} {first.code}{place}: {first.message} {first.remedy}")


def _lines(numbers: Sequence[int | None]) -> str:
    known = [str(number) for number in dict.fromkeys(numbers) if number]
    if not known:
        return ""
    more = f" and {len(known) - _LINES_SHOWN:,} more" * (len(known) > _LINES_SHOWN)
    return f" (line{'s' * (len(known) > 1)} {', '.join(known[:_LINES_SHOWN])}{more})"


def _next_repair(session: Path, findings: list[Finding]) -> list[str]:
    rules = {Rule(f.rule) for f in findings if f.rule and f.severity != "note"}
    if not rules:
        return []
    flags: list[str] = []
    if not rules.issubset(SAFE_RULES):
        flags = [word for rule in Rule if rule in rules for word in ("--rule", rule)]
    flags += ["--only-invalid"] * (Rule.READ_PAGES in rules)
    flags += ["--resume-leaf", "UUID"] * (Rule.REWRITE_POINTER in rules)
    return [f"Next: {command_line('repair', session, *flags, '--dry-run')}"]


def _repairs(
    rules: Annotated[list[Rule] | None, flag("--rule", _RULE_HELP, _RULES, "RULE")] = None,
    scope: Annotated[
        Scope, flag("--scope", "The live conversation, or every record.", _RULES)
    ] = Scope.LIVE,
    expected: Annotated[
        int | None, flag("--expect-matches", "Write only on exactly N matches.", _RULES, "N")
    ] = None,
    only_invalid: Annotated[
        bool, flag("--only-invalid", "Spare real page ranges of Read calls.", _RULES)
    ] = False,
    resume_leaf: Annotated[
        str | None, flag("--resume-leaf", "The leaf for rewrite-pointer.", _RULES, "UUID")
    ] = None,
) -> Repairs:
    return Repairs(
        rules=tuple(rules or SAFE_RULES),
        scope=scope,
        expect_matches=expected,
        only_invalid=only_invalid,
        resume_leaf=resume_leaf,
    )


def _scan_only(
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            "--scan-only",
            help="Write nothing; show what would change.",
            rich_help_panel=DESTINATION_PANEL,
        ),
    ] = False,
) -> None:
    """Gives the destination's `--dry-run` a second name: the later declaration of a flag wins."""


def repair(
    target: TargetFlags,
    repairs: Annotated[Repairs, Group(_repairs)],
    destination: DestinationFlags,
    _: Annotated[None, Group(_scan_only)],
) -> Reply:
    """Mend damage by named rules, and leave every other byte as it is."""
    report = repairing.repair(target.path, destination, repairs, env=target.env)
    reply = rewrite_reply(report, *_mended(report.matches))
    shown = {finding.code for finding in report.findings}
    if not (remaining := [f for f in report.remaining if f.code not in shown]):
        return reply
    lines = [reply.text, "Still there afterwards:", *_grouped(remaining)]
    if report.operation_state != "dry-run":
        untried = [finding for finding in remaining if finding.rule not in report.rules]
        lines += _next_repair(report.written.path or target.path, untried)
    return replace(reply, text="\n".join(lines))


def _mended(matches: list[Match]) -> Iterator[str]:
    ordered = sorted(matches, key=lambda match: match.code)
    for code, group in groupby(ordered, key=lambda match: match.code):
        lines = [match.line for match in group]
        yield f"mends   {len(lines):,} {code}{_lines(lines)}"


COMMANDS: Commands = {"validate": validate, "repair": repair}
