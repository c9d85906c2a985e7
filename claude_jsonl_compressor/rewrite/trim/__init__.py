"""Shrinking with no model: every turn stays, and stubs stand in for bulky tool content."""
