"""Claude Code itself as the summarizer, through the user's own login."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from ...claude.store import Environment
from ...claude.store.settings import Settings, global_config
from ...claude.transcript.content import message_text
from ...claude.transcript.parsing import Json, as_object, as_text, encode, parse_line
from ...claude.transcript.record_types import SYNTHETIC_MODEL
from .base import (
    DEFAULT_TIMEOUT,
    SYSTEM_PROMPT,
    ClientTooOld,
    NotLoggedIn,
    Recipient,
    cut_off,
    declined,
    for_status,
    without_secrets,
)
from .command import run_program

_LOGIN = "Run `claude` and log in."
_ISOLATED = ("--safe-mode", "-p", "--no-session-persistence", "--tools", "")
_STREAMED = ("--output-format", "stream-json", "--verbose")
# Else `@path` in a transcript would attach that file. As a flag, it outranks a project's settings.
_NO_ATTACHMENTS = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
_ASK_FOR_SETTINGS = {
    "type": "control_request",
    "request_id": "settings",
    "request": {"subtype": "get_settings"},
}
_PROVIDERS = {
    "firstParty": "https://api.anthropic.com",
    "bedrock": "Amazon Bedrock",
    "vertex": "Google Vertex AI",
    "foundry": "Microsoft Foundry",
}


@dataclass(frozen=True, slots=True)
class ClaudeSummarizer:
    """Runs the client with no tools, hooks or session file.

    It takes its gateway and login from the settings of `project`: by default, the session's.
    """

    model: str | None = None
    _: KW_ONLY
    timeout: float = DEFAULT_TIMEOUT
    program: str = "claude"
    project: Path | None = None

    def __call__(self, prompt: str) -> str:
        # A prompt of ours starts with `#`, so it is never taken for a slash command.
        return _reply(self._run(prompt, "--system-prompt", SYSTEM_PROMPT))

    def recipient(self) -> Recipient:
        """The client is asked, since only it knows every source of its settings."""
        question = encode(_ASK_FOR_SETTINGS).decode() + "\n"
        events = _events(self._run(question, "--input-format", "stream-json"))
        answers = (as_object(as_object(event.get("response")).get("response")) for event in events)
        answer = next((answer for answer in answers if "effective" in answer), {})
        model = as_text(as_object(answer.get("applied")).get("model")) or self.model
        where = f"{model or 'the default model'} at {_address(answer)}"
        source = f"the settings of {self.project}"
        if not self.project:
            source = "your own settings, since the session's project folder is not here"
        return Recipient(f"{where}, through Claude Code with {source}", ("claude", where))

    def _run(self, text: str, *flags: str) -> subprocess.CompletedProcess[str]:
        found = shutil.which(self.program)
        arguments = [str(Path(found).absolute()) if found else self.program, *_ISOLATED, *_STREAMED]
        arguments += [f"--model={self.model}"] if self.model else []
        env = {"CLAUDE_CODE_MAX_RETRIES": "3", **os.environ, **_NO_ATTACHMENTS}
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            (settings := Path(scratch, "flags.json")).write_bytes(encode({"env": _NO_ATTACHMENTS}))
            arguments += ["--settings", str(settings), *flags]
            done = run_program(arguments, text, self.timeout, env, str(self.project or scratch))
        if done.returncode and "unknown option" in done.stderr + done.stdout[:200]:
            raise ClientTooOld(
                "This Claude Code is too old to summarize without running your hooks and plugins.",
                "Please upgrade it to 2.1.169 or newer, with `claude update`.",
            )
        return done


def _address(answer: Json) -> str:
    if not answer:
        return "an address that the client did not tell"
    settings = Settings.of(global_config(Environment.current()), as_object(answer["effective"]))
    if settings.is_on("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"):  # Then files cannot redirect it.
        settings = Settings.of()
    switched = (name for name in _PROVIDERS if settings.is_on(f"CLAUDE_CODE_USE_{name.upper()}"))
    provider = as_text(as_object(answer.get("applied")).get("apiProvider"))
    provider = provider or next(switched, "firstParty")
    prefix = "ANTHROPIC" if provider == "firstParty" else f"ANTHROPIC_{provider.upper()}"
    url = settings.variables.get(f"{prefix}_BASE_URL")
    return without_secrets(url) if url else _PROVIDERS.get(provider, f"the provider {provider}")


def _events(done: subprocess.CompletedProcess[str]) -> list[Json]:
    return [parse_line(line.encode())[0] or {} for line in done.stdout.split("\n")]


def _reply(done: subprocess.CompletedProcess[str]) -> str:
    events = _events(done)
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
