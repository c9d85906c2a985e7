"""Talks to one headless run of the client, turn by turn, and grants what it asks permission for.

with Headless(home, *using(plugin)) as client:
    requests = client.say("list the files", tool_call("Bash", command="ls"), "done")
"""

import json
import queue
import subprocess
import threading
import uuid

from tests.support.client import (
    TIMEOUT,
    MockApi,
    Response,
    Sent,
    client_env,
    client_path,
    tool_call,
)

SUMMARY = "A forgetful summary"
_STREAMS = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")


def full(*blocks):
    """A reply after which the window is full, so that the client compacts next."""
    content = list(blocks) or [tool_call("Bash", command="echo filling")]
    return Response(content, usage={"input_tokens": 990_000})


def bulk(steps=6):
    return [tool_call("Bash", command=f"seq {n}0000 {n}1500") for n in range(1, steps + 1)]


def loading(*tools):
    return tool_call("ToolSearch", query=f"select:{','.join(tools)}")


def asks_for_a_summary(request):
    return "Do NOT call any tools" in json.dumps(request["messages"][-2:])


class Headless:
    """A reply may be a function of the request. `subagent` answers for all subagents."""

    def __init__(self, home, *args, resume=None, env=None, client=None, subagent=None):
        self.home, self.env, self.client = home, env or {}, client or client_path()
        self.session_id = resume or str(uuid.uuid4())
        mode = () if "--permission-mode" in args else ("--permission-mode", "default")
        self.args = ["--resume" if resume else "--session-id", self.session_id, *mode, *args]
        self.subagent = subagent or (lambda sent: "Reported")
        self.sent, self.sent_by_subagents, self.summaries = [], [], []
        self.events, self.permissions_asked = [], []
        self._script, self._results = [], queue.Queue()

    def __enter__(self):
        self.api = MockApi(self._reply)
        self.process = subprocess.Popen(
            [self.client, "-p", *_STREAMS, "--permission-prompt-tool", "stdio", *self.args],
            cwd=self.home.project,
            env=client_env(self.home, self.api) | self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.api.release()
        try:
            self.process.wait(3)
        except subprocess.TimeoutExpired:  # It waits for its background tasks.
            self.process.terminate()
            self.process.wait(TIMEOUT)
        self._listener.join(TIMEOUT)
        self.api.__exit__()

    @property
    def session(self):
        return next(self.home.config.glob(f"projects/*/{self.session_id}.jsonl"))

    @property
    def shown(self):
        """The lines that plugins showed the user."""
        return [event["text"] for event in self.events if event.get("subtype") == "ui_log"]

    def say(self, prompt, *replies):
        """Returns what was sent in the turn. Its result is left in `result`."""
        self._script, before = list(replies), len(self.sent)
        self._write({"type": "user", "message": {"role": "user", "content": prompt}})
        self.result = self.next_result()
        return self.sent[before:]

    def next_result(self):
        """Waits for a turn or a command to end, also one that a plugin began."""
        return self._results.get(timeout=TIMEOUT).get("result")

    def interrupt(self):
        request = {"subtype": "interrupt"}
        self._write({"type": "control_request", "request_id": "stop", "request": request})

    def _write(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def _listen(self):
        for event in map(json.loads, self.process.stdout):
            self.events.append(event)
            if event["type"] == "result":
                self._results.put(event)
            elif event["type"] == "control_request":
                self.permissions_asked.append(event["request"].get("tool_name"))
                allow = {"behavior": "allow", "updatedInput": event["request"].get("input")}
                answer = {
                    "subtype": "success",
                    "request_id": event["request_id"],
                    "response": allow,
                }
                self._write({"type": "control_response", "response": answer})

    def _reply(self, request):
        sent = Sent([request])
        if asks_for_a_summary(request):
            self.summaries.append(sent)
            return f"<summary>{SUMMARY}</summary>"
        if not request.get("tools"):
            return '{"ok": true}'
        if self.api.caller.agent:
            self.sent_by_subagents.append(sent)
            return self.subagent(sent)
        self.sent.append(sent)
        reply = self._script.pop(0) if self._script else "ok"
        return reply(sent) if callable(reply) else reply
