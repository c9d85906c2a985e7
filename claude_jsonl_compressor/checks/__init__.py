"""Judging a session, and each of our outputs."""

from .session import findings_of
from .stuck import stuck_reason

__all__ = ["findings_of", "stuck_reason"]
