"""Turns one parsed line into its `Record`: links, flags and a token estimate."""

from functools import lru_cache
from typing import Any

from .boundary import LINEAGE_KEY, Boundary
from .content import (
    as_blocks,
    attachment_blocks,
    content_text,
    is_blank_text,
    is_blocked_prompt,
    is_display_only,
    is_whole_signature,
)
from .labels import our_text
from .parsing import Json, as_object, as_text
from .record import Flag, Record, Thread
from .record_types import LINKED_ROLES, SYNTHETIC_MODEL, Role, role_of
from .speech import is_plain_result, speech_of
from .tokens import Estimator, context_in_use

_BULKY_RESULT_CHARACTERS = 200  # A shorter result is not worth looking for twice.
_HASHED_CHARACTERS = 100
_LONGEST_USUAL_TOOL_NAME = 128
_NOTICES_WITH_SPEECH = ("queued_command", "local_command", "hook_blocking_error")


@lru_cache(maxsize=256)
def _shared(value: Any) -> Any:
    """Return an equal value that a recent record holds. Sharing saves a third of the index."""
    return value


@lru_cache
def _type_and_role(kind: str) -> tuple[str, Role]:
    return kind, role_of(kind)


class Indexer:
    """Indexes each line by itself: no record depends on those before it."""

    def __init__(self, estimator: Estimator, thread: Thread = Thread.MAIN) -> None:
        self._estimator = estimator
        self._thread = thread

    def index(self, body: Json, line: int, offset: int, length: int, flags: int) -> Record:
        kind, role = _type_and_role(as_text(body.get("type")))
        session = _shared(as_text(body.get("sessionId")))
        lineage = Flag.LINEAGE if LINEAGE_KEY in body else 0
        if role not in LINKED_ROLES:
            prompt = _prompt_of_checkpoint(body) if role is Role.CHECKPOINT else None
            return Record(line, offset, length, role, kind, flags | lineage, prompt, session)
        uuid = _shared(as_text(body.get("uuid")))
        if not uuid:
            return Record(line, offset, length, Role.UNKNOWN, kind, flags, session=session)
        parent = _shared(as_text(body.get("parentUuid"))) or None

        facts = _Facts(self._estimator, flags | lineage)
        if parent is None:
            facts.flags |= _root_flags(body)
        if body.get("isMeta"):
            facts.flags |= Flag.META
        if not self._thread.holds(body):
            facts.flags |= Flag.SIDECHAIN
        if copy_of := as_text(body.get("copyOf")):
            facts.flags |= Flag.COPY
        if kind == "assistant":
            facts.read_reply(body)
        elif kind == "user":
            facts.read_user_message(body)
        elif role is not Role.PROGRESS:
            facts.read_notice(body)
        return Record(
            line,
            offset,
            length,
            role,
            kind,
            facts.flags,
            parent,
            session,
            uuid,
            facts.subtype,
            facts.response,
            facts.calls,
            facts.tools,
            facts.results,
            facts.tokens,
            facts.thinking_tokens,
            facts.context,
            facts.result_hash,
            copy_of,
        )


def _prompt_of_checkpoint(body: Json) -> str:
    snapshot = as_object(body.get("snapshot"))
    return as_text(body.get("snapshotMessageId") or snapshot.get("messageId"))


def _root_flags(body: Json) -> int:
    """Return why a record has no usable parent. A true root has `null` there."""
    if "parentUuid" not in body:
        return Flag.NO_PARENT_MEMBER
    return 0 if body["parentUuid"] is None else Flag.BAD_PARENT


class _Facts:
    """Collects what the index keeps of one record's content. `Record` explains the fields."""

    def __init__(self, estimator: Estimator, flags: int) -> None:
        self._estimator = estimator
        self.flags = flags
        self.subtype = self.response = ""
        self.calls: tuple[str, ...] = ()
        self.tools: tuple[str, ...] = ()
        self.results: tuple[str, ...] = ()
        self.tokens = self.thinking_tokens = self.context = self.result_hash = 0

    def read_reply(self, body: Json) -> None:
        message = as_object(body.get("message"))
        self._read_message(body, message.get("content"))
        self.response = _shared(as_text(message.get("id")) or body["uuid"])
        self.context = context_in_use(message.get("usage") or body.get("usage"))
        if message.get("model") == SYNTHETIC_MODEL or body.get("isApiErrorMessage"):
            self.flags |= Flag.SYNTHETIC

    def read_user_message(self, body: Json) -> None:
        content = as_object(body.get("message")).get("content")
        self._read_message(body, content)
        if body.get("isCompactSummary") or (self.flags & Flag.BUILT and _is_our_summary(body)):
            self.flags |= Flag.SUMMARY | (Flag.OURS if _is_our_summary(body) else 0)
        elif not is_plain_result(body, content):
            self._read_speech(body)

    def read_notice(self, body: Json) -> None:
        """Read a system record or an attachment."""
        if body["type"] == "attachment":
            self.subtype = _shared(as_text(as_object(body.get("attachment")).get("type")))
            self.tokens = sum(map(self._estimator.block, attachment_blocks(body)))
        else:
            self.subtype = _shared(as_text(body.get("subtype")))
            if self.subtype == "local_command" and not is_display_only(body):
                self.tokens = sum(map(self._estimator.block, as_blocks(body.get("content"))))
            elif self.subtype == "compact_boundary":
                self.flags |= Flag.BOUNDARY | (Flag.LINEAGE if Boundary.of(body).ours else 0)
            elif is_blocked_prompt(body):
                self.flags |= Flag.BLOCKED
        if self.subtype in _NOTICES_WITH_SPEECH or "pluginRow" in body:
            self._read_speech(body)

    def _read_speech(self, body: Json) -> None:
        if not self.flags & Flag.SIDECHAIN:
            self.flags |= speech_of(body).flags

    def _read_message(self, body: Json, content: object) -> None:
        by_mod = body.get("rowSource") == "hook" and "hookFeedback" not in body
        if by_mod or body.get("madeBy") == "other":
            self.flags |= Flag.BUILT
        if isinstance(content, list):
            for block in content:
                self._read_block(block)
        elif isinstance(content, str):
            self._read_block({"type": "text", "text": content})
        else:
            self.flags |= Flag.BAD_MESSAGE

    def _read_block(self, block: object) -> None:
        """Each reader returns whether its block has only the members that the client writes."""
        if not isinstance(block, dict):
            self.flags |= Flag.BAD_MESSAGE | Flag.UNUSUAL_BLOCK
            return
        match block.get("type"):
            case "tool_use":
                is_usual = self._read_call(block)
            case "tool_result":
                is_usual = self._read_result(block)
            case "text":
                is_usual = self._read_text(block)
            case "thinking" | "redacted_thinking":
                is_usual = self._read_thinking(block)
            case other:
                is_usual = False
                self.tokens += self._estimator.block(block)
                if other in ("image", "document"):
                    self.flags |= Flag.IMAGE
        if not is_usual:
            self.flags |= Flag.UNUSUAL_BLOCK

    def _read_call(self, block: Json) -> bool:
        name, arguments = as_text(block.get("name")), block.get("input")
        self.calls += _shared((as_text(block.get("id")),))
        self.tools += _shared((name,))
        self.tokens += self._estimator.tool_input(arguments)
        if not isinstance(arguments, dict):
            return False
        if "pages" in arguments:
            self.flags |= Flag.PAGES
        members = 5 if "caller" in block else 4
        return len(block) == members and 0 < len(name) <= _LONGEST_USUAL_TOOL_NAME

    def _read_result(self, block: Json) -> bool:
        self.results += _shared((as_text(block.get("tool_use_id")),))
        output = block.get("content")
        if isinstance(output, str):
            tokens = self._estimator.tool_output(output)
        else:
            tokens = self._estimator.block(block)
            self.flags |= _nested_flags(output)
            output = "" if self.flags & Flag.IMAGE else content_text(output)
        self.tokens += tokens
        if tokens and len(output) >= _BULKY_RESULT_CHARACTERS:
            self.result_hash = hash((len(output), output[:: len(output) // _HASHED_CHARACTERS]))
        if "is_error" not in block:
            return len(block) == 3
        failed = block["is_error"]
        if failed:
            self.flags |= Flag.ERROR
        return len(block) == 4 and (failed is False or (failed is True and bool(output.strip())))

    def _read_text(self, block: Json) -> bool:
        text = as_text(block.get("text"))
        self.tokens += self._estimator.prose(text)
        self.flags |= Flag.TEXT if text and not text.isspace() else Flag.BLANK_TEXT
        return len(block) == 2 and bool(text)

    def _read_thinking(self, block: Json) -> bool:
        tokens = self._estimator.thinking(block)
        self.tokens += tokens
        self.thinking_tokens += tokens
        self.flags |= Flag.THINKING
        if not (is_whole_signature(block.get("signature")) or block.get("data")):
            self.flags |= Flag.UNSIGNED_THINKING
        return len(block) == 3 and type(block.get("thinking")) is str


def _is_our_summary(body: Json) -> bool:
    found = our_text(body)
    return found is not None and found.is_whole_summary


def _nested_flags(content: object) -> int:
    """Return the flags for a tool result whose content is not a string."""
    flags = 0 if isinstance(content, list) else Flag.UNUSUAL_BLOCK
    for block in as_blocks(content):
        kind = block.get("type")
        if kind != "text" or len(block) != 2:
            flags |= Flag.UNUSUAL_BLOCK
        if kind in ("image", "document"):
            flags |= Flag.IMAGE
        elif kind == "tool_reference":
            flags |= Flag.TOOL_REFERENCE
        elif is_blank_text(block):
            flags |= Flag.BLANK_IN_RESULT | Flag.UNUSUAL_BLOCK
    return flags
