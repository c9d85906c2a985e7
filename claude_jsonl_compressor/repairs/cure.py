"""The one repair that mends all that `validate` found. Rehearsed, so that no rule declines."""

from dataclasses import dataclass, replace

from ..claude.topology import Conversation
from ..errors import CompressorError
from ..findings import Finding, advice_to_repair
from .options import SAFE_RULES, Repairs, Rule
from .planning import Repair, plan_repair
from .stages import all_findings


@dataclass(frozen=True, slots=True)
class Cure:
    rules: list[Rule]
    """The rules to give with --rule. Where all are safe, `repair` needs none named."""
    gives_up: list[str]

    @classmethod
    def of(cls, rules: set[Rule]) -> "Cure | None":
        ordered = [rule for rule in Rule if rule in rules]
        losses = dict.fromkeys(rule.gives_up for rule in ordered if rule.gives_up)
        return cls(ordered, list(losses)) if rules else None


def rules_named(findings: list[Finding]) -> set[Rule]:
    return {
        Rule(finding.rule) for finding in findings if finding.rule and finding.severity != "note"
    }


def find_cure(source: Conversation, findings: list[Finding]) -> tuple[Cure | None, list[Finding]]:
    """Find the one repair that mends all the findings, and rehearse it so that no rule declines.

    The findings are returned too. One that no rule would mend no longer names a rule.
    """
    named = rules_named(findings)
    if not named or source.leaf is None or _needs_a_leaf(source):
        return Cure.of(named), findings
    rules = {*named, *SAFE_RULES}
    try:
        while True:  # A record that comes back may bring damage of its own.
            options = Repairs(
                rules=tuple(rules - {Rule.REWRITE_POINTER}), only_invalid=Rule.READ_PAGES in rules
            )
            repair = plan_repair(source, options)
            left = all_findings(repair.outcome, api_error=False)
            if rules >= (more := rules_named(left)):
                break
            rules |= more
    except CompressorError as refusal:
        if len(named) > 1 or refusal.code == "usage":
            return Cure.of(named), findings
        return None, [_without_rule(f, refusal.cause) if f.rule in named else f for f in findings]
    declined = {
        (f.rule, repair.source_line(f.line)) for f in left if f.rule != Rule.REWRITE_POINTER
    }
    findings = [
        _without_rule(f, _reason(repair, f))
        if f.rule in named and (f.rule, f.line) in declined
        else f
        for f in findings
    ]
    if not rules_named(findings):
        return None, findings
    return Cure.of(
        {match.rule for match in repair.matches} | rules & {Rule.REWRITE_POINTER}
    ), findings


def _needs_a_leaf(source: Conversation) -> bool:
    """Whether the user must choose a leaf, which decides what else there is to mend."""
    return any(finding.rule == Rule.REWRITE_POINTER for finding in source.errors)


def _reason(repair: Repair, finding: Finding) -> str:
    notes = sorted(repair.plan.notes, key=lambda note: abs((note.line or 0) - (finding.line or 0)))
    return f"{notes[0].message} {notes[0].remedy}".strip() if notes else ""


def _without_rule(finding: Finding, reason: str) -> Finding:
    rest = finding.remedy.removeprefix(advice_to_repair(finding.rule)).strip()
    return replace(finding, rule=None, remedy=f"No rule mends it. {reason or rest}".strip())
