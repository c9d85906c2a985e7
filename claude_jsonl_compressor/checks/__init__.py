"""Judging a session, and each of our outputs."""

from .session import findings_of
from .stuck import is_too_long, stuck_reason

__all__ = ["findings_of", "is_too_long", "stuck_reason"]
