"""How tests, builds and other commands ended, and which failures still stand."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..claude.transcript.record_types import EDITING_TOOLS, SHELL_TOOLS
from ..history import History, ToolCall
from ..text import one_line
from .file_changes import files_changed_by, proved_changes
from .programs import Job, commands_of, job_of
from .shell import Command, commands_in, substituted_in

# A test runner's own count, for where a pipe or a later command hid its status.
_TESTS_FAILED = re.compile(
    r"(?m)^(?:--- )?FAIL(?:ED)?\b|^test result: FAILED"
    r"|^[= ]*(?:Tests:? +|\d+ \w+, )*[1-9]\d* (?:failed|failures?|fail|errors? in)\b"
)
_TESTS_PASSED = re.compile(
    r"(?m)^[= ]*[1-9]\d* passed(?:, \d+ (?:skipped|deselected|warnings?|xfailed))* in \d"
    r"|^Tests: +(\d+) passed, \1 total|^[1-9]\d* (?:tests?|examples?), 0 failures|^ 0 fail$"
)
# Beside these, all that is printed comes from the test runner.
_QUIET = frozenset({"", "cd", "source", ".", "export", "set", "true", "tail", "head", "tee"})
_HIDDEN_TEST = re.compile(r"(?:test|spec|jest|mocha|[nt]ox|phpunit).*[|;&\n]", re.DOTALL)
# The command was never started properly, so any later run of the program replaces it.
_SLIP = re.compile(
    r"command not found|cannot find main module|does not contain main module|Missing script"
    r"|ENOENT.*package\.json|could not find `Cargo\.toml`|No rule to make target"
    r"|file or directory not found|unrecognized (?:argument|subcommand)|[Uu]nknown (?:option|flag)"
)
_CLIENTS_OWN = re.compile(r"\.claude[/\\](?:plans|projects)[/\\]")  # Plans and memory notes.
_EDITED = " (files were edited since)"
_LONGEST_TEXT, _LONGEST_SCRIPT = 200, 500
MOST_FAILURES = 30


class Attempt(NamedTuple):
    """A job that a call may have run. `passed` is None where nothing proves it either way."""

    job: Job
    command: Command
    passed: bool | None


def attempts_in(commands: list[Command], output: str) -> list[Attempt]:
    found = []
    for command in (command for command in commands if command.ran is not False):
        for inner in substituted_in(command):
            if (job := job_of(inner)) and job.kind:
                found.append(Attempt(job, inner, None))
        if job := job_of(command):
            found.append(Attempt(job, command, command.passed))
    if len(found) == 1 and found[0].job.kind == "test" and found[0].passed is None:
        others = (command for command in commands if command is not found[0].command)
        if all(_prints_nothing_of_its_own(command) for command in others):
            if _TESTS_FAILED.search(output):
                return [found[0]._replace(passed=False)]
            if _TESTS_PASSED.search(output) and not found[0].command.suspect:
                return [found[0]._replace(passed=True)]
    return found


def _prints_nothing_of_its_own(command: Command) -> bool:
    reads_a_file = any(re.match(r"[^-+\d]", word) for word in command.words[1:])
    return command.program in _QUIET and not (command.program in ("tail", "head") and reads_a_file)


def _culprits(attempts: list[Attempt]) -> list[Attempt]:
    """Those that are proved to have failed, or else those of which one may have."""
    failed = [a for a in attempts if a.passed is False and (a.command.suspect or a.job.kind)]
    return failed or [attempt for attempt in attempts if attempt.command.suspect]


def cure_of(failure: ToolCall, later: Iterable[ToolCall]) -> ToolCall | None:
    """Return the first of the later calls that is proved to have done what `failure` did not."""
    candidates = (call for call in later if call.tool == failure.tool and not call.failed)
    if failure.tool not in SHELL_TOOLS:
        return next((call for call in candidates if call.has_input_of(failure)), None)
    commands = commands_of(failure) or commands_in(failure.command, folder=failure.cwd)
    # The whole call is said to have succeeded, so all of its work that had not passed must.
    jobs = {c: job for c in commands if not c.passed and (job := job_of(c))}
    for call in candidates:
        if not jobs:
            if (call.command, call.cwd) == (failure.command, failure.cwd) and call.succeeded:
                return call
        elif all(job.program in call.command for job in jobs.values()):
            attempts = attempts_in(commands_of(call), call.output)
            passed = [attempt for attempt in attempts if attempt.passed]
            if all(
                any(_repeats(new.command, old) or _is_same_or_more(new.job, job) for new in passed)
                for old, job in jobs.items()
            ):
                return call
    return None


def _is_same_or_more(new: Job, old: Job) -> bool:
    same = (new.program, new.action, new.folder) == (old.program, old.action, old.folder)
    # Only a filter has its value with it. Without one, more is run.
    drops_only_filters = all(" " in option for option in old.options - new.options)
    return same and drops_only_filters and new.program != "git" and new.covers(old)


def _repeats(new: Command, old: Command) -> bool:
    same = (new.words, new.heredoc, new.environment) == (old.words, old.heredoc, old.environment)
    return same and new.folder == old.folder


class CheckResult(NamedTuple):
    """The newest run of the tests, the build or a linter."""

    call: ToolCall
    command: str  # The checks themselves, without the script around them.
    passed: bool | None  # None where neither the status nor the output proves it.
    edited_since: bool


def newest_check(history: History) -> CheckResult | None:
    edited = False
    for call in history.calls(SHELL_TOOLS | EDITING_TOOLS, newest_first=True):
        commands = commands_of(call) if call.command else []
        attempts = attempts_in(commands, call.output) if commands else []
        if checks := [attempt for attempt in attempts if attempt.job.kind]:
            passed: bool | None = None
            suspects = [command for command in commands if command.suspect]
            if all(check.passed for check in checks):
                # A runner can print a failure, such as too little coverage, and still exit with 0.
                passed = None if _TESTS_FAILED.search(call.output[-2000:]) else True
            elif any(check.passed is False for check in checks) or (
                suspects and set(suspects) <= {check.command for check in checks}
            ):
                passed = False
            last = checks[-1].command
            after = commands[commands.index(last) + 1 :] if last in commands else []
            edited = edited or bool(proved_changes(after, call.cwd))
            # Where only the output tells, the reader must see what filtered it.
            script = call.command.strip().replace("\n", " ⏎ ")
            is_whole = passed is None and len(script) <= _LONGEST_SCRIPT
            shown = one_line(script, _LONGEST_SCRIPT) if is_whole else _shown(checks, "; ")
            return CheckResult(call, shown, passed, edited)
        edited = edited or any(not _CLIENTS_OWN.search(c.path) for c in files_changed_by(call))
    return None


def _shown(attempts: list[Attempt], joint: str = " && ") -> str:
    return one_line(joint.join(attempt.command.text for attempt in attempts), _LONGEST_TEXT)


@dataclass(slots=True)
class _Failure:
    text: str
    anchor: str
    jobs: list[Job]  # Those that may have failed, and that nothing has tried again.
    edited_since: bool = False
    is_slip: bool = False

    def is_retried(self, job: Job, attempts: list[Attempt]) -> bool:
        return any(
            a.job.retries(job) or (self.is_slip and a.job.program == job.program) for a in attempts
        )


class Failures:
    """The commands that failed and were not tried again, oldest first."""

    def __init__(self) -> None:
        self._failures: list[_Failure] = []

    def lines(self) -> list[tuple[str, str]]:
        return [(f.text + _EDITED if f.edited_since else f.text, f.anchor) for f in self._failures]

    def restore(self, text: str, anchor: str) -> None:
        script = text.removesuffix(_EDITED)
        attempts = attempts_in(commands_in(script, False), "")
        culprits = _culprits(attempts) or [attempt for attempt in attempts if attempt.job.kind]
        if jobs := [culprit.job for culprit in culprits]:
            self._failures.append(_Failure(script, anchor, jobs, script != text))

    def may_concern(self, call: ToolCall) -> bool:
        """Whether a script that did not fail is worth parsing."""
        script = call.command
        return _hides_a_failed_test(script, call.output) or any(
            job.program in script or (job.kind and job.kind[:4] in script)
            for failure in self._failures
            for job in failure.jobs
        )

    def enter(self, script: str, commands: list[Command], output: str, anchor: str) -> None:
        may_have_failed = any(command.suspect or command.passed is False for command in commands)
        if not (self._failures or may_have_failed or _hides_a_failed_test(script, output)):
            return
        attempts = attempts_in(commands, output)
        for failure in self._failures if attempts else ():
            failure.jobs = [j for j in failure.jobs if not failure.is_retried(j, attempts)]
        self._failures = [failure for failure in self._failures if failure.jobs]
        # In `make || make clean all`, the first failure is already made good.
        culprits = [
            culprit
            for culprit in _culprits(attempts)
            if not any(a.job.retries(culprit.job) for a in attempts[attempts.index(culprit) + 1 :])
        ]
        is_proved = any(culprit.passed is False for culprit in culprits)
        if not is_proved and any(c.suspect and not job_of(c) and _is_query(c) for c in commands):
            return
        if culprits:
            is_short = len(script) <= _LONGEST_TEXT and "\n" not in script.strip()
            text = one_line(script, _LONGEST_TEXT) if is_short else _shown(culprits)
            jobs, is_slip = [culprit.job for culprit in culprits], bool(_SLIP.search(output[:1000]))
            self._failures.append(_Failure(text, anchor, jobs, is_slip=is_slip))
            del self._failures[:-MOST_FAILURES]

    def files_were_edited(self) -> None:
        for failure in self._failures:
            failure.edited_since = True


def _hides_a_failed_test(script: str, output: str) -> bool:
    return bool(_HIDDEN_TEST.search(script) and _TESTS_FAILED.search(output))


def _is_query(command: Command) -> bool:
    """Whether it fails in silence whenever its answer is no."""
    return command.program in ("grep", "rg", "test", "[", "diff", "cmp", "which")
