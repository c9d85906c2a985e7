"""Claude Code itself as the summarizer, through the user's own login."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import KW_ONLY, dataclass

from ...transcript.content import message_text
from ...transcript.parsing import Json, as_object, as_text, parse_line
from ...transcript.record_types import SYNTHETIC_MODEL
from .base import DEFAULT_TIMEOUT, SYSTEM_PROMPT, NotLoggedIn, cut_off, declined, for_status
from .command import run_program

_LOGIN = "Run `claude` and log in."
_ISOLATED = ("-p", "--safe-mode", "--no-session-persistence", "--tools", "")
_STREAMED = ("--output-format", "stream-json", "--verbose")


@dataclass(frozen=True, slots=True)
class ClaudeSummarizer:
    """Runs the client with no tools, hooks or session file."""

    model: str | None = None
    _: KW_ONLY
    timeout: float = DEFAULT_TIMEOUT
    program: str = "claude"

    def __call__(self, prompt: str) -> str:
        arguments = [shutil.which(self.program) or self.program, *_ISOLATED, *_STREAMED]
        arguments += ["--system-prompt", SYSTEM_PROMPT]
        arguments += [f"--model={self.model}"] if self.model else []
        # Without the variable, `@path` in a transcript would attach that file. A prompt of ours
        # starts with `#`, so it is never taken for a slash command.
        env = {"CLAUDE_CODE_MAX_RETRIES": "3", **os.environ, "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            return _reply(run_program(arguments, prompt, self.timeout, env, empty))


def _reply(done: subprocess.CompletedProcess[str]) -> str:
    events: list[Json] = [parse_line(line.encode())[0] or {} for line in done.stdout.split("\n")]
    result = next((event for event in reversed(events) if event.get("type") == "result"), {})
    said = as_text(result.get("result"))
    stop = result.get("stop_reason")
    if stop == "refusal":
        raise declined()
    if stop == "max_tokens" or (result.get("is_error") and "output token" in said):
        raise cut_off()
    if done.returncode or result.get("is_error") or not result:
        if not result.get("api_error_status") and "/login" in said:
            raise NotLoggedIn("The client is not logged in.", _LOGIN)
        said = said or f"The client exited with {done.returncode}: {done.stderr[-300:]}"
        raise for_status(result.get("api_error_status"), said, _LOGIN)
    # At its output limit the client has the model go on, and `result` is only the last piece.
    replies = [event for event in events if event.get("type") == "assistant"]
    return "".join(
        message_text(reply)
        for reply in replies
        if as_object(reply.get("message")).get("model") != SYNTHETIC_MODEL
    )
