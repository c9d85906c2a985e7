"""The ways to have a model write the summary. Nothing else in the package uses a network."""

from .anthropic_api import AnthropicSummarizer
from .base import Summarizer
from .claude_client import ClaudeSummarizer
from .command import CommandSummarizer

__all__ = ["AnthropicSummarizer", "ClaudeSummarizer", "CommandSummarizer", "Summarizer"]
