"""Arguments, environment, printing and exit codes."""

from .entry import main, repair_read_pages

__all__ = ["main", "repair_read_pages"]
