"""`repair`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Annotated

import typer

from ...operations.repair import repair
from ...repairs import SAFE_RULES, Cure, Match, Repairs, Rule, Scope, rules_named
from ..findings_view import grouped, line_list, next_repair
from ..flags import DestinationFlags, TargetFlags, flag
from ..help import DESTINATION_PANEL
from ..rewrite_view import rewrite_reply
from ..wiring import Group, Reply

_RULES = "The rules"
_UNSAFE = ", ".join(rule for rule in Rule if rule not in SAFE_RULES)
_RULE_HELP = f"Repeatable. By default the safe ones: {', '.join(SAFE_RULES)}. Others: {_UNSAFE}."


def _repairs(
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


def command(
    target: TargetFlags,
    repairs: Annotated[Repairs, Group(_repairs)],
    destination: DestinationFlags,
    _: Annotated[None, Group(_scan_only)],
) -> Reply:
    """Mend damage by named rules, and leave every other byte as it is."""
    report = repair(target.path, destination, repairs, env=target.env)
    reply = rewrite_reply(report, *_mended(report.matches))
    shown = {finding.code for finding in report.findings}
    if not (remaining := [f for f in report.remaining if f.code not in shown]):
        return reply
    lines = [reply.text, "Still there afterwards:", *grouped(remaining)]
    if report.operation_state != "dry-run":
        untried = [finding for finding in remaining if finding.rule not in report.rules]
        lines += next_repair(report.written.path or target.path, Cure.of(rules_named(untried)))
    return replace(reply, text="\n".join(lines))


def _mended(matches: list[Match]) -> Iterator[str]:
    ordered = sorted(matches, key=lambda match: match.code)
    for code, group in groupby(ordered, key=lambda match: match.code):
        lines = [match.line for match in group]
        yield f"mends   {len(lines):,} {code}{line_list(lines)}"
