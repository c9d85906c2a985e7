"""Skips for what Windows, or Wine, does not have."""

import sys

import pytest

WINDOWS = sys.platform == "win32"


def not_on_windows(reason):
    return pytest.mark.skipif(WINDOWS, reason=reason)


needs_client = not_on_windows("the pinned client is run on Linux only")
needs_fork = not_on_windows("forks a process")
needs_modes = not_on_windows("needs file modes and owners")
needs_symlinks = not_on_windows("needs symlinks")
only_on_windows = pytest.mark.skipif(not WINDOWS, reason="tests/run-windows runs this")
