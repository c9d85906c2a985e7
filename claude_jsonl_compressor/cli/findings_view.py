"""The findings that `validate` and `repair` print."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..findings import Finding
from ..repairs import Cure, Rule
from .suggestions import runnable
from .terminal import command_line, wrapped

_LINES_SHOWN = 5


def grouped(findings: list[Finding]) -> Iterator[str]:
    groups: dict[tuple[str, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.code, finding.rule), []).append(finding)
    for first, *others in groups.values():
        place = line_list([finding.line for finding in (first, *others)])
        said, remedy = (
            f"{first.severity} {first.code}{place}: {first.message}",
            runnable(first.remedy),
        )
        # A command must stay on one line, to be pasted.
        yield (
            f"{wrapped(said)}\n  {remedy}"
            if remedy != first.remedy
            else wrapped(f"{said} {remedy}")
        )


def line_list(numbers: Sequence[int | None]) -> str:
    known = [str(number) for number in dict.fromkeys(numbers) if number]
    if not known:
        return ""
    more = f" and {len(known) - _LINES_SHOWN:,} more" * (len(known) > _LINES_SHOWN)
    return f" (line{'s' * (len(known) > 1)} {', '.join(known[:_LINES_SHOWN])}{more})"


def next_repair(session: Path, cure: Cure | None) -> list[str]:
    if cure is None:
        return []
    flags: list[str] = []
    if not all(rule.is_safe for rule in cure.rules):
        flags = [word for rule in cure.rules for word in ("--rule", rule)]
    flags += ["--only-invalid"] * (Rule.READ_PAGES in cure.rules)
    flags += ["--resume-leaf", "UUID"] * (Rule.REWRITE_POINTER in cure.rules)
    return [
        wrapped(f"This repair gives up {'; '.join(cure.gives_up) or 'nothing'}."),
        f"Next: {command_line('repair', session, *flags, '--dry-run')}",
    ]
