"""Runs as a program of its own, since a PDF can make its reader take any time and memory.

Reads a line `[sys.path, seconds, sizes]` and the files. Writes a line, then each `[pages, fault]`.
"""

import io
import json
import logging
import signal
import sys
from contextlib import suppress

_MEMORY = 1 << 30


def _facts(data: bytes) -> tuple[int, str]:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError

    if b"%PDF-" not in data[:1024]:
        return 0, "It is no PDF."
    try:
        reader = PdfReader(io.BytesIO(data))
        if reader.is_encrypted:
            return 0, "It is encrypted."
        pages = len(reader.pages)
    except DependencyError:  # That of a cipher.
        return 0, "It is encrypted."
    except Exception:  # The parser raises all sorts on bad data.
        return 0, "It is encrypted." if b"/Encrypt" in data[-4096:] else "It is damaged."
    return pages, "" if pages else "It has no page."


def main() -> None:
    sys.path[:], seconds, sizes = json.loads(sys.stdin.buffer.readline())
    import pypdf

    logging.disable()
    if sys.platform != "win32":
        import resource

        signal.alarm(seconds + 2)  # Ends this process even where its parent is killed first.
        with suppress(ValueError, OSError):  # A lower limit is in force, or the system has none.
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    print(pypdf.__version__, flush=True)
    for size in sizes:
        print(json.dumps(_facts(sys.stdin.buffer.read(size))), flush=True)


if __name__ == "__main__":
    main()
