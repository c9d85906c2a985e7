"""Finding a round's source. Its recorded path is a hint; length and SHA-256 decide."""

import math
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PureWindowsPath

from ..claude.transcript.reader import FOR_READING, Transcript, open_transcript
from ..claude.transcript.record import Thread
from ..claude.transcript.tokens import Model, NoEstimate
from ..errors import CompressorError
from ..findings import Finding, FindingKind
from ..fingerprint import Fingerprint
from ..text import one_line
from .rounds import Round

Opener = Callable[..., AbstractContextManager[Transcript]]

_SUFFIX = ".jsonl"
_BYTES_A_SECOND = 100e6  # Hashed and indexed, on a slow machine.

SOURCE_MISSING = FindingKind(
    "source-missing",
    "warning",
    "A backup that `recall` needs was moved, changed or deleted. The session still resumes.",
    "If you have a copy, put it beside the session, or give `recall` its folder with --backup-dir.",
)
# A source can be far larger than the session, and reading it would be most of the run.
_BYTES_TO_HASH = 16 << 20


class SourceGone(CompressorError):
    """No file has the length and SHA-256 of a round's source: it was moved, changed or deleted."""

    code = "source-gone"


@dataclass(frozen=True, slots=True)
class Places:
    """Where to look for a round's source, besides the folder that the round itself names."""

    session: Path
    projects_dir: Path
    backup_dir: Path | None = None
    deadline: float = math.inf  # On the monotonic clock. A source that takes longer counts as gone.
    opener: Opener = open_transcript

    def of(self, session: Path) -> "Places":
        """Return the same places, for another transcript."""
        return replace(self, session=session)

    def find(self, round_: Round) -> Path | None:
        return next(self.holders(round_), None)

    def open(
        self, round_: Round, files: ExitStack, thread: Thread
    ) -> tuple[Path, Transcript] | None:
        """Index a round's source, without token estimates. Its file is left open on `files`."""
        if time.monotonic() + round_.source.size / _BYTES_A_SECOND > self.deadline:
            return None
        # Indexing hashes too, so the likeliest file is not hashed beforehand. It may be anything.
        with suppress(CompressorError, OSError):
            if found := self._indexed(islice(self._candidates(round_), 1), round_, files, thread):
                return found
        return self._indexed(self.holders(round_), round_, files, thread)

    def holders(self, round_: Round) -> Iterator[Path]:
        """Yield every file that begins with the round's source, the likeliest first."""
        tried: set[Path] = set()
        for path in self._candidates(round_):
            if path not in tried:
                tried.add(path)
                with suppress(OSError):
                    if round_.source.is_prefix_of(path):
                        yield path

    def _candidates(self, round_: Round) -> Iterator[Path]:
        hint, source = Path(round_.source_path), round_.source
        # A Windows path splits at both kinds of slash, so a session from there finds its name.
        stem = PureWindowsPath(round_.source_path).name.partition(_SUFFIX)[0]
        related = {stem, self.session.name.partition(_SUFFIX)[0]}
        yield from _large_enough([hint], source)

        folders = [
            self.backup_dir,
            self.session.parent,
            Path(os.path.realpath(self.session)).parent,
        ]
        near = [path for f in [*folders, hint.parent] if f for path in _session_files(f)]
        yield from _likely(near, source, related)
        projects = _entries(self.projects_dir)
        yield from _likely((p for f in projects for p in _session_files(f)), source, related)
        # Renamed, and grown since: only where a line ends at the recorded length.
        yield from (p for p in _large_enough(near, source) if _ends_a_line(p, source.size))

    def _indexed(
        self, paths: Iterable[Path], round_: Round, files: ExitStack, thread: Thread
    ) -> tuple[Path, Transcript] | None:
        source = round_.source
        for path in paths:
            with ExitStack() as own:
                opened = self.opener(
                    path, source.size, FOR_READING, NoEstimate(Model()), thread=thread
                )
                if source.matches((transcript := own.enter_context(opened)).fingerprint):
                    files.enter_context(own.pop_all())
                    return path, transcript
        return None


def source_gone(round_: Round) -> SourceGone:
    return SourceGone(
        f"The source of round {round_.number} ({round_.source.size:,} bytes, SHA-256 "
        f"{one_line(round_.source.sha256[:12], 12)}) was moved, changed or deleted. "
        f"It was at {one_line(round_.source_path, 400)}.",
        remedy="If you have a copy, name its folder with --backup-dir.",
        round=round_.number,
    )


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []


def _session_files(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if _SUFFIX in path.name]


def _size(path: Path) -> int:
    """Return -1 for all but a regular file: reading a pipe or a device might never end."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return -1
    return status.st_size if stat.S_ISREG(status.st_mode) else -1


def _large_enough(paths: Iterable[Path], source: Fingerprint) -> Iterator[Path]:
    return (path for path in paths if _size(path) >= source.size > 0)


def _likely(paths: Iterable[Path], source: Fingerprint, related: set[str]) -> Iterator[Path]:
    """Yield the files of the very length, then longer ones that bear a related session's name."""
    usable = list(_large_enough(paths, source))
    yield from (path for path in usable if _size(path) == source.size)
    yield from (path for path in usable if path.name.partition(_SUFFIX)[0] in related)


def _ends_a_line(path: Path, size: int) -> bool:
    with suppress(OSError), path.open("rb") as file:
        file.seek(size - 1)
        return file.read(1) in (b"\n", b"}")
    return False


def missing_sources(rounds: list[Round], places: Places) -> list[Finding]:
    """Past a first few megabytes, a file of the recorded name and length is taken on trust."""
    findings, budget = [], _BYTES_TO_HASH
    for round_ in reversed(rounds):
        if round_.source.size <= budget:
            budget -= round_.source.size
        elif _is_in_place(round_):
            continue
        if places.find(round_) is None:
            detail = f"It was {one_line(round_.source_path, 400)} (anchors R{round_.number})."
            findings.append(SOURCE_MISSING.at(None, detail))
    return findings[::-1]


def _is_in_place(round_: Round) -> bool:
    with suppress(OSError, ValueError):
        return Path(round_.source_path).stat().st_size == round_.source.size
    return False
