"""What later work refers to in commands and their output.

The ledger reads these, so a trim must keep them: both take their patterns from here.
"""

import re

from ...patterns import lazy_pattern

COMMITTING = lazy_pattern(r"\bgit\b[^\n|;&]{0,400}\b(?:commit|cherry-pick|revert)\b")
COMMIT = lazy_pattern(r"^\[([^\]\n]{1,120}) ([0-9a-f]{7,40})\] (.{0,200})", re.MULTILINE)
BACKGROUND_COMMAND = lazy_pattern(r"^Command [^\n]{0,120}background[^\n]{0,120}?ID: (\w+).{0,200}")
BACKGROUND_AGENT = lazy_pattern(r"^Async agent launched.*?agentId: (\w+)", re.DOTALL)
NAMED_AGENT = lazy_pattern(r"^agentId: (\w+)", re.MULTILINE)
BACKGROUND_MONITOR = lazy_pattern(r"^Monitor started \(task (\w+)")
# The client reports a monitor that it ended as one more event, with no status.
_MONITOR_END = r"\[Monitor (?:expired|timed out|stopped)"
_ENDED_MONITOR = lazy_pattern(
    rf"<task-id>([^<]+)</(?:(?!<task-id>).)*?(?:<event>|\n){_MONITOR_END}", re.DOTALL
)
_TASK_STATUS = lazy_pattern(
    r"<(?:task|shell)[-_]id>([^<]+)</(?:(?!<(?:task|shell)[-_]id>).)*?<status>(\w+)</status>"
    r"(?:\s*<summary>[^<]*exit code (\d+)\)?</summary>)?",
    re.DOTALL,
)
_TASK_OVER = lazy_pattern(r"<status>(?!running|pending)|is not running|No (?:task|shell) found")
_LISTED_TODO = lazy_pattern(r"(?m)^#(\w+) \[(\w+)\] (.*)")
_CUT_SHORT = lazy_pattern(
    r"(?m)^Command (?:timed out|was (?:aborted|killed))|\[Request interrupted|Command was aborted"
)
_INCOMPLETE = ("[trimmed: ", "Output too large", "truncated]", "content cleared]")

_NOT_RUN = lazy_pattern(
    r"\s*(?:<tool_use_error>|The user (?:doesn't want|denied|rejected)|User rejected"
    r"|Permission (?:to|for) "
    r"|\[Request interrupted|\[Tool (?:use|call)|Interrupted by user"
    r"|Tool (?:permission|use was|execution)"
    r"|PreToolUse|Hook |Blocked\b|Cancell?ed\b|Claude requested permission|InputValidationError"
    r"|(?!Exit code)[^\n]{0,300}"
    r"(?:requires? (?:explicit )?approval|was blocked|blocked by|auto mode))"
)

_REFERENCE = lazy_pattern(
    r"(?=(https?://\S+))|(?:#|\b(?i:issues?|pull|pr|ticket)[ /#]+)(\d{2,7})\b"
    r"|\b([A-Z]{2,8}-\d{2,6})\b"
)
_HANDLES = (
    COMMIT.pattern[1:],
    BACKGROUND_COMMAND.pattern[1:],
    BACKGROUND_MONITOR.pattern[1:],
    rf"(?:<event>)?{_MONITOR_END}",
    r"Async agent launched.{0,14}|agentId: \w+",
    r"Output too large.{0,300}",
    r"<(?:task[-_]id|shell[-_]id|status)>[^<\n]{1,80}</[\w-]{1,10}>",
)
# Starting on a literal lets the search skip from line to line.
_HANDLE = lazy_pattern(rf"\n(?:{'|'.join(_HANDLES)})")


def handle_lines(output: str) -> list[str]:
    """Return the lines that name a commit, a background task, a subagent or a saved output."""
    return list(dict.fromkeys(found[0][1:] for found in _HANDLE.finditer(f"\n{output}")))


def was_not_run(error: str) -> bool:
    """Return whether an error result says that its call was cancelled, blocked or denied."""
    return bool(_NOT_RUN.match(error))


def was_cut_short(error: str) -> bool:
    """Whether a command was stopped before its end, so that its status says nothing of it."""
    return bool(_CUT_SHORT.search(error))


def resets_folder(output: str) -> bool:
    """Return whether the client undid the command's `cd`."""
    return "Shell cwd was reset to " in output


def is_incomplete(output: str) -> bool:
    """Return whether the client or a trim left some of the output out."""
    return any(map(output.__contains__, _INCOMPLETE))


def ended_tasks(notice: str) -> dict[str, bool | None]:
    """Return the tasks that a notice says are over, each with whether it exited with 0."""
    return dict.fromkeys(_ENDED_MONITOR.findall(notice) if "[Monitor " in notice else ()) | {
        task: code == "0" if code else None
        for task, status, code in _TASK_STATUS.findall(notice)
        if status not in ("running", "pending")
    }


def says_task_is_over(output: str) -> bool:
    """Return whether a call that polled or stopped a task found it ended."""
    return bool(_TASK_OVER.search(output.partition("<output>")[0].partition("<stdout>")[0]))


def listed_todos(output: str) -> list[tuple[str, str, str]]:
    """Return the id, status and subject of each task that TaskList printed."""
    return _LISTED_TODO.findall(output)


def is_launch_notice(output: str) -> bool:
    return bool(BACKGROUND_AGENT.match(output) or BACKGROUND_COMMAND.match(output))


def without_reminder(output: str) -> str:
    """Remove the note of its own that the client adds to some results."""
    if output.rstrip().endswith("</system-reminder>") and "<system-reminder>" in output:
        return output.rpartition("<system-reminder>")[0].rstrip()
    return output


def references_in(words: str) -> set[str]:
    """The pages, issues and tickets that a person's message points at."""
    return {
        found.rstrip(".,;:)") for groups in _REFERENCE.findall(words) for found in groups if found
    }


def is_about(subject: str, references: set[str]) -> bool:
    """Return whether a call with this subject fetches one of them."""
    return any(re.search(rf"(?<![\w.-]){re.escape(r)}(?![\w-])", subject[:300]) for r in references)
