"""Shrink, repair and analyze Claude Code sessions without losing work."""
