"""One step as rows: by handle where it is light, and rebuilt with stubs where it is bulky."""

from dataclasses import dataclass, field

from ...claude.transcript import Flag, Record, Transcript
from ...claude.transcript.content import (
    attachment_blocks,
    blocks_of_type,
    content_text,
    message_text,
)
from ...claude.transcript.mod_rows import labelled
from ...claude.transcript.parsing import Json, as_object, as_text
from ...history.rounds import STUB, Anchor
from ..carried_state import is_our_hook_output, is_start_hook
from ..trim.stubs import INPUT_KEY, bulky_members, excerpt_stub, input_stub, result_stub
from .steps import Offered, Step

# In tokens. The model has yet to read the newest results, and would only run the tools again.
_BULKY, _BULKY_UNREAD, _BULKY_TEXT, _BULKY_INPUT = 400, 4000, 2500, 800
_LEAST_GAIN = 1.25
_MOST_UNREAD_IMAGES = 20_000
# What the client announces again is not among these.
_TOLD_ONCE = ("queued_command", "hook_additional_context", "hook_blocking_error", "nested_memory")
_TYPED = "The user sent this message while the step above ran:\n"


@dataclass(slots=True)
class Kept:
    rows: list[Json] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)  # Those that the rows stand for.
    tokens: int = 0

    def extend(self, other: "Kept") -> None:
        self.rows += other.rows
        self.records += other.records
        self.tokens += other.tokens


def built(role: str, text: str, **blocks: list[Json]) -> Json:
    return {"role": role, "text": text, "toolUses": [], **blocks}


def whole(row: Offered) -> Kept:
    return Kept([{"handle": row.record.uuid}], [row.record, *row.hanging], row.tokens)


class Shrinker:
    def __init__(self, transcript: Transcript, round_: int) -> None:
        self._transcript, self._round = transcript, round_

    def kept(self, step: Step, *, unread: bool = False) -> Kept:
        replies = [row for row in step if row.record.response and not row.is_only_thinking]
        answers = [row for row in step if not row.record.response]
        limit = max(_BULKY_UNREAD // max(len(answers), 1), _BULKY) if unread else _BULKY
        fragile = [row for row in answers if self._is_fragile(row, step, unread)]
        rebuilds = any(row.record.flags & Flag.THINKING for row in replies) or (
            not fragile and any(map(self._is_bulky_reply, replies))
        )
        kept = Kept()
        if rebuilds:
            # As one row, since each built row is a reply of its own. A result kept by its handle
            # would name the old call, and a resume would follow that into the old history.
            kept.extend(self._reply(replies))
            kept.extend(self._answers(answers, step, limit, unread))
        rebuilt = [*replies, *answers] if rebuilds else []
        for row in [] if rebuilds else step:
            if row in replies or row in fragile:
                kept.extend(whole(row))
            elif row in answers:
                bulky = row.tokens > limit * _LEAST_GAIN or self.has_reminder(row)
                kept.extend(self._answers([row], step, limit, unread) if bulky else whole(row))
                rebuilt += [row] * bulky
        for row in rebuilt:
            kept.extend(self._restated(row, unread))
        return kept

    def has_reminder(self, row: Offered) -> bool:
        """Whether our hook's copy of the user's words hangs on it. The recap has them too."""
        return any(is_our_hook_output(self._transcript, record) for record in row.hanging)

    def has_pasted_image(self, row: Offered) -> bool:
        queued = (record for record in row.hanging if record.flags & Flag.PERSON)
        sent = (b for record in queued for b in attachment_blocks(self._transcript.body(record)))
        pasted = row.record.flags & Flag.PERSON and row.record.flags & Flag.IMAGE
        return bool(pasted) or any(block.get("type") in ("image", "document") for block in sent)

    def _is_fragile(self, row: Offered, step: Step, unread: bool) -> bool:
        """Whether rebuilding would lose what text cannot say, or take words from their speaker."""
        if row.record.flags & (Flag.PERSON | Flag.TOOL_REFERENCE) or self.has_pasted_image(row):
            return True
        images = sum(each.record.tokens for each in step if each.record.flags & Flag.IMAGE)
        shows_image = row.record.flags & Flag.IMAGE and images <= _MOST_UNREAD_IMAGES
        loads_skill = any(record.is_message for record in row.hanging)
        return unread and bool(shows_image or loads_skill)

    def _is_bulky_reply(self, row: Offered) -> bool:
        limit = _BULKY_INPUT if row.record.calls else _BULKY_TEXT
        return row.tokens > limit * _LEAST_GAIN or self.has_reminder(row)

    def _reply(self, rows: list[Offered]) -> Kept:
        texts, uses, estimator = [], [], self._transcript.estimator
        for record in (row.record for row in rows):
            body = self._transcript.body(record)
            texts.append(self._excerpt(message_text(body), record, _BULKY_TEXT))
            uses += [self._use(call, record) for call in blocks_of_type(body, "tool_use")]
        text = "\n\n".join(each for each in texts if each.strip())
        tokens = estimator.prose(text) + sum(estimator.tool_input(use["input"]) for use in uses)
        return Kept([built("assistant", text, toolUses=uses)], [r.record for r in rows], tokens)

    def _use(self, call: Json, record: Record) -> Json:
        tool, arguments = as_text(call.get("name")), as_object(call.get("input"))
        bulky = self._transcript.estimator.tool_input(arguments) > _BULKY_INPUT
        if bulky and (removed := bulky_members(tool, arguments)):
            stub = input_stub(arguments, removed, self._anchor(record))
            arguments = {k: v for k, v in arguments.items() if k not in removed} | {INPUT_KEY: stub}
        return {"tool_use_id": call.get("id"), "tool": tool, "input": arguments}

    def _answers(self, rows: list[Offered], step: Step, limit: int, unread: bool) -> Kept:
        tools = {
            c: t for row in step for c, t in zip(row.record.calls, row.record.tools, strict=True)
        }
        results: list[Json] = []
        texts, estimator = [], self._transcript.estimator
        for record in (row.record for row in rows):
            body = self._transcript.body(record)
            said = message_text(body)
            texts.append(said if record.flags & Flag.PERSON else self._excerpt(said, record, limit))
            for result in blocks_of_type(body, "tool_result"):
                call, content = as_text(result.get("tool_use_id")), result.get("content")
                output = content_text(content)
                if not record.flags & Flag.PERSON:
                    if record.flags & Flag.IMAGE or estimator.tool_output(output) > limit:
                        length = self._length(output, limit if unread else limit // 2)
                        anchor = self._anchor(record, output)
                        output = content_text(result_stub(content, tools[call], anchor, length))
                failed = bool(result.get("is_error"))
                results.append({"tool_use_id": call, "text": output, "isError": failed})
        text = "\n\n".join(each for each in texts if each.strip())
        if not text and not results:
            return Kept()
        tokens = estimator.prose(text) + sum(estimator.tool_output(r["text"]) for r in results)
        return Kept([built("user", text, toolResults=results)], [r.record for r in rows], tokens)

    def _restated(self, row: Offered, unread: bool) -> Kept:
        """What hung on a rebuilt row. Skills and start-up output go with the carried state."""
        kept = Kept()
        for record in row.hanging:
            if record.flags & Flag.PERSON:
                text = _TYPED + self._transcript.words(record)
            elif (
                not unread
                or record.subtype not in _TOLD_ONCE
                or is_start_hook(self._transcript, record)
                or is_our_hook_output(self._transcript, record)
            ):
                continue
            else:
                sent = content_text(attachment_blocks(self._transcript.body(record)))
                text = self._excerpt(sent, record, _BULKY_TEXT)
            tokens = self._transcript.estimator.prose(text)
            kept.extend(Kept([built("user", labelled("note", text))], [record], tokens))
        return kept

    def _excerpt(self, text: str, record: Record, tokens: int) -> str:
        return excerpt_stub(text, self._anchor(record, text), self._length(text, tokens))

    def _length(self, text: str, tokens: int) -> int:
        """How many characters of this text these tokens buy."""
        return max(int(len(text) * tokens / (self._transcript.estimator.dense(text) + 1)), 1)

    def _anchor(self, record: Record, text: str = "") -> Anchor:
        """An excerpt that is cut again still points at the original."""
        earlier = STUB.search(text) if record.flags & Flag.BUILT else None
        if earlier:
            return Anchor(int(earlier[1]), "L", int(earlier[2]))
        return Anchor(self._round, "L", record.line)
