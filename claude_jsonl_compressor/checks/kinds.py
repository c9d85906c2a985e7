"""What `validate` reports beyond the topology."""

from dataclasses import replace

from ..findings import FindingKind

THINKING_UNSIGNED = FindingKind(
    "thinking-unsigned",
    "error",
    "A thinking block's signature is missing or cut, which the API rejects.",
    rule="thinking",
)
THINKING_FOREIGN = replace(
    THINKING_UNSIGNED,
    severity="warning",
    description="Another provider's thinking has no signature, which only Anthropic's API needs.",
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
    "An image is over the API's limit of bytes for the model, or of 8,000 pixels a side.",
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

BLOCK_MALFORMED = FindingKind(
    "block-malformed", "error", "A block is not in a shape that the API takes.", rule="block-shapes"
)
BLOCK_TOLERATED = FindingKind(
    "block-tolerated",
    "warning",
    "A block is malformed; a current client drops or rewrites it.",
    rule="block-shapes",
)
TOOL_NAME_INVALID = FindingKind(
    "tool-name-invalid",
    "error",
    "A tool call has no name.",
    rule="block-shapes",
)
ERROR_RESULT_EMPTY = FindingKind(
    "error-result-empty",
    "error",
    "A tool result is an error with no content, which the API rejects.",
    rule="block-shapes",
)
MEMBER_STRAY = FindingKind(
    "block-member-stray",
    "warning",
    "A block has a member that the API may reject; other providers write such members.",
    rule="drop-stray-members",
)
SERVER_ID_INVALID = FindingKind(
    "server-tool-id-invalid",
    "error",
    "A server tool's id is not of the form that Anthropic's API demands.",
    rule="rename-tool-ids",
)
SERVER_RESULT_APART = FindingKind(
    "server-result-apart",
    "error",
    "A message stands between a server tool's call and its result.",
    rule="tool-pairing",
)
SERVER_BLOCK_MALFORMED = FindingKind(
    "server-block-malformed",
    "error",
    "A server tool's call or result lacks a member.",
    rule="tool-pairing",
)
MEDIA_TYPE_WRONG = FindingKind(
    "media-type-wrong",
    "warning",
    "An image or a document is labelled or encoded wrongly.",
    rule="block-shapes",
)
MEDIUM_EMPTY = FindingKind(
    "medium-empty", "warning", "An image or a document has no data.", rule="block-shapes"
)
IMAGE_UNREADABLE = FindingKind(
    "image-unreadable",
    "warning",
    "An image is cut short, or is no PNG, JPEG, GIF or WebP.",
    rule="stub-rejected",
)
IMAGE_MISPLACED = FindingKind(
    "image-misplaced",
    "warning",
    "An image stands in an error result or a reply, where the API takes none.",
    rule="stub-rejected",
)
PDF_UNREADABLE = FindingKind(
    "pdf-unreadable", "warning", "The API cannot read a PDF.", rule="stub-rejected"
)
PDF_TOO_LONG = FindingKind(
    "pdf-too-long",
    "warning",
    "A PDF has over 100 pages, or more than fit in one request with the newer ones.",
    rule="stub-rejected",
)
IMAGE_HEAVY = FindingKind(
    "image-heavy",
    "warning",
    "An image is over 5 MB, which the client refuses to send through a gateway.",
    rule="stub-oversized",
)
DOCUMENTS_TOO_LARGE = FindingKind(
    "documents-too-large",
    "warning",
    "The documents together are over the API's limit of 32 MB for one request.",
    rule="stub-oversized",
)
REQUEST_TOO_LARGE = FindingKind(
    "request-too-large",
    "warning",
    "The conversation's text is over the API's limit of 32 MB for one request.",
    "`trim` or `compress` makes it smaller.",
)
