"""Checks what `trim` and `compress` promise, and that a summary accounts for the user's words."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ..claude.topology import Mode
from ..claude.transcript.anchors import STUB, Anchor
from ..claude.transcript.content import THINKING_BLOCKS, blocks, is_blank_text, message_text
from ..claude.transcript.parsing import Json
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import Role
from ..findings import Finding
from ..history import History, Message
from ..history.pickups import newest_pick_ups
from ..history.pins import LONGEST_OPENING, standing_pins
from ..history.stored import stored_summaries
from . import kinds
from .output import Promise, Rewrite

_ANCHOR = re.compile(rb"; cjc recall --anchor R(\d+):L(\d+)\]")
_NATURE = Flag.SIDECHAIN | Flag.META | Flag.BOUNDARY | Flag.SUMMARY | Flag.ERROR
_MAY_BE_REWOUND = (Role.NODE, Role.PROGRESS, Role.TEXT_COPY)


@dataclass(frozen=True, kw_only=True)
class _Shrinking(Promise):
    drops_thinking: bool = True
    stubs: bool = True

    def faults(self, rewrite: Rewrite) -> Iterator[str]:
        if (number := rewrite.new_round) is None:
            yield "it does not record its source and the earlier rounds, so anchors lead nowhere"
            return
        written = [r for r in rewrite.output.transcript.records if r.role in _MAY_BE_REWOUND]
        as_it_lies = rewrite.source.mode is Mode.PHYSICAL_TAIL
        kept = written if as_it_lies else rewrite.output.records
        if len(written) > len(kept):
            yield f"output line {min(set(written) - set(kept)).line} is not in the conversation"
        yield from self._judge(rewrite, kept, number)

    def excuser(self, rewrite: Rewrite) -> Callable[[Finding], bool]:
        """A file taken as it lies is not asked for its summary."""
        source = rewrite.source
        had_none = source.mode is Mode.PHYSICAL_TAIL and not any(
            r.flags & Flag.SUMMARY for r in source.records
        )
        return lambda finding: had_none and finding.code == kinds.SUMMARY_MISSING.code

    def _judge(self, rewrite: Rewrite, kept: list[Record], number: int) -> Iterator[str]:
        raise NotImplementedError

    def _kept(
        self, rewrite: Rewrite, wanted: Sequence[Record], kept: Sequence[Record], number: int
    ) -> Iterator[str]:
        """`kept` must be `wanted`, but for what may go."""
        pairs = [(rewrite.original(record), record) for record in kept]
        if rewrite.source.mode is Mode.PHYSICAL_TAIL:  # There, a boundary moves to the front.
            places = {record: at for at, record in enumerate(wanted)}
            pairs.sort(key=lambda pair: places.get(pair[0], -1) if pair[0] else -1)
        rest = iter(wanted)
        for original, record in pairs:
            for candidate in rest:
                if candidate is original:
                    break
                if not self._may_go(candidate):
                    yield f"source line {candidate.line} is missing or out of its place"
            else:
                yield f"output line {record.line} was not live at that place"
                return
            if original and rewrite.may_differ(record):
                if fault := self._difference(rewrite, original, record, number):
                    yield f"source line {original.line} {fault}"
        yield from (f"source line {r.line} is missing" for r in rest if not self._may_go(r))

    def _may_go(self, record: Record) -> bool:
        if record.flags & (Flag.PERSON | Flag.TEXT | Flag.IMAGE) or record.calls or record.results:
            return False
        if record.flags & Flag.BLOCKED:
            return True
        if record.type == "attachment":
            return self.stubs
        return self.drops_thinking and bool(record.flags & Flag.THINKING)

    def _difference(self, rewrite: Rewrite, old: Record, new: Record, number: int) -> str:
        before, after = rewrite.source.transcript, rewrite.output.transcript
        if (old.calls, old.tools, old.results) != (new.calls, new.tools, new.results):
            return "has other tool calls or results"
        if (old.flags ^ new.flags) & _NATURE or old.type != new.type:
            return "became another kind of record"
        if old.flags & Flag.PERSON and not _same_words(rewrite, old, new):
            return "does not keep a person's words as they were"
        is_spoken = old.flags & Flag.SUMMARY or old.type == "assistant"
        if is_spoken and (old.flags | new.flags) & Flag.TEXT:
            if message_text(before.body(old)).split() != message_text(after.body(new)).split():
                return "does not keep the assistant's words as they were"
        anchors = set(_ANCHOR.findall(after.whole_line(new)))
        own = (b"%d" % number, b"%d" % old.line)
        if anchors - {own} and anchors - {own} - set(_ANCHOR.findall(before.whole_line(old))):
            return f"has a stub whose anchor is not {Anchor(number, 'L', old.line)}"
        if self.stubs and own in anchors:
            return ""
        same = self._sent(before.body(old)) == self._sent(after.body(new))
        return "" if same else "changed, with no stub that leads to what it held"

    def _sent(self, body: Json) -> object:
        content = [
            block
            for block in blocks(body)
            if not (self.drops_thinking and block.get("type") in THINKING_BLOCKS)
            if not is_blank_text(block)
        ]
        return content, body.get("attachment"), body.get("content"), body.get("rendered")


def _same_words(rewrite: Rewrite, old: Record, new: Record) -> bool:
    """Return whether no words were lost, and nothing but stubs was added."""
    said, kept = rewrite.source.transcript.words(old), rewrite.output.transcript.words(new)
    if said == kept:
        return True
    return rewrite.keeps_words(old, new) and len(STUB.sub("", kept)) <= len(STUB.sub("", said))


class TrimPromise(_Shrinking):
    """Every turn and every spoken word stays, each stub leads back, and nothing dead returns."""

    def _judge(self, rewrite: Rewrite, kept: list[Record], number: int) -> Iterator[str]:
        return self._kept(rewrite, rewrite.source.records, kept, number)


@dataclass(frozen=True, kw_only=True)
class CompressPromise(_Shrinking):
    """A summary that accounts for the person's messages, and then the live end as it was."""

    history: History

    def _judge(self, rewrite: Rewrite, kept: list[Record], number: int) -> Iterator[str]:
        live = rewrite.source.records
        first = next((at for at, r in enumerate(kept) if rewrite.original(r)), len(kept))
        opening, tail = kept[:first], kept[first:]
        summaries = [record for record in opening if record.flags & Flag.SUMMARY]
        if len(summaries) != 1 or not opening[0].flags & Flag.BOUNDARY:
            yield "it does not begin with one boundary and one summary"
            return
        for record in opening:
            if record.flags & Flag.PERSON or record.response or record.results:
                yield f"output line {record.line} is a turn that the source lacks"
        start = rewrite.original(tail[0]) if tail else None
        cut = next((at for at, record in enumerate(live) if record is start), len(live))
        yield from self._kept(rewrite, live[cut:], tail, number)
        summary = message_text(rewrite.output.transcript.body(summaries[0]))
        yield from unaccounted_words(self.history, rewrite.source.transcript, live[cut:], summary)


# Whether an installed summary accounts for what the person said. Judged by its text alone.

_LEFT_OUT = re.compile(r"^\[… (\d{1,9}) messages? cut\b", re.MULTILINE)
_ENTRY = re.compile(r"^(?:User )?\[R(\d{1,9}):L(\d{1,12})\]", re.MULTILINE)
_UNPIN = re.compile(r"^(?:(?:User )?\[R\d+:L\d+\] )?(unpin[:：].*)", re.MULTILINE)


def unaccounted_words(
    history: History, transcript: Transcript, tail: list[Record], summary: str
) -> Iterator[str]:
    """Find the user's words that the summary misses, in all history but the `tail` that stays."""
    told = history.without(tail)
    listed = {(int(round_), int(line)) for round_, line in _ENTRY.findall(summary)}

    def stands(message: Message) -> bool:
        if (message.round, message.record.line) not in listed:
            return False
        mark = f"characters cut; recall {message.anchor} …]"
        return mark in summary or _words(message) in summary

    spoken, lines = told.positions(Flag.PERSON), {line for _, line in listed}
    absent = len(spoken) - sum(
        stands(told.at(at)) for at in spoken if told.records[at].line in lines
    )
    if (unaccounted := absent - sum(map(int, _LEFT_OUT.findall(summary)))) > 0:
        yield f"the summary neither holds nor counts {unaccounted} of the person's messages"

    opening = islice(told.flagged(Flag.PERSON), LONGEST_OPENING)
    prompts = (message for message in opening if _words(message)[:1] not in "/!")
    if (first := next(prompts, None)) and not history.missing and not stands(first):
        yield "the summary lacks the first prompt"

    placed = [(message.position, _words(message)) for message in told.flagged(Flag.PIN)]
    placed += [(each.position, pin.head) for each in newest_pick_ups(told) for pin in each.pins]
    marked = [line for _, line in sorted(placed, key=lambda pair: pair[0])]
    later = [transcript.words(record) for record in tail if record.flags & Flag.PIN]
    later += [line for stored in stored_summaries(history) for line in _UNPIN.findall(stored.text)]
    if any(marked[at] not in summary for at in standing_pins(marked + later) if at < len(marked)):
        yield "the summary lacks a pinned message, or has it cut"


def _words(message: Message) -> str:
    return message.speech.words
