"""Which records count as recent, and so keep their content."""

from ...claude.transcript import Record

DEFAULT_KEEP_RECENT = 20
# Fixed, not a share of the session: else each trim would narrow the window for the next.
DEFAULT_RECENT_TOKENS = 4000


def first_recent(live: list[Record], keep_recent: int | None) -> int:
    """The index of the oldest recent record. Only messages count, and the default yields."""
    left = DEFAULT_KEEP_RECENT if keep_recent is None else keep_recent
    tokens = 0
    for index in range(len(live) - 1, -1, -1):
        record = live[index]
        weight = record.tokens - record.thinking_tokens
        tokens += weight
        if not left or (keep_recent is None and tokens > DEFAULT_RECENT_TOKENS):
            return index + 1
        left -= record.is_message and weight > 0
    return 0
