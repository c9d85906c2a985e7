"""`hook`."""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from ...operations.hook import words_at_prompt, words_during_compaction
from ..terminal import write

_HOOK_SECONDS = 5


def command() -> None:
    """For the plugin: after a compaction, print the user's earlier words for the model."""
    # It runs inside somebody's session, so whatever happens it ends soon, quietly, with status 0.
    watchdog = threading.Timer(_HOOK_SECONDS, os._exit, (0,))
    watchdog.start()
    with suppress(Exception, KeyboardInterrupt):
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
