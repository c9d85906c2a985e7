"""Everything that the topology analyzer can report."""

from ...findings import FindingKind

_CHOOSE_LEAF = (
    "It needs --resume-leaf UUID. That flag also works here without a repair, and gives up the "
    "promise that the branch is the one that the client would load."
)
_PHYSICAL = (
    "--preserve-physical-tail keeps the end of the file as it lies, and gives up the promise "
    "that rewound text stays out."
)


def _error(code: str, description: str, remedy: str = "", rule: str | None = None) -> FindingKind:
    return FindingKind(code, "error", description, remedy, rule)


def _warning(code: str, description: str, rule: str | None = None) -> FindingKind:
    return FindingKind(code, "warning", description, rule=rule)


def _note(code: str, description: str, rule: str | None = None) -> FindingKind:
    return FindingKind(code, "note", description, rule=rule)


POINTER_MALFORMED = _error(
    "pointer-malformed", "The last pointer has no usable leaf.", _CHOOSE_LEAF, "rewrite-pointer"
)
POINTER_DANGLING = _error(
    "pointer-dangling",
    "The last pointer names a missing record.",
    f"{_CHOOSE_LEAF} If the session is running, the record may yet be written: try again.",
    "rewrite-pointer",
)
POINTER_DIVERGED = _error(
    "pointer-diverged",
    "The client would load a branch that lacks the newest message.",
    _CHOOSE_LEAF,
    "rewrite-pointer",
)
POINTER_SESSION = _error(
    "pointer-session-mismatch",
    "The last pointer or the leaf does not carry the newest session id.",
    _CHOOSE_LEAF,
    "rewrite-pointer",
)
POINTER_NOT_STRICT = _error(
    "pointer-not-strict",
    "A strict pointer was asked for, and the last pointer is not the leaf.",
    "Leave out the strict pointer flags to load what the client loads, later records included.",
)
LEAF_UNKNOWN = _error(
    "leaf-unknown",
    "--resume-leaf names no record of the main conversation.",
    "`inspect` lists the candidate leaves.",
)
NO_CONVERSATION = _error(
    "no-conversation",
    "The main conversation has no message; a subagent's transcript is like this.",
    "Name the parent session; `list` shows them.",
)
LOOP = _error("parent-loop", "The parent links form a loop.", _PHYSICAL)
PARENT_MALFORMED = _error(
    "parent-malformed", "`parentUuid` is neither a uuid nor null.", _PHYSICAL, "relink-parent"
)
PARENT_MISSING = _error(
    "parent-missing", "A live record's parent is not in the file.", _PHYSICAL, "relink-parent"
)
CHAIN_UNREADABLE = _error(
    "chain-unreadable", "An unreadable line cuts the live chain.", rule="salvage-lines"
)
RECORD_BURIED = _error(
    "record-buried",
    "An unreadable line holds a whole message that continues the conversation.",
    rule="salvage-lines",
)
# One gap may be reported as any of these, according to the lines around it.
BROKEN_CHAIN = frozenset(k.code for k in (PARENT_MALFORMED, PARENT_MISSING, CHAIN_UNREADABLE))
UUID_CONFLICT = _error("uuid-conflict", "One live uuid has records that disagree.", _PHYSICAL)
SESSION_RETURNS = _error("session-id-returns", "An earlier session id comes back.", _PHYSICAL)
EXCHANGE_SPANS_SESSIONS = _error(
    "exchange-spans-sessions", "A tool exchange spans a change of session id.", _PHYSICAL
)
TOOL_ID_EMPTY = _error("tool-id-empty", "A tool call or result has no id.", rule="tool-pairing")
TOOL_ID_DUPLICATE = _error(
    "tool-id-duplicate", "A tool id is called or answered twice.", rule="duplicates"
)
RESULT_ORPHANED = _error(
    "tool-result-orphaned",
    "A tool result does not follow the reply that made its call.",
    rule="tool-pairing",
)
CALL_UNANSWERED = _error(
    "tool-call-unanswered", "A tool call in mid-conversation has no result.", rule="tool-pairing"
)

PROGRESS_FORK = _warning(
    "progress-fork",
    "A record hangs off a late progress record, so the client skips what came between.",
    "relink-parent",
)
TWO_WRITERS = _warning(
    "two-writers", "Two clients wrote to the session at once, and a resume loads only one's turns."
)
BOUNDARY_BYPASSED = _warning(
    "boundary-bypassed",
    "The newest compaction is not in effect: the client sends the history from before it.",
    "apply-compaction",
)
PRESERVED_STALE = _warning(
    "preserved-list-stale",
    "A fork gave the records new uuids, and the last compaction still lists the old ones.",
    "apply-compaction",
)
SUMMARY_UNWRITTEN = _warning(
    "summary-unwritten",
    "A compaction's summary was never written, so nothing stands for the history.",
    "undo-compaction",
)

NO_POINTER = _note("no-pointer", "No pointer names a leaf, so the newest record is the leaf.")
POINTER_STALE = _note("pointer-stale", "Later turns stand under the pointer, and are live.")
POINTER_ZERO = _note("pointer-zero", "The pointer marks a rewind; the newest record is the leaf.")
POINTER_PINNED = _note("pointer-pinned", "An explicit pointer pins the leaf.")
BOUNDARY_AFTER_POINTER = _note("boundary-after-pointer", "A compaction is newer than the pointer.")
PARALLEL = _note("parallel-siblings", "Parallel calls off the chain are live.")
PARTLY_ANSWERED = _note("partly-answered", "A reply's parallel calls are only partly answered.")
CALL_OPEN = _note("call-open-at-end", "The conversation ends on a call with no result yet.")
PRESERVED = _note("preserved-records", "The last compaction preserved records.")
PRESERVED_INCOMPLETE = _note(
    "preserved-list-incomplete", "The preserved list names an absent record, so none is relinked."
)
PRESERVED_REWOUND = _note("preserved-list-rewound", "A rewind left preserved records behind.")
OUT_OF_ORDER = _note("parent-order", "A message is written before its ancestor; the links decide.")
GAP_BRIDGED = _note(
    "parent-bridged", "A parent is missing, and the client goes on from the record just before."
)
PROMPT_WITHDRAWN = _note("prompt-withdrawn", "The last prompt was taken back before any reply.")
ATTACHMENT_ORDER = _note("attachment-order", "Attachments are written out of parent order.")
LOGICAL_PARENT_DANGLING = _note(
    "logical-parent-dangling", "The boundary's link to earlier history names no record."
)
STARTS_MIDWAY = _note("starts-midway", "The file's first record has its parent in another file.")
SESSION_IDS = _note("session-id-changes", "The session id changes; earlier ids are summarized.")
UUID_REPEATED = _note("uuid-repeated", "A live record is repeated, and its copies agree.")
TORN_LAST_LINE = _note(
    "torn-last-line", "The last line is incomplete, and is not loaded.", "salvage-lines"
)
UNREADABLE_LINES = _note(
    "unreadable-lines", "Lines off the live chain are unreadable.", "salvage-lines"
)
BLANK_TEXT = _note("blank-text-blocks", "Live messages have blank text blocks.", "blank-text")
