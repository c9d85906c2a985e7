"""What was live before: through every round of ours, and every compaction by the client."""

from .history import History, open_file, open_history, start_up_context
from .messages import Message, Notice, Reply, Summary, Thinking, ToolCall, UserMessage
from .sources import Places

__all__ = [
    "History",
    "Message",
    "Notice",
    "Places",
    "Reply",
    "Summary",
    "Thinking",
    "ToolCall",
    "UserMessage",
    "open_file",
    "open_history",
    "start_up_context",
]
