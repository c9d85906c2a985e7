"""Why a session is stuck: from the API's wording to the record, and to the rule that mends it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..claude.topology import Conversation
from ..findings import Finding, FindingKind
from ..text import one_line
from .rejection import (
    ABOUT_MEDIA,
    SUSPECT_SERVER_TOOL,
    SUSPECT_THINKING,
    Rejection,
    guess_blocks,
    guess_server_tools,
    guess_thinking,
    last_rejection,
    suspect_exchanges,
)
from .session import findings_of

STUCK = FindingKind("session-stuck", "error", "The API refused the last request.")
ERROR_PAST = FindingKind(
    "api-error-past",
    "note",
    "The session ends in an API error, and has been rewritten since.",
    "Resume it. If it fails again, `validate` reads the new error.",
)
ERROR_ELSEWHERE = FindingKind(
    "api-error-unrelated", "note", "The session ends in an error that its history did not cause."
)
OUTPUT_UNSENDABLE = FindingKind(
    "output-unsendable",
    "warning",
    "The output keeps records that the API may refuse.",
    "`validate` on it names the repair.",
)
_SHRINK = "`trim` or `compress` makes it smaller."
_WAY_OUT = (
    "In the client, /rewind to a prompt before that line; or `compress --min-recent-records 1` "
    "puts a summary in place of the history."
)
_REFUSING = (400, 413, 422, 424)  # A gateway may wrap a 400 as 424.
_NOT_OF_THE_HISTORY = (
    r"credit balance|usage limit|rate.?limit|overloaded|api.key|organization|\btools\.\d|"
    r"\bsystem\.\d|max_tokens|budget_tokens|model identifier|invalid model|anthropic-beta"
)
_SHOWN = 300


class _Row(NamedTuple):
    wording: str
    causes: str  # The codes of the findings that would explain it.
    guess: Callable[[Rejection], Iterator[Finding]] | None = None  # Where none is found.


_BAD_MEDIA = (
    "image-misplaced media-type-wrong medium-empty image-unreadable pdf-unreadable pdf-too-long"
)
# A current client gets over these by itself, after one refusal.
_HEALED = f"{_BAD_MEDIA} documents-too-large too-many-images thinking-unsigned"
_SIZES = "image-too-large image-heavy too-many-images documents-too-large"
_SERVER = "server-tool-id-invalid server-result-apart server-block-malformed"
_PAIRING = "tool-result-orphaned tool-call-unanswered tool-id-duplicate tool-id-empty"
_SHAPES = "block-malformed tool-name-invalid error-result-empty"
_TOO_BIG = (
    _Row(r"prompt is too long|input is too long|context (?:window|limit|length)", ""),
    _Row(r"request.too.large|exceeds the maximum size", f"{_SIZES} line-huge"),
)
# The first match wins.
_WORDINGS = (
    *_TOO_BIG,
    _Row(r"extra inputs are not permitted|blocks with cache_control", "block-member-stray"),
    _Row(r"input tag .* found using", "", guess_blocks),
    _Row(
        r"thinking.{0,4} blocks?|\.thinking\b|expected .?thinking",
        "thinking-unsigned",
        guess_thinking,
    ),
    _Row(
        r"server_tool_use|\w_tool_result|advisor|tool.reference|encrypted_",
        f"{_SERVER} {_PAIRING}",
        guess_server_tools,
    ),
    _Row(
        r"content cannot be empty if|must be type .?text.? if", "error-result-empty image-misplaced"
    ),
    _Row(ABOUT_MEDIA, f"{_SIZES} {_BAD_MEDIA}", guess_blocks),
    _Row(r"tool_use(?:\.id|_id): string should match", "tool-id-invalid tool-id-empty"),
    _Row(r"concurrency|tool_use.? ids?\b|unexpected .?tool_use_id|single result", _PAIRING),
    _Row(
        r"must (?:be non-empty|contain non-whitespace|have non-empty)",
        "blank-text-sent blank-text-blocks",
    ),
    _Row(r"surrogate", "lone-surrogate"),
    _Row(r"field required|input should be|string should have", f"{_SHAPES} block-tolerated"),
)
# What the API may refuse, so that an output with one of these is no plain success.
REFUSABLE = frozenset(code for row in _WORDINGS for code in row.causes.split()) - {
    "line-huge", "blank-text-blocks", "block-tolerated",
} | {"request-too-large"}  # fmt: skip

# As warnings, these are ordinary with the provider that wrote them, or a current client mends them.
_HARMLESS = (
    "tool-id-invalid",
    "thinking-unsigned",
    "block-member-stray",
    "lone-surrogate",
    "tool-call-unanswered",
    "image-misplaced",
)


def _row(rejection: Rejection) -> _Row | None:
    return next((row for row in _WORDINGS if rejection.says(row.wording)), None)


def stuck_findings(conversation: Conversation, findings: list[Finding]) -> list[Finding]:
    """Explain why the session is stuck, with any guesses last. `findings` are the others."""
    if not (rejection := last_rejection(conversation)):
        return []
    error, row, since = rejection.error, _row(rejection), rejection.operations_since
    said = f'It said: "{one_line(error.shown, _SHOWN)}"'
    is_refusal = error.status in _REFUSING or (
        not error.status and error.category == "invalid_request"
    )
    if row not in _TOO_BIG and rejection.says(_NOT_OF_THE_HISTORY):
        return [ERROR_ELSEWHERE.at(rejection.record.line, said)]
    codes = row.causes.split() if row else REFUSABLE if is_refusal else ()
    causes, guesses = [finding for finding in findings if finding.code in codes], list[Finding]()
    if not causes and (row or is_refusal) and "repair" not in since:
        for guess in [row.guess] if row else (guess_server_tools, guess_blocks, guess_thinking):
            guesses += guess(rejection) if guess else ()
    if causes or guesses:
        return [_explained(rejection, causes or guesses, said), *guesses]
    if since:
        return [ERROR_PAST.at(rejection.record.line, said)]
    if not (is_refusal or (row and not error.status)):
        return [ERROR_ELSEWHERE.at(rejection.record.line, said)]
    if row in _TOO_BIG:  # The client compacts by itself, where it can.
        return [replace(STUCK, severity="warning", remedy=_SHRINK).at(rejection.record.line, said)]
    place = rejection.named or next(r for r in rejection.unproven if r.is_message)
    why = "points near here" if rejection.named else "took everything before this line"
    return [replace(STUCK, remedy=_WAY_OUT).at(place.line, f"{said} We find no cause; it {why}.")]


def _explained(rejection: Rejection, causes: list[Finding], said: str) -> Finding:
    near = rejection.named.line if rejection.named else 0
    cause = min(causes, key=lambda f: (near and abs((f.line or 0) - near), f.severity != "error"))
    heals = rejection.error.status in (400, 413) and all(_heals(rejection, f) for f in causes)
    more = " A current client gets over this by itself." * heals
    return Finding(
        STUCK.code,
        "warning" if heals else "error",
        f"{STUCK.description} {said} {cause.message}{more}",
        cause.line,
        cause.remedy,
        cause.rule,
    )


def _heals(rejection: Rejection, cause: Finding) -> bool:
    if cause.rule in (SUSPECT_SERVER_TOOL.rule, "tool-pairing"):
        suspects = suspect_exchanges(rejection.conversation, rejection)
        held = [e for e in suspects if any(half.record.line == cause.line for half in e.halves)]
        return bool(held) and all(exchange.is_advice for exchange in held)
    return cause.code in _HEALED.split() or cause.rule == SUSPECT_THINKING.rule


def stuck_reason(conversation: Conversation) -> Finding | None:
    """The error that the session ends in, with its cause and remedy, unless it has passed."""
    if last_rejection(conversation) is None:
        return None
    reason = stuck_findings(conversation, findings_of(conversation))[0]
    return reason if reason.code == STUCK.code else None


def is_too_long(conversation: Conversation) -> bool:
    """Return whether the API refused the last request for its size, with no one record to blame."""
    if (rejection := last_rejection(conversation)) is None:
        return False
    codes = {finding.code for finding in findings_of(conversation)}
    if row := _row(rejection):
        return row in _TOO_BIG and codes.isdisjoint(row.causes.split())
    return codes & REFUSABLE == {"request-too-large"}


def unsendable(output: Conversation, findings: list[Finding]) -> list[Finding]:
    """Warn where a trim or a compression has kept what the API refuses."""
    stuck = [found for found in stuck_findings(output, findings) if found.code == STUCK.code]
    refusable = (finding for finding in findings if finding.code in REFUSABLE)
    refused = stuck + [f for f in refusable if f.severity == "error" or f.code not in _HARMLESS]
    causes = {finding.code: finding.message for finding in refused}
    return [OUTPUT_UNSENDABLE.at(None, " ".join(causes.values()))] if refused else []
