"""Writes sessions record by record, in the shapes that the client writes."""

import json
import uuid
from datetime import datetime, timedelta

SESSION = "5e551000-0000-4000-8000-000000000001"
OTHER_SESSION = "5e551000-0000-4000-8000-000000000002"
ZERO = "00000000-0000-0000-0000-000000000000"
LEAF = object()


def encode(record):
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode()


def filler(label, size):
    """Tool output of about `size` characters that no other label shares."""
    lines = (f"{label} row {n} passed its checks" for n in range(size // 25 + 1))
    return "\n".join(lines)[:size]


class Builder:
    """Each method appends under `leaf` (or `parent=`), and returns the new uuid.

    Set `leaf` to an earlier uuid to rewind. `lines` holds dicts, or bytes for damage.
    """

    def __init__(self, session=SESSION, start=0):
        self.session, self.lines, self.leaf, self.count = session, [], None, start

    @classmethod
    def continuing(cls, path):
        """Goes on from the end of a file that ends with its pointer."""
        lines = [json.loads(line) for line in path.read_bytes().splitlines()]
        builder = cls(lines[-1]["sessionId"], start=uuid.UUID(lines[-1]["leafUuid"]).node + 1000)
        builder.lines, builder.leaf = lines, lines[-1]["leafUuid"]
        return builder

    def _next(self):
        self.count += 1
        return self.count

    def add(self, line):
        self.lines.append(line)

    def side(self, kind, **fields):
        self.add({"type": kind, **fields, "sessionId": self.session})

    def node(self, kind, parent=LEAF, **fields):
        number = self._next()
        time = datetime(2026, 3, 2, 9) + timedelta(seconds=10 * number)
        head = {"parentUuid": self.leaf if parent is LEAF else parent, "isSidechain": False}
        self.leaf = fields.pop("uuid", None) or str(uuid.UUID(int=number, version=4))
        stamp = {"uuid": self.leaf, "timestamp": time.isoformat(timespec="milliseconds") + "Z"}
        where = {"cwd": "/work/app", "sessionId": self.session, "version": "2.1.358"}
        self.add({**head, "type": kind, **stamp, "userType": "external", **where, **fields})
        return self.leaf

    def user(self, content, **fields):
        return self.node("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks, response=None, context=3000, **fields):
        message = {
            "id": response or f"msg_{self._next():06}",
            "type": "message",
            "role": "assistant",
            "model": "claude-opus-5-6",
            "content": [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks],
            "usage": {"input_tokens": context, "output_tokens": 20},
        }
        return self.node("assistant", message=message, **fields)

    def think(self, text, **fields):
        return self.assistant({"type": "thinking", "thinking": text, "signature": "c2ln"}, **fields)

    def call(self, name="Bash", arguments=None, call_id=None, **fields):
        """Returns the tool id."""
        call_id = f"toolu_{self._next():06}" if call_id is None else call_id
        arguments = {"command": "make check"} if arguments is None else arguments
        block = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        self.assistant(block, **fields)
        return call_id

    def result(self, call_id, output="ok", error=False, **fields):
        block = {"tool_use_id": call_id, "type": "tool_result", "content": output}
        source = self.leaf if fields.get("parent", LEAF) is LEAF else fields["parent"]
        content = [{**block, "is_error": True} if error else block]
        return self.user(content, sourceToolAssistantUUID=source, **fields)

    def exchange(self, name="Bash", arguments=None, output="ok", **fields):
        call_id = self.call(name, arguments)
        self.result(call_id, output, **fields)
        return call_id

    def parallel(self, *outputs):
        """One reply with a call for each output; None leaves that call unanswered."""
        response = f"msg_{self._next():06}"
        calls = [(self.call(response=response), self.leaf) for _ in outputs]
        for (call_id, caller), output in zip(calls, outputs, strict=True):
            if output is not None:
                self.result(call_id, output, parent=caller)
        return [call_id for call_id, _ in calls]

    def attachment(self, kind, parent=LEAF, **members):
        return self.node("attachment", parent, attachment={"type": kind, **members})

    def plugin_row(self, plugin, name, text):
        row = {"plugin": plugin, "name": name, "data": {"text": text}}
        return self.node("system", subtype="informational", content="", pluginRow=row)

    def queued(self, prompt):
        return self.attachment("queued_command", prompt=prompt, commandMode="prompt")

    def pointer(self, leaf=LEAF, **fields):
        self.side("last-prompt", leafUuid=self.leaf if leaf is LEAF else leaf, **fields)

    def snapshot(self, prompt):
        state = {"messageId": prompt, "trackedFileBackups": {}}
        self.add({"type": "file-history-snapshot", "messageId": prompt, "snapshot": state})

    def compact(self, summary, preserve=()):
        """A compaction by the client. Returns the summary's uuid."""
        metadata = {"trigger": "auto", "preTokens": 160_000}
        fields = {"subtype": "compact_boundary", "content": "Conversation compacted"}
        self.node("system", None, logicalParentUuid=self.leaf, compactMetadata=metadata, **fields)
        self.user(summary, isCompactSummary=True, isVisibleInTranscriptOnly=True)
        if preserve:
            metadata["preservedMessages"] = {"anchorUuid": self.leaf, "uuids": list(preserve)}
        return self.leaf

    def turn(self, label, size=3000):
        """A prompt, one bulky exchange and a reply. Returns the prompt's uuid."""
        prompt = self.user(f"Please handle {label} next")
        self.exchange("Bash", {"command": f"make {label}"}, filler(label, size))
        self.assistant(f"Finished {label} and verified the outcome")
        return prompt

    def turns(self, count, label="step", size=3000):
        for number in range(1, count + 1):
            self.turn(f"{label}{number:03}", size)
        return self

    def record(self, uuid):
        return next(r for r in self.lines if isinstance(r, dict) and r.get("uuid") == uuid)

    def line_of(self, uuid):
        return self.lines.index(self.record(uuid)) + 1

    def data(self):
        return b"".join((r if isinstance(r, bytes) else encode(r)) + b"\n" for r in self.lines)

    def write(self, path):
        path.write_bytes(self.data())
        return path
