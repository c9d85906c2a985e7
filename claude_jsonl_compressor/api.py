"""The public Python API. The package root hands out these names."""

from .analytics.events import Event
from .claude.store import Environment, SessionEntry
from .claude.topology import Mode
from .errors import CompressorError
from .findings import Finding
from .model_summary.summarizers import (
    AnthropicSummarizer,
    ClaudeSummarizer,
    CommandSummarizer,
    Summarizer,
)
from .operations.backups import BackupList, backups
from .operations.check_summary import SummaryCheck, check_summary
from .operations.clean import CleanReport, clean
from .operations.compactions import Compactions, compactions
from .operations.compress import (
    CompressReport,
    DeterministicSummary,
    ModelSummary,
    Summarize,
    compress,
)
from .operations.destinations import Destination, DryRun, Fork, Output, Replace
from .operations.find import FoundSession, find
from .operations.inspect import Inspection, inspect
from .operations.list import SessionList, list_sessions
from .operations.pack import PackReport, pack
from .operations.recall import RecallResult, recall
from .operations.recap import Recap, recap
from .operations.repair import RepairReport, repair
from .operations.reports import Measure, Written
from .operations.restore import RestoreReport, restore
from .operations.search import SearchResult, SessionHits, search
from .operations.stats import Stats, stats
from .operations.trim import TrimReport, trim
from .operations.validate import Validation, validate
from .options import CheckpointPolicy, Cut, Evidence, Options, Selection, SideRecords, Topic
from .repairs import Repairs, Rule, Scope
from .retrieval.hits import Excerpt, Hit
from .rewrite.trim.planning import TrimOptions

__all__ = [
    "AnthropicSummarizer",
    "BackupList",
    "CheckpointPolicy",
    "ClaudeSummarizer",
    "CleanReport",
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
    "Excerpt",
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
    "Recap",
    "RepairReport",
    "Repairs",
    "Replace",
    "RestoreReport",
    "Rule",
    "Scope",
    "SearchResult",
    "Selection",
    "SessionEntry",
    "SessionHits",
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
    "clean",
    "compactions",
    "compress",
    "find",
    "inspect",
    "list_sessions",
    "pack",
    "recall",
    "recap",
    "repair",
    "restore",
    "search",
    "stats",
    "trim",
    "validate",
]
