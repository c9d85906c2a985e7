"""Shrinking with no model: every turn stays, and stubs stand in for bulky tool content."""

from .estimate import estimate_trim

__all__ = ["estimate_trim"]
