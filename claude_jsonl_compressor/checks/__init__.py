"""Judging a session, and each of our outputs."""

from .output import check_output, require_kept
from .promise import Promise, Rewrite
from .session import findings_of
from .stuck import stuck_reason

__all__ = [
    "Promise",
    "Rewrite",
    "check_output",
    "findings_of",
    "require_kept",
    "stuck_reason",
]
