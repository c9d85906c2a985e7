"""`hook`."""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ..terminal import write

_HOOK_SECONDS = 5


def command(mod: Annotated[bool, typer.Option("--mod", hidden=True)] = False) -> None:
    """The plugin runs this to make a compaction, or to add your words to Claude Code's own."""
    if mod:
        from ...operations.mod import answer

        write(sys.stdout, json.dumps(answer(json.loads(sys.stdin.buffer.read()))))
    else:
        _add_words()


def _add_words() -> None:
    # It runs inside somebody's session, so whatever happens it ends soon, quietly, with status 0.
    watchdog = threading.Timer(_HOOK_SECONDS, os._exit, (0,))
    watchdog.start()
    with suppress(Exception, KeyboardInterrupt):
        from ...operations.hook import words_at_prompt, words_during_compaction

        event = json.loads(sys.stdin.buffer.read())
        name, session, words = event["hook_event_name"], Path(event["transcript_path"]), ""
        if name == "SessionStart" and event["source"] == "compact":
            words = words_during_compaction(session, event.get("prompt_id"))
        elif name == "UserPromptSubmit":
            words = words_at_prompt(session)
        if words:
            output = {"hookEventName": name, "additionalContext": words}
            write(sys.stdout, json.dumps({"hookSpecificOutput": output}))
    watchdog.cancel()
