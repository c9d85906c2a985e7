"""Judging a session, and each of our outputs."""

from .output import check_output
from .session import findings_of

__all__ = ["check_output", "findings_of"]
