"""Shrink, repair and analyze Claude Code sessions without losing work.

The names in `__all__` are the public API. Every submodule is private.
"""

from .errors import CompressorError
from .operations.compressing import (
    CompressReport,
    DeterministicSummary,
    ModelSummary,
    Summarize,
    compress,
)
from .operations.destinations import DryRun, Fork, Output, Replace
from .operations.inspecting import Inspection, inspect
from .operations.restoring import RestoreReport, restore
from .operations.sessions import BackupList, FoundSession, SessionList, backups, find, list_sessions
from .operations.two_passes import PackReport, SummaryCheck, check_summary, pack
from .options import CheckpointPolicy, Cut, Evidence, Options, Selection, SideRecords, Topic
from .store import Environment
from .summary.summarizers import AnthropicSummarizer, ClaudeSummarizer, CommandSummarizer
from .version import __version__

__all__ = [
    "AnthropicSummarizer",
    "BackupList",
    "CheckpointPolicy",
    "ClaudeSummarizer",
    "CommandSummarizer",
    "CompressReport",
    "CompressorError",
    "Cut",
    "DeterministicSummary",
    "DryRun",
    "Environment",
    "Evidence",
    "Fork",
    "FoundSession",
    "Inspection",
    "ModelSummary",
    "Options",
    "Output",
    "PackReport",
    "Replace",
    "RestoreReport",
    "Selection",
    "SessionList",
    "SideRecords",
    "Summarize",
    "SummaryCheck",
    "Topic",
    "__version__",
    "backups",
    "check_summary",
    "compress",
    "find",
    "inspect",
    "list_sessions",
    "pack",
    "restore",
]
