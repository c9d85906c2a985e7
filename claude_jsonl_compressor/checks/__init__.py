"""Judging a session, and each of our outputs."""

from .output import check_output, require_kept
from .promise import Promise, Rewrite
from .session import findings_of
from .shrinking import CompressPromise, TrimPromise
from .stuck import stuck_reason

__all__ = [
    "CompressPromise",
    "Promise",
    "Rewrite",
    "TrimPromise",
    "check_output",
    "findings_of",
    "require_kept",
    "stuck_reason",
]
