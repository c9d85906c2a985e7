"""The public Python API. The package root hands out these names."""

from .analytics.events import Event
from .claude.store.environment import Environment
from .claude.store.listing import SessionEntry
from .claude.topology import Mode
from .errors import CompressorError
from .findings import Finding
from .model_summary.summarizers import (
    AnthropicSummarizer,
    ClaudeSummarizer,
    CommandSummarizer,
)
from .operations.backups import backups, clean, restore
from .operations.compactions import compactions
from .operations.compress import (
    DeterministicSummary,
    ModelSummary,
    Summarize,
    compress,
)
from .operations.destinations import DryRun, Fork, Output, Replace
from .operations.inspect import inspect
from .operations.listing import find, list_sessions
from .operations.pack import check_summary, pack
from .operations.recall import recall
from .operations.recap import recap
from .operations.repair import repair
from .operations.reports import Measure, Written
from .operations.search import SessionHits, search
from .operations.stats import stats
from .operations.trim import trim
from .operations.uncompact import uncompact
from .operations.validate import validate
from .options import CheckpointPolicy, Cut, Evidence, Options, Selection, SideRecords, Topic
from .repairs import Repairs, Rule, Scope
from .retrieval.excerpts import Excerpt, Hit
from .rewrite.trim import TrimOptions

__all__ = [
    "AnthropicSummarizer",
    "CheckpointPolicy",
    "ClaudeSummarizer",
    "CommandSummarizer",
    "CompressorError",
    "Cut",
    "DeterministicSummary",
    "DryRun",
    "Environment",
    "Event",
    "Evidence",
    "Excerpt",
    "Finding",
    "Fork",
    "Hit",
    "Measure",
    "Mode",
    "ModelSummary",
    "Options",
    "Output",
    "Repairs",
    "Replace",
    "Rule",
    "Scope",
    "Selection",
    "SessionEntry",
    "SessionHits",
    "SideRecords",
    "Summarize",
    "Topic",
    "TrimOptions",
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
    "uncompact",
    "validate",
]
