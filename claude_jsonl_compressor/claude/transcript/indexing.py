"""From one parsed line to its `Record`. This is the hot loop of every command."""

from sys import intern

from .boundary import LINEAGE_KEY, Boundary
from .content import as_blocks, attachment_blocks, content_text, is_blank_text, is_blocked_prompt
from .labels import our_text
from .parsing import Json, as_object, as_text
from .record import Flag, Record, Thread
from .record_types import SYNTHETIC_MODEL, Role, role_of
from .signatures import is_whole_signature
from .speech import is_plain_result, speech_of
from .tokens import Estimator, context_in_use

_BULKY_RESULT = 200
_HASHED_CHARACTERS = 100
_USUAL_NAME = 128
_ABSENT = object()
_NODE, _PROGRESS, _CHECKPOINT = Role.NODE, Role.PROGRESS, Role.CHECKPOINT
_new = tuple.__new__
_UNSET = Record(0, 0, 0, _NODE)[Record._fields.index("uuid") :]


class Indexer:
    """Checks types inline and builds tuples whole: calls would double the cost of a record."""

    def __init__(self, estimator: Estimator, thread: Thread = Thread.MAIN) -> None:
        self._estimator, self._thread = estimator, thread
        self._types: dict[str, tuple[str, Role]] = {}
        self._tools: dict[str, tuple[str]] = {}
        # Most records repeat these values of the one before; sharing them saves a third.
        self._uuid = self._response = self._session = ""
        self._calls: tuple[str, ...] = ()

    def index(self, body: Json, line: int, offset: int, length: int, flags: int) -> Record:  # noqa: C901
        kind = body.get("type")
        if type(kind) is not str:
            kind = ""
        kind, role = self._types.get(kind) or self._types.setdefault(kind, (kind, role_of(kind)))
        session = body.get("sessionId")
        if session == self._session:
            session = self._session
        elif type(session) is str:
            session = self._session = intern(session)
        else:
            session = ""
        if role is not _NODE and role is not _PROGRESS:
            prompt = None
            if LINEAGE_KEY in body:
                flags |= Flag.LINEAGE
            if role is _CHECKPOINT:
                snapshot = as_object(body.get("snapshot"))
                prompt = as_text(body.get("snapshotMessageId") or snapshot.get("messageId"))
            return _new(Record, (line, offset, length, role, kind, flags, prompt, session, *_UNSET))

        uuid, parent = body.get("uuid"), body.get("parentUuid")
        if not uuid or type(uuid) is not str:
            return Record(line, offset, length, Role.UNKNOWN, kind, flags, None, session)
        if parent and parent == self._uuid:
            parent = self._uuid
        elif parent is None:
            flags |= 0 if "parentUuid" in body else Flag.NO_PARENT_MEMBER
        elif not parent or type(parent) is not str:
            parent, flags = None, flags | Flag.BAD_PARENT
        self._uuid = uuid
        if not self._thread.holds(body):
            flags |= Flag.SIDECHAIN
        if body.get("isMeta"):
            flags |= Flag.META
        if LINEAGE_KEY in body:
            flags |= Flag.LINEAGE
        if kind == "user" or kind == "assistant":
            return self._message(body, line, offset, length, kind, flags, parent, session)
        head = (line, offset, length, role, kind)
        if role is _PROGRESS:
            return Record(*head, flags, parent, session, uuid)
        copy_of = as_text(body.get("copyOf"))
        subtype, more, tokens = self._notice(body, kind)
        return Record(
            *head, flags | more, parent, session, uuid, subtype, tokens=tokens, copy_of=copy_of
        )

    def _speech_flags(self, body: Json) -> int:
        return speech_of(body).flags if self._thread.holds(body) else 0

    def _notice(self, body: Json, kind: str) -> tuple[str, int, int]:
        """Subtype, flags and tokens of a system record or an attachment."""
        flags = 0
        if kind == "attachment":
            subtype = as_text(as_object(body.get("attachment")).get("type"))
            sent = attachment_blocks(body)
        else:
            subtype = as_text(body.get("subtype"))
            sent = as_blocks(body.get("content")) if subtype == "local_command" else []
            if subtype == "compact_boundary":
                flags = Flag.BOUNDARY | (Flag.LINEAGE if Boundary.of(body).ours else 0)
            elif is_blocked_prompt(body):
                flags = Flag.BLOCKED
        if subtype in ("queued_command", "local_command", "hook_blocking_error"):
            flags |= self._speech_flags(body)
        return intern(subtype), flags, sum(map(self._estimator.block, sent))

    def _message(  # noqa: C901
        self,
        body: Json,
        line: int,
        offset: int,
        length: int,
        kind: str,
        flags: int,
        parent: str | None,
        session: str,
    ) -> Record:
        message = body.get("message")
        if type(message) is not dict:
            message = {}
        content = message.get("content")
        is_typed = isinstance(content, str)
        if is_typed:
            content = [{"type": "text", "text": content}]
        elif type(content) is not list:
            flags, content = flags | Flag.BAD_MESSAGE, []
        calls: tuple[str, ...] = ()
        tools: tuple[str, ...] = ()
        results: tuple[str, ...] = ()
        tokens = thinking = context = result_hash = 0
        for block in content:
            if type(block) is not dict:
                flags |= Flag.BAD_MESSAGE | Flag.UNUSUAL_BLOCK
                continue
            form = block.get("type")
            if form == "tool_use":
                call, name, arguments = block.get("id"), block.get("name"), block.get("input")
                self._calls = (call if type(call) is str else "",)
                calls += self._calls
                if type(name) is not str:
                    name = ""
                tools += self._tools.get(name) or self._tools.setdefault(name, (name,))
                if type(arguments) is not dict:
                    flags |= Flag.UNUSUAL_BLOCK
                elif "pages" in arguments:
                    flags |= Flag.PAGES
                if len(block) - ("caller" in block) != 4 or not 0 < len(name) <= _USUAL_NAME:
                    flags |= Flag.UNUSUAL_BLOCK
                size = self._estimator.tool_input(arguments)
            elif form == "tool_result":
                call, output = block.get("tool_use_id"), block.get("content")
                results += self._calls if call in self._calls else (as_text(call),)
                if type(output) is str:
                    size = self._estimator.tool_output(output)
                else:
                    size = self._estimator.block(block)
                    flags |= _nested_flags(output)
                    output = "" if flags & Flag.IMAGE else content_text(output)
                if size and (characters := len(output)) >= _BULKY_RESULT:
                    result_hash = hash((characters, output[:: characters // _HASHED_CHARACTERS]))
                if (failed := block.get("is_error", _ABSENT)) is _ABSENT:
                    flags |= Flag.UNUSUAL_BLOCK if len(block) != 3 else 0
                elif failed is not False or len(block) != 4:
                    is_usual = failed is True and len(block) == 4 and output.strip()
                    flags |= (Flag.ERROR if failed else 0) | (0 if is_usual else Flag.UNUSUAL_BLOCK)
            elif form == "thinking" or form == "redacted_thinking":
                size = self._estimator.thinking(block)
                thinking = thinking + size if thinking else size
                signed = is_whole_signature(block.get("signature")) or block.get("data")
                flags |= Flag.THINKING if signed else Flag.THINKING | Flag.UNSIGNED_THINKING
                if len(block) != 3 or type(block.get("thinking")) is not str:
                    flags |= Flag.UNUSUAL_BLOCK
            elif form == "text":
                if not isinstance(text := block.get("text"), str):
                    text = ""
                size = self._estimator.prose(text)
                flags |= Flag.TEXT if text and not text.isspace() else Flag.BLANK_TEXT
                if len(block) != 2 or not text:
                    flags |= Flag.UNUSUAL_BLOCK
            else:
                size = self._estimator.block(block)
                flags |= Flag.UNUSUAL_BLOCK | (Flag.IMAGE if form in ("image", "document") else 0)
            tokens = tokens + size if tokens else size
        response, copy_of = "", as_text(body["copyOf"]) if "copyOf" in body else ""
        by_mod = body.get("rowSource") == "hook" and "hookFeedback" not in body
        if by_mod or body.get("madeBy") == "other":
            flags |= Flag.BUILT
        if kind == "assistant":
            if (named := message.get("id")) != self._response or not named:
                self._response = named if named and type(named) is str else self._uuid
            response = self._response
            context = context_in_use(message.get("usage") or body.get("usage"))
            if message.get("model") == SYNTHETIC_MODEL or body.get("isApiErrorMessage"):
                flags |= Flag.SYNTHETIC
        elif body.get("isCompactSummary") or (flags & Flag.BUILT and _is_ours(body)):
            flags |= Flag.SUMMARY | (Flag.OURS if _is_ours(body) else 0)
        elif is_typed or not is_plain_result(body, content):
            flags |= self._speech_flags(body)
        return _new(
            Record,
            (
                line, offset, length, _NODE, kind, flags, parent, session, self._uuid, "",
                response, calls, tools, results, tokens, thinking, context, result_hash, copy_of,
            ),
        )  # fmt: skip


def _is_ours(body: Json) -> bool:
    found = our_text(body)
    return found is not None and found.is_whole_summary


def _nested_flags(content: object) -> int:
    kinds = [block.get("type") for block in as_blocks(content)]
    image = Flag.IMAGE if "image" in kinds or "document" in kinds else 0
    blank = Flag.BLANK_IN_RESULT if any(map(is_blank_text, as_blocks(content))) else 0
    is_usual = type(content) is list and not blank and all(kind == "text" for kind in kinds)
    unusual = 0 if is_usual and all(len(b) == 2 for b in as_blocks(content)) else Flag.UNUSUAL_BLOCK
    return image | blank | unusual | (Flag.TOOL_REFERENCE if "tool_reference" in kinds else 0)
