"""Repair: named rules, applied to a draft until none finds anything, and then one plan."""

from .job import Scope
from .planning import Match, Repair, plan_repair, second_scan
from .rules import Repairs, Rule

__all__ = ["Match", "Repair", "Repairs", "Rule", "Scope", "plan_repair", "second_scan"]
