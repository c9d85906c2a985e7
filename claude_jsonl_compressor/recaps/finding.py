"""One walk over the history's index that picks the records to read, and makes passages of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ..claude.transcript import Flag, Record
from ..claude.transcript.content import message_text, record_text
from ..claude.transcript.exchanges import Exchange, exchanges
from ..claude.transcript.record_types import PLANNING_TOOLS, REPORTING_TOOLS
from ..claude.transcript.speech import speaker_of, tagged, without_questions
from ..claude.transcript.tool_output import references_in
from ..history import History, ToolCall
from ..history.layers import Source
from ..text import one_line
from . import pieces
from .passages import Passage, Telling, Turn
from .tool_work import Context, cures, passages_of

T = TypeVar("T")

_CHARACTERS_A_RECORD = 100  # So many of each kind are read as could ever be shown.
# Of a vast history, the newest records are all looked at, and about so many older ones in windows.
_NEWEST_RECORDS, _OLDER_RECORDS, _WINDOW = 6000, 6000, 60
_CUE_CHARACTERS = 60
_REPLIES_AHEAD = 3
_WRITERS = REPORTING_TOOLS | PLANNING_TOOLS


class _Entry(NamedTuple):
    place: int
    source: Source
    record: Record


@dataclass(slots=True)
class _Span:
    """The records from what starts the assistant to where it stops."""

    number: int  # Of the user's turn. One that got no reply shares the next one's.
    opening: _Entry | None
    replies: list[_Entry] = field(default_factory=list)
    ends_in_words: bool = False


class _Step(NamedTuple):
    place: int
    source: Source
    exchange: Exchange
    span: _Span


class _Reader:
    """Reads a turn's opening and a reply once, however many passages need them."""

    def __init__(self) -> None:
        self._turns: dict[int, tuple[Turn, set[str]]] = {}
        self._texts: dict[int, str] = {}
        self._names: dict[int, set[str]] = {}

    def turn(self, span: _Span) -> tuple[Turn, set[str]]:
        """With the pages and issues that the user pointed at."""
        if (key := span.opening.place if span.opening else 0) not in self._turns:
            anchor = words = ""
            if entry := span.opening:
                anchor, words = (
                    entry.source.anchor(entry.record),
                    entry.source.transcript.words(entry.record),
                )
            said = " ".join(without_questions(words[:2000]).split())
            # Never the whole message, which stands once, among the user's own words.
            cue = one_line(said, max(min(_CUE_CHARACTERS, len(said) * 2 // 3), 1))
            self._turns[key] = Turn(span.number, anchor, cue), references_in(said)
        return self._turns[key]

    def text(self, reply: _Entry) -> str:
        if reply.place not in self._texts:
            self._texts[reply.place] = message_text(
                reply.source.transcript.body(reply.record)
            ).strip()
        return self._texts[reply.place]

    def names_after(self, span: _Span, place: int) -> set[str]:
        """Those in the next things that the assistant said."""
        names: set[str] = set()
        for reply in [reply for reply in span.replies if reply.place > place][:_REPLIES_AHEAD]:
            if reply.place not in self._names:
                self._names[reply.place] = pieces.names_in(self.text(reply)[:4000])
            names |= self._names[reply.place]
        return names


def find_passages(timeline: History, room: int) -> list[Passage]:
    walk, reader, most = _Walk(timeline), _Reader(), max(room // _CHARACTERS_A_RECORD, 50)
    found = [*_spoken(walk.spans, reader, most), *_notices(walk, reader, most)]
    rare = [
        s for s in walk.steps if s.exchange.result.flags & Flag.ERROR or s.exchange.tool in _WRITERS
    ]
    chosen = {
        (s.place, s.exchange.call): s
        for s in [*_thinned(walk.steps, most), *_thinned(rare, most // 2)]
    }
    steps = {ToolCall(s.source, s.exchange): s for _, s in sorted(chosen.items())}
    cured = cures(list(steps))
    for step, (place, _, _, span) in steps.items():
        turn, references = reader.turn(span)
        names = reader.names_after(span, place)
        found += passages_of(step, Context(place, turn, references, names, cured.get(step, "")))
    return sorted((p for p in found if p.spans), key=lambda passage: passage.place)


class _Walk:
    def __init__(self, timeline: History) -> None:
        self.spans = [_Span(0, None)]
        self.steps: list[_Step] = []
        self.notices: list[tuple[_Entry, _Span]] = []
        self._place, self._worked = 0, True
        total = sum(len(records) for _, records in timeline.stretches)
        every = max((total - _NEWEST_RECORDS) // _OLDER_RECORDS, 1)
        for source, records in timeline.stretches:
            older = min(max(total - _NEWEST_RECORDS - self._place, 0), len(records)) * (every > 1)
            for start in range(0, older, _WINDOW * every):
                self._walk(source, records[start : min(start + _WINDOW, older)])
                self._pass_over(
                    source, records[start + _WINDOW : min(start + _WINDOW * every, older)]
                )
            self._walk(source, records[older:])

    def _pass_over(self, source: Source, records: list[Record]) -> None:
        self._place += len(records)
        if spoken := [record for record in records if speaker_of(record) == "user"]:
            opening = _Entry(self._place, source, spoken[-1])
            self.spans.append(_Span(self.spans[-1].number + len(spoken), opening))

    def _walk(self, source: Source, records: list[Record]) -> None:
        answered = exchanges(records)
        waiting, span = next(answered, None), self.spans[-1]
        for place, record in enumerate(records, self._place + 1):
            flags = record.flags
            while waiting and waiting.result is record:
                self.steps.append(_Step(place, source, waiting, span))
                waiting = next(answered, None)
            if flags & Flag.PERSON and not flags & Flag.DOUBTFUL:
                span = _Span(span.number + self._worked, _Entry(place, source, record))
                self.spans.append(span)
                self._worked = False
            elif record.response:
                self._worked = True
                if flags & Flag.TEXT and not flags & Flag.SYNTHETIC:
                    span.replies.append(_Entry(place, source, record))
                    span.ends_in_words = True
                span.ends_in_words = span.ends_in_words and not record.calls
            elif not record.results and not flags & (Flag.META | Flag.SUMMARY | Flag.BOUNDARY):
                self.notices.append((_Entry(place, source, record), span))
                if span.ends_in_words:  # A task's notice starts the assistant again.
                    self.spans.append(span := _Span(span.number, span.opening))
        self._place += len(records)


def _spoken(spans: list[_Span], reader: _Reader, most: int) -> Iterator[Passage]:
    closing = [(span.replies[-1], span) for span in spans if span.ends_in_words]
    between = [(r, s) for s in spans for r in s.replies[: len(s.replies) - s.ends_in_words]]
    for kind, replies in ((Telling.CONCLUSION, closing), (Telling.FINDING, between)):
        for reply, span in _thinned(replies, most):
            text = reader.text(reply)
            spans_ = (
                pieces.findings(text)
                if kind is Telling.FINDING
                else pieces.prose(text, with_code=True)
            )
            telling = Telling.LAST_WORDS if closing and reply is closing[-1][0] else kind
            anchor, turn = reply.source.anchor(reply.record), reader.turn(span)[0]
            yield Passage(reply.place, turn, telling, anchor, "Assistant", text, spans_)


def _notices(walk: _Walk, reader: _Reader, most: int) -> Iterator[Passage]:
    """What a background agent reported, and the output of the user's own `!` commands."""
    for (place, source, record), span in _thinned(walk.notices, most // 2):
        text, turn = record_text(source.body(record)), reader.turn(span)[0]
        anchor = source.anchor(record)
        if report := tagged(text, "result"):
            speaker = f"Subagent's report ({one_line(tagged(text, 'summary'), 70)})"
            yield Passage(
                place, turn, Telling.REPORT, anchor, speaker, report, pieces.prose(report)
            )
        elif output := tagged(text, "bash-stdout") or tagged(text, "summary"):
            speaker = "Output" if "<bash-stdout>" in text else "Background task"
            yield Passage(
                place, turn, Telling.OUTCOME, anchor, speaker, output, pieces.outcome(output)
            )


def _thinned(items: list[T], most: int) -> list[T]:
    """The newest half whole, and the rest evenly spread: older work in less detail."""
    if len(items) <= most:
        return items
    half, older = most // 2, len(items) - most // 2
    return [items[n * older // half] for n in range(half)] + items[older:]
