"""Any program as the summarizer: the pack on standard input, the summary on standard output."""

import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass

from ...options import require
from ...text import one_line
from .base import DEFAULT_TIMEOUT, Recipient, SummarizerFailed, SummarizerMissing, timed_out


@dataclass(frozen=True, slots=True)
class CommandSummarizer:
    """Runs `arguments` with no shell."""

    arguments: Sequence[str]
    _: KW_ONLY
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        words = bool(self.arguments) and not isinstance(self.arguments, str)
        require(words, "The summarizer's command must be a program and its arguments.")

    def recipient(self) -> Recipient:
        return Recipient(f"the program {self.arguments[0]}", [*map(str, self.arguments)])

    def __call__(self, prompt: str) -> str:
        done = run_program(self.arguments, prompt, self.timeout)
        if done.returncode:
            said = one_line(done.stderr[-300:] or done.stdout[-300:], 300)
            raise SummarizerFailed(
                f"{self.arguments[0]} exited with {done.returncode}: {said}",
                "Fix that, and run again.",
            )
        return done.stdout


def run_program(
    arguments: Sequence[str],
    prompt: str,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
) -> subprocess.CompletedProcess[str]:
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            arguments,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=env,
            cwd=cwd,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        cause = f"{arguments[0]} could not be started: {error.strerror}."
        raise SummarizerMissing(cause, "Install it, or put it on PATH.") from None
    with process:
        try:
            output, errors = process.communicate(prompt, timeout)
        except subprocess.TimeoutExpired:
            raise timed_out(timeout) from None
        finally:
            if process.poll() is None:
                _end_with_children(process.pid)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def _end_with_children(pid: int) -> None:
    """A wrapper script's child would otherwise go on spending tokens."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
