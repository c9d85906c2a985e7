"""Printing. Transcript text goes through no markup, and loses its terminal escapes."""

import io
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from ..progress import Listener, listening
from ..results import Result
from ..text import printable
from .suggestions import runnable

if TYPE_CHECKING:
    from rich.progress import Progress

    from ..findings import Finding


class Reply(NamedTuple):
    """What a command returns: the result for --json, and the text for people."""

    result: Result
    text: str
    changed_something: bool = False


def prepare_streams() -> None:
    """A closed stream discards what it is given. A pipe or a file gets UTF-8, on any system."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name)
        if stream is None:
            # In this order, each also takes the closed one's number, which no session then gets.
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")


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


def fitted(text: str, cells: int) -> str:
    from rich.cells import cell_len, set_cell_size  # Most commands print no table.

    return text if cell_len(text) <= cells else set_cell_size(text, max(cells - 1, 0)) + "…"


def columns(alignment: str, rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """`alignment` has `<` or `>` for each column. A row that is too long is cut at its end."""
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (
            set_cell_size(cell, size) if side == "<" else " " * (size - cell_len(cell)) + cell
            for cell, size, side in zip(row, widths, alignment, strict=True)
        )
        lines.append(fitted((indent + "  ".join(cells)).rstrip(), width()))
    return lines


def size(count: int) -> str:
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "KB")):
        if count >= unit:
            return f"{count / unit:.1f} {name}"
    return f"{count} B"


def finding_line(finding: "Finding") -> str:
    place = f" (line {finding.line})" if finding.line else ""
    return f"{finding.severity}{place}: {finding.message} {runnable(finding.remedy)}".rstrip()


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
