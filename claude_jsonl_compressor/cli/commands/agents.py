"""`install-skill` and `hook`."""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from ...operations import installing
from ...operations.files import data_path
from ...operations.reminding import words_at_prompt, words_during_compaction
from ...store import Environment
from ..flags import flag
from ..terminal import write
from ..wiring import Commands, Reply

_HOOK_SECONDS = 5


def install_skill(
    codex: Annotated[bool, flag("--codex", "Install it for Codex, not Claude Code.")] = False,
) -> Reply:
    """Install the skill that lets an agent use this tool."""
    env = Environment.current()
    home = env.absolute(os.environ.get("CODEX_HOME") or "~/.codex") if codex else env.config_dir
    launcher = data_path("bin/claude-jsonl-compressor")  # Only a checkout has it.
    start = [str(launcher)] if launcher.is_file() else ["-P", "-m", "claude_jsonl_compressor"]
    command = [sys.executable, *start]
    done = installing.install_skill(home / "skills", command, for_codex=codex)
    lines = [f"Installed {done.folder}"]
    lines += [f"The SKILL.md that was there is now {done.previous}"] if done.previous else []
    return Reply(
        done, "\n".join([*lines, "Next: start a new session, and ask it to compress one."])
    )


def hook() -> None:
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


COMMANDS: Commands = {"install-skill": install_skill, "hook": hook}
