"""The public Python API. The package root hands out these names."""

from .analytics.events import Event
from .errors import CompressorError
from .findings import Finding
from .operations.compactions import Compactions, compactions
from .operations.compressing import (
    CompressReport,
    DeterministicSummary,
    ModelSummary,
    Summarize,
    compress,
)
from .operations.destinations import Destination, DryRun, Fork, Output, Replace
from .operations.inspecting import Inspection, inspect
from .operations.recalling import RecallResult, recall
from .operations.repairing import RepairReport, repair
from .operations.reports import Measure, Written
from .operations.restoring import RestoreReport, restore
from .operations.sessions import BackupList, FoundSession, SessionList, backups, find, list_sessions
from .operations.stats import Stats, stats
from .operations.trimming import TrimReport, trim
from .operations.two_passes import PackReport, SummaryCheck, check_summary, pack
from .operations.validating import Validation, validate
from .options import CheckpointPolicy, Cut, Evidence, Options, Selection, SideRecords, Topic
from .retrieval.search import Hit
from .rewrite.repair import Repairs, Rule, Scope
from .rewrite.trim import TrimOptions
from .store import Environment, SessionEntry
from .summary.summarizers import (
    AnthropicSummarizer,
    ClaudeSummarizer,
    CommandSummarizer,
    Summarizer,
)
from .topology import Mode

__all__ = [
    "AnthropicSummarizer",
    "BackupList",
    "CheckpointPolicy",
    "ClaudeSummarizer",
    "CommandSummarizer",
    "Compactions",
    "CompressReport",
    "CompressorError",
    "Cut",
    "Destination",
    "DeterministicSummary",
    "DryRun",
    "Environment",
    "Event",
    "Evidence",
    "Finding",
    "Fork",
    "FoundSession",
    "Hit",
    "Inspection",
    "Measure",
    "Mode",
    "ModelSummary",
    "Options",
    "Output",
    "PackReport",
    "RecallResult",
    "RepairReport",
    "Repairs",
    "Replace",
    "RestoreReport",
    "Rule",
    "Scope",
    "Selection",
    "SessionEntry",
    "SessionList",
    "SideRecords",
    "Stats",
    "Summarize",
    "Summarizer",
    "SummaryCheck",
    "Topic",
    "TrimOptions",
    "TrimReport",
    "Validation",
    "Written",
    "backups",
    "check_summary",
    "compactions",
    "compress",
    "find",
    "inspect",
    "list_sessions",
    "pack",
    "recall",
    "repair",
    "restore",
    "stats",
    "trim",
    "validate",
]
