"""A Messages API on loopback that answers as a test tells it to, and keeps every request."""

import contextlib
import gzip
import json
import re
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
API_KEY = "mock-key"


@dataclass(frozen=True)
class Response:
    """A reply with more to say than its blocks. `usage` overrides the computed figures."""

    content: str | Sequence[Json] = "ok"
    stop_reason: str | None = None
    usage: Json = field(default_factory=dict)


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str = "mock failure"
    kind: str = "invalid_request_error"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Stall:
    """Send nothing until `api.release()`, the mock's end or `seconds`; then send `then`."""

    seconds: float = 300
    then: "Answer" = "ok"


Answer = str | Json | Sequence[Json] | Response | HttpError | Stall
Reply = Callable[[Json], Answer]


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def thinking(words: str) -> Json:
    return {"type": "thinking", "thinking": words, "signature": "c2ln"}


def tool_call(name: str, /, **arguments: Any) -> Json:
    call = f"toolu_{uuid.uuid4().hex[:24]}"
    return {"type": "tool_use", "id": call, "name": name, "input": arguments}


class Script:
    """Gives its answers in order to the conversation's requests, and "ok" to all others.

    The client's side requests (a title, say) offer no tools and use up no answer.
    """

    def __init__(self, *answers: Answer) -> None:
        self.answers = list(answers)

    def add(self, *answers: Answer) -> None:
        self.answers.extend(answers)

    def __call__(self, request: Json) -> Answer:
        return self.answers.pop(0) if self.answers and request.get("tools") else "ok"


class MockApi(ThreadingHTTPServer):
    """Use as a context manager. `reply` is an answer, or a function from request to answer."""

    def __init__(self, reply: Reply | Answer = "ok") -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply = reply
        self.requests: list[Json] = []
        self.caller = threading.local()  # Its `agent` names the subagent that is asking, if any.
        self.stalled = threading.Event()
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.release()
        self.shutdown()
        self.server_close()

    def release(self) -> None:
        self.released.set()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    @property
    def env(self) -> dict[str, str]:
        """The variables that point the client, or the SDK, at this mock and nowhere else."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    @property
    def conversation_requests(self) -> list[Json]:
        return [request for request in self.requests if request.get("tools")]

    def answer(self, request: Json) -> Response | HttpError:
        self.requests.append(request)
        answer = self.reply(request) if callable(self.reply) else self.reply
        while isinstance(answer, Stall):
            self.stalled.set()
            self.released.wait(answer.seconds)
            answer = answer.then
        if isinstance(answer, Response | HttpError):
            return answer
        return Response([answer] if isinstance(answer, dict) else answer)


class _Handler(BaseHTTPRequestHandler):
    server: MockApi

    def log_message(self, *_: object) -> None:
        pass

    def send(self, body: str, status: int = 200, **headers: str) -> None:
        with contextlib.suppress(ConnectionError):  # A stalled caller may have given up.
            self.send_response(status)
            for name, value in {"content-type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        # Vertex and Bedrock have paths of their own. A client does without Bedrock's binary stream.
        if not re.search(r"/v1/messages|[rR]awPredict$|/invoke$", self.path):
            return self.send_error(404)
        self.server.caller.agent = self.headers.get("x-claude-code-agent-id")
        request = json.loads(gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw)
        if re.search("count.tokens", self.path):
            return self.send(json.dumps({"input_tokens": _tokens(request)}))
        answer = self.server.answer(request)
        if isinstance(answer, HttpError):
            error = {"type": "error", "error": {"type": answer.kind, "message": answer.message}}
            return self.send(json.dumps(error), answer.status, **answer.headers)
        message = _message(request, answer)
        if not request.get("stream"):
            return self.send(json.dumps(message))
        events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message))
        return self.send("".join(events), **{"content-type": "text/event-stream"})


def _tokens(request: Json) -> int:
    return len(json.dumps(request.get("messages", []))) // 4


def _message(request: Json, answer: Response) -> Json:
    content = [text(answer.content)] if isinstance(answer.content, str) else list(answer.content)
    calls_tool = any(block["type"] == "tool_use" for block in content)
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model", "claude-opus-5-6"),
        "content": content,
        "stop_reason": answer.stop_reason or ("tool_use" if calls_tool else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": _tokens(request), "output_tokens": 20, **answer.usage},
    }


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, deltas = {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
        elif block["type"] == "thinking":
            start = {**block, "thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block.get("signature", "c2ln")},
            ]
        else:
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}
