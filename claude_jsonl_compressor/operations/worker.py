"""The one process that a session's mod keeps. It answers a line of JSON with a line of JSON."""

import gc
import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .mod import answer

_IDLE_SECONDS = 600


def answers(questions: Iterable[bytes]) -> Iterator[str]:
    """Answer each question in turn. They end when the client does, however it dies."""
    ending = _end_later()
    for line in questions:
        ending.cancel()
        ending = _end_later()
        question = json.loads(line)
        if folder := question.get("cwd"):
            with suppress(OSError):  # The session's folder may be gone.
                os.chdir(folder)
        yield json.dumps(answer(question))
        os.chdir(Path(__file__).anchor)  # Windows cannot remove a folder that a process is in.
        gc.collect()
        gc.freeze()  # What is left is kept on purpose, and need not be looked through again.
    ending.cancel()


def _end_later() -> threading.Timer:
    """Ending frees the memory of an idle session. The mod starts another process when it asks."""
    timer = threading.Timer(_IDLE_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()
    return timer
