"""Finding our own metadata in a file without indexing it."""

from collections.abc import Iterator
from pathlib import Path

from ..transcript.boundary import LINEAGE_KEY
from ..transcript.reader import MAX_LINE

_MARK = f'"{LINEAGE_KEY}"'.encode()  # Where text only quotes it, a backslash precedes the last.
_BLOCK = 1 << 20


def marked_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline(MAX_LINE):
            if _MARK in block:
                yield from (line for line in block.split(b"\n") if _MARK in line)
