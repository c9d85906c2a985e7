"""Runs the real Claude Code client, from the pinned SDK wheel, against the mock API.

with MockApi(Script(tool_call("Bash", command="ls"), "done")) as api:
    run_client(home, api, "-p", "list the files", "--allowedTools", "Bash")

assert "a phrase" in resume(session).text
"""

import importlib.util
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from tests.support.marks import WINDOWS
from tests.support.mock_api import (
    Answer,
    HttpError,
    Json,
    MockApi,
    Reply,
    Response,
    Script,
    Stall,
    text,
    thinking,
    tool_call,
)
from tests.support.scratch import Home

__all__ = [
    "PROMPT",
    "HttpError",
    "MockApi",
    "Response",
    "Script",
    "Sent",
    "Stall",
    "client_env",
    "client_path",
    "continue_session",
    "converse",
    "resume",
    "run_client",
    "text",
    "thinking",
    "tool_call",
]

PROMPT = "RESUME-PROBE"
TIMEOUT = 300
may_start = True  # False during a test that `tests/run --quick` includes.


@dataclass(frozen=True, repr=False)
class Sent:
    """The first request of a resumed turn: what the client made of the file."""

    requests: Sequence[Json]
    compacted_first: bool = False

    @property
    def request(self) -> Json:
        return self.requests[0]

    @property
    def messages(self) -> list[Json]:
        return self.request["messages"]

    @property
    def blocks(self) -> list[Json]:
        contents = (message["content"] for message in self.messages)
        return [b for each in contents for b in ([text(each)] if isinstance(each, str) else each)]

    @cached_property
    def text(self) -> str:
        """Every string in the messages, unescaped, tool inputs and results included."""
        return "\n".join(_strings(self.messages))

    @property
    def characters(self) -> int:
        return len(json.dumps(self.messages, ensure_ascii=False))

    @property
    def tool_calls(self) -> list[str]:
        return [block["id"] for block in self.blocks if block["type"] == "tool_use"]

    @property
    def tool_results(self) -> list[str]:
        return [block["tool_use_id"] for block in self.blocks if block["type"] == "tool_result"]

    @property
    def last_result(self) -> str:
        results = [block for block in self.blocks if block["type"] == "tool_result"]
        content = results[-1]["content"]
        return content if isinstance(content, str) else "\n".join(b["text"] for b in content)

    @property
    def thinking_blocks(self) -> int:
        return sum("thinking" in block["type"] for block in self.blocks)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)


def client_path() -> Path:
    assert may_start, "this test starts the real client: mark it with @pytest.mark.client"
    if WINDOWS:
        pytest.skip("the pinned client is run on Linux only")
    if other := os.environ.get("TESTS_CLIENT"):  # The bundled client of another SDK wheel.
        return Path(other)
    spec = importlib.util.find_spec("claude_agent_sdk")
    assert spec and spec.origin, "claude-agent-sdk is not installed; tests/run installs it"
    return Path(spec.origin).parent / "_bundled" / "claude"


def client_env(home: Home, api: MockApi) -> dict[str, str]:
    """The client's whole environment. PATH, with the decoy first, is all that it inherits."""
    return {"PATH": os.environ["PATH"], "TMPDIR": str(home.path / "tmp"), **home.env, **api.env}


def run_client(
    home: Home,
    api: MockApi,
    *args: str | Path,
    stdin: str | None = None,
    env: dict[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run the client in `home.project` to its end. The caller judges the exit status."""
    return subprocess.run(
        [client_path(), *args],
        cwd=home.project,
        env=client_env(home, api) | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT,
        **({"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}),
    )


def continue_session(
    home: Home,
    session_id: str,
    prompt: str,
    reply: Reply | Answer = "ok",
    args: Sequence[str] = (),
) -> Sent:
    """Add one turn to an installed session, in place."""
    with MockApi(reply) as api:
        output = ("--output-format", "stream-json", "--verbose")
        done = run_client(home, api, "-p", prompt, "--resume", session_id, *output, *args)
    assert done.returncode == 0, f"the client failed: {done.stdout[-2000:]}{done.stderr}"
    events = (json.loads(line) for line in done.stdout.split("\n") if line.startswith("{"))
    compacted = any(
        event.get("subtype") == "compact_boundary" or event.get("status") == "compacting"
        for event in events
    )
    return Sent(api.conversation_requests, compacted)


def converse(
    home: Home,
    api: MockApi,
    prompts: Iterable[str | list[Json]],
    *args: str | Path,
    env: dict[str, str] | None = None,
    client: Path | None = None,
) -> list[Json]:
    """One headless run, with each prompt sent once the last is answered. Returns its events."""
    streams = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
    events = []
    with subprocess.Popen(
        [client or client_path(), "-p", *streams, *args],
        cwd=home.project,
        env=client_env(home, api) | (env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        watchdog = threading.Timer(TIMEOUT, process.kill)
        watchdog.start()
        try:
            for prompt in prompts:
                message = {"type": "user", "message": {"role": "user", "content": prompt}}
                print(json.dumps(message), file=process.stdin, flush=True)
                for line in process.stdout:
                    events.append(json.loads(line))
                    if events[-1]["type"] == "result":
                        break
            events += map(json.loads, process.communicate()[0].split("\n")[:-1])
        finally:
            watchdog.cancel()
            process.kill()
    assert process.returncode == 0, f"the client failed: {events[-2:]}"
    return events


def resume(session: Path | bytes, args: Sequence[str] = ()) -> Sent:
    """Resume a copy of `session` in a home of its own."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Home.create(Path(scratch))
        return continue_session(home, home.install(session).stem, PROMPT, args=args)
