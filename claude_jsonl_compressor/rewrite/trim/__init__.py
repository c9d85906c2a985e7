"""Shrinking with no model: every turn stays, and stubs stand in for bulky tool content."""

from .estimate import estimate_trim
from .planning import Characters, TrimOptions, plan_trim

__all__ = ["Characters", "TrimOptions", "estimate_trim", "plan_trim"]
