"""Printing. Transcript text goes through no markup, and loses its terminal escapes."""

import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ..findings import Finding
from ..progress import Listener, listening
from ..text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_PROGRAM = "claude-jsonl-compressor"


def write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(printable(text).encode(encoding, "replace").decode(encoding) + "\n")
        stream.flush()
    except OSError:
        # Else Python fails again when it flushes at exit, and changes our status.
        with suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 120))


def wrapped(text: str, indent: str = "  ") -> str:
    return textwrap.fill(
        text, width(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def size(count: int) -> str:
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "KB")):
        if count >= unit:
            return f"{count / unit:.1f} {name}"
    return f"{count} B"


def finding_line(finding: Finding) -> str:
    place = f" (line {finding.line})" if finding.line else ""
    return f"{finding.severity}{place}: {finding.message} {finding.remedy}".rstrip()


def command_line(*arguments: str | Path) -> str:
    """A call of this program that can be pasted into a shell."""
    program = os.environ.get("CLAUDE_JSONL_COMPRESSOR_COMMAND")
    if program is None or shutil.which("cjc"):
        program = "cjc" if shutil.which("cjc") else _PROGRAM
    return shell_words(program, *arguments)


def resume_command(session: Path) -> str:
    """Inside Claude Code, a second `claude` would only nest."""
    if os.environ.get("CLAUDE_CODE_SESSION_ID"):
        return f"/resume {session.stem}"
    return shell_words("claude", "--resume", session.stem)


def shell_words(*arguments: str | Path) -> str:
    words = [str(argument) for argument in arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


class _OnStandardError(Listener):
    def __init__(self) -> None:
        self._bar: Progress | None = None

    def advance(self, task: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task(task)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=task, completed=done, total=total)

    def announce(self, message: str) -> None:
        """Not only on a terminal: what a run will cost must reach a log too."""
        self.close()
        with suppress(OSError):
            write(sys.stderr, message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


@contextmanager
def showing_progress() -> Iterator[None]:
    shown = _OnStandardError()
    try:
        with listening(shown):
            yield
    finally:
        shown.close()
