"""What `validate` reports beyond the topology."""

from ..findings import FindingKind

THINKING_UNSIGNED = FindingKind(
    "thinking-unsigned",
    "error",
    "A thinking block's signature is missing or cut, which the API rejects.",
    rule="thinking",
)
THINKING_STALE = FindingKind(
    "thinking-stale",
    "warning",
    "Thinking follows history that has changed since, which older clients may fail on.",
    rule="thinking",
)
BLANK_TEXT_SENT = FindingKind(
    "blank-text-sent",
    "warning",
    "The client sends this blank text, which the API may reject.",
    rule="blank-text",
)
LONE_SURROGATE = FindingKind(
    "lone-surrogate",
    "warning",
    "A string has half of a surrogate pair, which older clients fail on.",
    rule="lone-surrogates",
)
BAD_UTF8 = FindingKind(
    "invalid-utf8", "warning", "The line has bytes that are not UTF-8; they are read as U+FFFD."
)
MESSAGE_MALFORMED = FindingKind(
    "message-malformed", "warning", "A message's content is neither text nor a list of blocks."
)
RECORD_REPEATED = FindingKind(
    "record-repeated", "warning", "The line is an exact copy of an earlier one.", rule="duplicates"
)
RECORD_SALVAGEABLE = FindingKind(
    "record-salvageable",
    "warning",
    "An unreadable line holds a whole record.",
    rule="salvage-lines",
)
TOOL_ID_INVALID = FindingKind(
    "tool-id-invalid",
    "warning",
    "A tool id has characters that Anthropic's API rejects; other providers write such ids.",
    rule="rename-tool-ids",
)
IMAGE_TOO_LARGE = FindingKind(
    "image-too-large",
    "error",
    "An image is over the API's limit of 5 MB or 8,000 pixels a side.",
    rule="stub-oversized",
)
TOO_MANY_IMAGES = FindingKind(
    "too-many-images",
    "warning",
    "The images together are over the API's limits for one request.",
    rule="stub-oversized",
)
LINE_HUGE = FindingKind(
    "line-huge", "warning", "The line has more than 5 MB.", rule="stub-oversized"
)
READ_PAGES_EMPTY = FindingKind(
    "read-pages-invalid",
    "warning",
    "A Read call has a `pages` value that is no page range.",
    "--only-invalid spares real ranges.",
    "remove-unsupported-read-pages",
)
READ_PAGES_RANGE = FindingKind(
    "read-pages-range",
    "note",
    "A Read call has a page range, which some providers do not accept.",
    rule="remove-unsupported-read-pages",
)
SUMMARY_MISSING = FindingKind(
    "summary-missing",
    "warning",
    "The conversation starts at a compaction, but its summary is not loaded.",
    "`backups` lists any earlier state of the session.",
)
BOUNDARY_INSIDE = FindingKind(
    "boundary-inside",
    "warning",
    "A compaction boundary stands inside the conversation, and hides what is before it.",
)
