"""Repair: named rules, applied to a draft until none finds anything, and then one plan.

To add a rule:

1. Name it in `Rule`, in options.py, and say there whether it is safe and what it gives up.
2. Write a function in rules/ that takes a `Job` and yields a `Change` for each damaged line.
   `repeat_title` in rules/lines.py is a short example. It must find nothing in its own output.
3. Give the function its place in `STAGES`, in stages.py. If it relinks or moves records, give it
   the `Effect` that says so, or the checker will refuse its output.
4. Have `validate` report the damage, with a `FindingKind` that names the rule: from checks/ if the
   damage should stop other commands, or else from one of the `DETECTORS` in stages.py.
5. Describe the rule in docs/repair.md, and run scripts/write_codes.py and write_schemas.py.
"""

from .cure import Cure, find_cure, rules_named
from .options import SAFE_RULES, Repairs, Rule, Scope
from .planning import Match, Repair, plan_repair, second_scan
from .rules.lines import TITLE_BURIED
from .stages import all_findings, promise_of

__all__ = [
    "SAFE_RULES",
    "TITLE_BURIED",
    "Cure",
    "Match",
    "Repair",
    "Repairs",
    "Rule",
    "Scope",
    "all_findings",
    "find_cure",
    "plan_repair",
    "promise_of",
    "rules_named",
    "second_scan",
]
