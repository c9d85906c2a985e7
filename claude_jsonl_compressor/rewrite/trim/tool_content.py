"""What may go from tool calls and their results."""

import re
from collections.abc import Iterator

from ...claude.transcript import Flag, Record, Transcript
from ...claude.transcript.content import as_blocks, blocks, blocks_of_type, content_text
from ...claude.transcript.exchanges import Calls
from ...claude.transcript.parsing import Json, as_object, as_text, encode
from ...claude.transcript.record_types import (
    EDITING_TOOLS,
    PLANNING_TOOLS,
    REPORTING_TOOLS,
    SHELL_TOOLS,
    VERBATIM_TOOLS,
)
from ...claude.transcript.spans import DELETE, Edit
from ...claude.transcript.speech import person_words
from ...claude.transcript.tool_output import COMMITTING
from ...history.rounds import Anchor
from .removal import Rank, Removal, RemovalKind
from .sizes import characters
from .stubs import (
    ERROR_EXCERPT,
    INPUT_KEY,
    LEAST_GAIN,
    MEDIA,
    REPORT_EXCERPT,
    SPARED,
    bulky_members,
    input_stub,
    result_stub,
)

_COPY = "toolUseResult"
_DROP_COPY = (Edit((_COPY,), DELETE),)
_BULKY_COPY = 1000
_SLIGHT = 80  # Characters, too few for a stub to gain anything.
_MORE_THAN_RESULTS = Flag.TEXT | Flag.IMAGE
# A copy with one of these is how the client finds a subagent or a background task again.
_STATE_MEMBERS = ("agentId", "backgroundTaskId", "task", "taskId")
_INPUT_RANKS = {"TodoWrite": Rank.SUPERSEDED, **dict.fromkeys(PLANNING_TOOLS, Rank.PRECIOUS)}
_INTERJECTION = re.compile(r"<system-reminder>\s*The user sent")


class ToolContent:
    """Must be shown the records newest first, the recent ones too."""

    def __init__(self, transcript: Transcript, live: list[Record], sparing: bool) -> None:
        """`sparing` leaves the newest plan, and all but long errors and reports."""
        self._transcript, self._sparing = transcript, sparing
        self.slight = transcript.estimator.tool_output(" " * _SLIGHT)  # In tokens.
        self._calls = Calls(transcript, live)
        failed = (call for r in transcript.among(live, Flag.ERROR) for call in r.results)
        self._failed_commands = {as_text(self._calls.input(call).get("command")) for call in failed}
        self._later_outputs: set[int] = set()
        self._later_files: set[tuple[str, str]] = set()
        used = {tool for caller in self._calls.callers.values() for tool in caller.tools}
        self._current = set(_newest_calls(live, used & {"TodoWrite"}))
        self._current.update(_newest_calls(live, used & PLANNING_TOOLS) if sparing else ())

    def inputs(self, record: Record, body: Json, anchor: Anchor) -> Iterator[Removal]:
        for index, block in enumerate(blocks(body)):
            if block.get("type") != "tool_use":
                continue
            tool, arguments = as_text(block.get("name")), as_object(block.get("input"))
            if tool in VERBATIM_TOOLS or as_text(block.get("id")) in self._current:
                continue
            removed = bulky_members(tool, arguments)
            if "command" in removed and tool in SHELL_TOOLS and self._is_on_record(arguments):
                removed.remove("command")
            if not removed:
                continue
            kept = {name: value for name, value in arguments.items() if name not in removed}
            kept[INPUT_KEY] = input_stub(arguments, removed, anchor)
            path = ("message", "content", index, "input")
            edits = [Edit((*path, name), DELETE) for name in removed if name != INPUT_KEY]
            edits.append(Edit((*path, INPUT_KEY), kept[INPUT_KEY]))
            tokens, saved = self._saving(record, body, block, {**block, "input": kept})
            if saved >= LEAST_GAIN:
                rank = _INPUT_RANKS.get(tool, Rank.ORDINARY)
                yield Removal(record, RemovalKind.INPUT, rank, tokens, saved, tuple(edits))

    def _is_on_record(self, arguments: Json) -> bool:
        """A later summary's ledger lists commits, and commands that failed until they passed."""
        command = as_text(arguments.get("command"))
        return command in self._failed_commands or bool(COMMITTING.search(command))

    def is_slight_result(self, record: Record) -> bool:
        is_plain = bool(record.results) and not record.flags & _MORE_THAN_RESULTS
        return is_plain and record.tokens <= self.slight

    def results(self, record: Record, body: Json, anchor: Anchor) -> Iterator[Removal]:
        if record.flags & Flag.PERSON and _person_speaks_in_results(body, self._transcript):
            return
        copy, stubbed, disposable = _copy_edits(body), False, True
        for index, block in enumerate(blocks(body)):
            if block.get("type") != "tool_result":
                continue
            call = as_text(block.get("tool_use_id"))
            tool = self._calls.tool(call)
            disposable = disposable and (tool in EDITING_TOOLS or tool in SHELL_TOOLS)
            rank = self._rank(record, block, tool)
            if tool in VERBATIM_TOOLS or call in self._current or self.is_slight_result(record):
                continue
            if (content := self._stub(block, tool, rank, anchor)) is None:
                continue
            tokens, saved = self._saving(record, body, block, {**block, "content": content})
            if saved >= LEAST_GAIN:
                edit = Edit(("message", "content", index, "content"), content)
                yield Removal(record, RemovalKind.RESULT, rank, tokens, saved, (edit, *copy))
                stubbed = True
        if copy and disposable and not stubbed and characters(body[_COPY]) > _BULKY_COPY:
            yield Removal(record, RemovalKind.COPY, Rank.ORDINARY, 0, 0, copy)

    def _stub(self, block: Json, tool: str, rank: Rank, anchor: Anchor) -> object:
        content = block.get("content")
        if isinstance(content, str):
            if len(content) <= LEAST_GAIN:
                return None
            kinds, text = set(), content
        else:
            kinds = {as_text(part.get("type")) for part in as_blocks(content)}
            text = content_text(content)
        if "tool_reference" in kinds or _has_interjection(text):
            return None
        excerpt = ERROR_EXCERPT if block.get("is_error") else REPORT_EXCERPT
        excerpt *= rank is Rank.PRECIOUS
        if self._sparing and len(text) <= SPARED * excerpt and kinds.isdisjoint(MEDIA):
            return None
        return result_stub(content, tool, anchor, excerpt)

    def _rank(self, record: Record, block: Json, tool: str) -> Rank:
        repeated = len(record.results) == 1 and record.result_hash in self._later_outputs
        if record.result_hash:
            self._later_outputs.add(record.result_hash)
        if block.get("is_error") or tool in REPORTING_TOOLS or tool in PLANNING_TOOLS:
            return Rank.PRECIOUS
        if not self._sparing and tool in ("Read", "Write"):
            repeated |= self._is_read_again(as_text(block.get("tool_use_id")), record, tool)
        return Rank.SUPERSEDED if repeated else Rank.ORDINARY

    def _is_read_again(self, call: str, result: Record, tool: str) -> bool:
        arguments = self._calls.input(call)
        path = as_text(arguments.get("file_path"))
        part = [arguments[name] for name in ("offset", "limit", "pages") if arguments.get(name)]
        key = (path, encode(part and [arguments.get("offset"), *part]).decode())
        again = key in self._later_files or (path, "[]") in self._later_files
        if result.result_hash or tool == "Write":  # Not for a mere "unchanged" notice.
            self._later_files.add(key)
        return again

    def _saving(self, record: Record, body: Json, old: Json, new: Json) -> tuple[int, int]:
        weigh = self._transcript.estimator.block
        tokens = record.tokens if len(body["message"]["content"]) == 1 else weigh(old)
        return tokens - weigh(new), characters(old) - characters(new)


def _has_interjection(text: str) -> bool:
    return "<" in text and bool(_INTERJECTION.search(text))  # One character is far quicker to find.


def _newest_calls(live: list[Record], tools: set[str]) -> Iterator[str]:
    """Back to the last one that took effect."""
    if not tools:
        return
    succeeded: set[str] = set()
    for record in reversed(live):
        if record.results and not record.flags & Flag.ERROR:
            succeeded.update(record.results)
        for call, tool in zip(record.calls[::-1], record.tools[::-1], strict=True):
            if tool in tools:
                yield call
                if call in succeeded:
                    return
            succeeded.discard(call)


def _person_speaks_in_results(body: Json, transcript: Transcript) -> bool:
    """Not merely in a text block beside them, which no stub touches."""
    results = {**body, "message": {"content": blocks_of_type(body, "tool_result")}}
    return bool(person_words(results, transcript.questions))


def _copy_edits(body: Json) -> tuple[Edit, ...]:
    if _COPY not in body:
        return ()
    copy = as_object(body[_COPY])
    if not any(name in copy for name in _STATE_MEMBERS):
        return _DROP_COPY
    return tuple(
        Edit((_COPY, name), type(value)())
        for name, value in copy.items()
        if isinstance(value, str | list) and characters(value) > _BULKY_COPY
    )
