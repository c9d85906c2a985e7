"""What the two ends of a session file tell, at a cost that does not grow with the file."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_WINDOW = 64 * 1024
# One pasted image or logged request can push the last reply out of the first window.
_WIDE_WINDOW = 2 * 1024 * 1024
_TITLE_LENGTH = 200
_USAGE_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_COMMAND = re.compile(r"<command-name>([^<]*)</command-name>")
_MACHINE_TEXT = re.compile(r"\s*(<[a-z][a-z_-]*>|\[Request interrupted|Caveat: )")


@dataclass(frozen=True, slots=True)
class Ends:
    """The whole records at each end, in file order. In a short file the two overlap."""

    head: list[Json]
    tail: list[Json]

    def last_text(self, kind: str, key: str) -> str | None:
        for record in reversed(self.head + self.tail):
            if record.get("type") == kind and isinstance(text := record.get(key), str):
                return text
        return None

    def directory(self) -> str | None:
        values = (record.get("cwd") for record in self.head + self.tail)
        return next((value for value in values if value and isinstance(value, str)), None)


def read_ends(path: Path) -> Ends:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        # The record that the window cuts is read to its end: a boundary's list can be long.
        head = _records(file.read(_WINDOW) + file.readline(_WIDE_WINDOW))
        if file.tell() >= size:
            return Ends(head, head)
        for window in (_WINDOW, _WIDE_WINDOW):
            start = max(size - window - 1, 0)
            file.seek(start)
            data = file.read(size - start)
            tail = _records(data.partition(b"\n")[2] if start else data)
            if any(map(_is_reply, tail)):
                break
        return Ends(head, tail)


def read_object(path: Path) -> Json:
    """A small JSON file of the client's; empty if it is absent or damaged."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _parsed(file.read(_WIDE_WINDOW))
    return {}


def title_of(path: Path, ends: Ends) -> str | None:
    """In the order of the client's resume picker."""
    for text in _title_candidates(path, ends):
        if isinstance(text, str) and (title := _one_line(text)):
            return title
    return None


def context_tokens(ends: Ends) -> int | None:
    """The context in use at the last reply, or after a compaction that made that figure stale."""
    reply: Json | None = None
    for record in reversed(ends.tail):
        if _is_boundary(record):
            return (
                _usage(reply) if reply and not _preserves(record, reply) else _post_tokens(record)
            )
        if reply is None and _is_reply(record):
            reply = record
    if reply is None:
        return None
    # Our own boundary stands at the top of the file, before the records that it preserves.
    for record in ends.head:
        if _is_boundary(record) and _preserves(record, reply):
            return _post_tokens(record)
    return _usage(reply)


def _title_candidates(path: Path, ends: Ends) -> Iterator[object]:
    yield ends.last_text("custom-title", "customTitle")
    yield read_object(path.parent / path.stem / "custom-title.json").get("customTitle")
    yield ends.last_text("ai-title", "aiTitle")
    yield ends.last_text("last-prompt", "lastPrompt")
    yield ends.last_text("summary", "summary")
    prompts = [text for record in ends.head for text in _prompt_texts(record)]
    yield from (text for text in prompts if not _MACHINE_TEXT.match(text))
    yield from (command[1] for command in map(_COMMAND.search, prompts) if command)


def _prompt_texts(record: Json) -> Iterator[str]:
    machine_flags = ("isMeta", "isCompactSummary", "isSidechain")
    if record.get("type") != "user" or any(map(record.get, machine_flags)):
        return
    content = _member(record, "message").get("content")
    for block in content if isinstance(content, list) else [{"text": content}]:
        text = block.get("text") if isinstance(block, dict) else None
        if isinstance(text, str):
            yield text


def _one_line(text: str) -> str:
    """Control characters and lone surrogates would reach a terminal, or break an encoder."""
    text = re.sub("[\x00-\x1f\x7f-\x9f]", " ", re.sub("[\ud800-\udfff]", "\ufffd", text))
    return " ".join(text.split())[:_TITLE_LENGTH]


def _records(data: bytes) -> list[Json]:
    return [record for record in map(_parsed, data.split(b"\n")) if record]


def _parsed(data: bytes) -> Json:
    try:
        value = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _member(value: Json, key: str) -> Json:
    member = value.get(key)
    return member if isinstance(member, dict) else {}


def _is_reply(record: Json) -> bool:
    return (
        record.get("type") == "assistant"
        and not record.get("isSidechain")
        and not record.get("isApiErrorMessage")
        and _member(record, "message").get("model") != "<synthetic>"
    )


def _is_boundary(record: Json) -> bool:
    return record.get("subtype") == "compact_boundary" and not record.get("isSidechain")


def _preserves(boundary: Json, reply: Json) -> bool:
    uuids = _member(_member(boundary, "compactMetadata"), "preservedMessages").get("uuids")
    return isinstance(uuids, list) and reply.get("uuid") in uuids


def _count(value: object) -> int:
    return value if type(value) is int and 0 < value < 2**53 else 0


def _post_tokens(boundary: Json) -> int | None:
    return _count(_member(boundary, "compactMetadata").get("postTokens")) or None


def _usage(reply: Json) -> int | None:
    usage = _member(_member(reply, "message"), "usage") or _member(reply, "usage")
    return sum(_count(usage.get(key)) for key in _USAGE_KEYS) or None
