"""Shrinking with no model: every turn stays, and stubs stand in for bulky tool content."""

from .choosing import tokens_after_trim
from .planning import Characters, TrimOptions, plan_trim
from .tool_content import PlainResults

__all__ = ["Characters", "PlainResults", "TrimOptions", "plan_trim", "tokens_after_trim"]
