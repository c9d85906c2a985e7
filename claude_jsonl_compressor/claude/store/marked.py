"""Finding our own metadata in a file without indexing it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..transcript.boundary import LINEAGE_KEY
from ..transcript.parsing import Json, parse_line
from ..transcript.reader import MAX_LINE
from ..transcript.spans import value_end

_MARK = f'"{LINEAGE_KEY}"'.encode()  # Where text only quotes it, a backslash precedes the last.
_LABELS = (b"<!-- cjc v", b"<!-- claude-jsonl-compressor v")  # Our plugin can store only text.
_BLOCK = 1 << 20


def marked_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline(MAX_LINE):
            if _is_marked(block):
                yield from filter(_is_marked, block.split(b"\n"))


def _is_marked(data: bytes) -> bool:
    return _MARK in data or any(label in data for label in _LABELS)


def metadata_in_torn(line: bytes) -> Json:
    """Our member alone, of a line that does not parse, and that a repair may yet salvage."""
    with suppress(ValueError):
        start = line.index(_MARK)
        member = line[start : value_end(line, line.index(b"{", start))]
        return parse_line(b"{" + member + b"}")[0] or {}
    return {}
