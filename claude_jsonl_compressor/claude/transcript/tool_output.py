"""What later work refers to in commands and their output.

The ledger reads these, so a trim must keep them: both take their patterns from here.
"""

import re

COMMITTING = re.compile(r"\bgit\b[^\n|;&]{0,400}\b(?:commit|cherry-pick|revert)\b")
COMMIT = re.compile(r"^\[([^\]\n]{1,120}) ([0-9a-f]{7,40})\] (.{0,200})", re.MULTILINE)
BACKGROUND_COMMAND = re.compile(r"^Command [^\n]{0,120}background[^\n]{0,120}?ID: (\w+).{0,200}")
BACKGROUND_AGENT = re.compile(r"^Async agent launched.*?agentId: (\w+)", re.DOTALL)
ENDED_TASK = re.compile(r"<(?:task|shell)[-_]id>([^<]+)</.*?<status>(?!running)", re.DOTALL)

_NOT_RUN = re.compile(
    r"\s*(?:<tool_use_error>|The user (?:doesn't want|denied|rejected)|User rejected"
    r"|Permission (?:to|for) "
    r"|\[Request interrupted|\[Tool (?:use|call)|Interrupted by user"
    r"|Tool (?:permission|use was|execution)"
    r"|PreToolUse|Hook |Blocked\b|Cancell?ed\b|Claude requested permission|InputValidationError"
    r"|(?!Exit code)[^\n]{0,300}"
    r"(?:requires? (?:explicit )?approval|was blocked|blocked by|auto mode))"
)

_REFERENCE = re.compile(
    r"(?=(https?://\S+))|(?:#|\b(?i:issues?|pull|pr|ticket)[ /#]+)(\d{2,7})\b"
    r"|\b([A-Z]{2,8}-\d{2,6})\b"
)
_HANDLES = (
    COMMIT.pattern[1:],
    BACKGROUND_COMMAND.pattern[1:],
    r"Async agent launched.{0,14}|agentId: \w+",
    r"Output too large.{0,300}",
    r"<(?:task[-_]id|shell[-_]id|status)>[^<\n]{1,80}</[\w-]{1,10}>",
)
# Starting on a literal lets the search skip from line to line.
_HANDLE = re.compile(rf"\n(?:{'|'.join(_HANDLES)})")


def handle_lines(output: str) -> list[str]:
    """Those that name a commit, a background task, a subagent or a saved output."""
    return list(dict.fromkeys(found[0][1:] for found in _HANDLE.finditer(f"\n{output}")))


def was_not_run(error: str) -> bool:
    """Whether an error result says that its call was cancelled, blocked or denied."""
    return bool(_NOT_RUN.match(error))


def is_launch_notice(output: str) -> bool:
    return bool(BACKGROUND_AGENT.match(output) or BACKGROUND_COMMAND.match(output))


def without_reminder(output: str) -> str:
    """The client adds a note of its own to some results."""
    if output.rstrip().endswith("</system-reminder>") and "<system-reminder>" in output:
        return output.rpartition("<system-reminder>")[0].rstrip()
    return output


def references_in(words: str) -> set[str]:
    """The pages, issues and tickets that a person's message points at."""
    return {
        found.rstrip(".,;:)") for groups in _REFERENCE.findall(words) for found in groups if found
    }


def is_about(subject: str, references: set[str]) -> bool:
    """Whether a call with this subject fetches one of them."""
    return any(re.search(rf"(?<![\w.-]){re.escape(r)}(?![\w-])", subject[:300]) for r in references)
