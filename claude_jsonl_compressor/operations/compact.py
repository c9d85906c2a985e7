"""The text of a compaction that the running client makes. The session is only read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from ..checks.output import OutputRejected
from ..checks.shrinking import unaccounted_words
from ..claude.store import Environment
from ..claude.topology import Conversation
from ..claude.topology.conversation import refusal
from ..claude.topology.cut import NothingToGain, Partition
from ..claude.transcript import Flag, Record
from ..claude.transcript.labels import Kind, with_label
from ..claude.transcript.state import is_in_plan_mode
from ..errors import CompressorError
from ..history import History, open_history, start_up_context
from ..history.rounds import origin_of
from ..history.sources import Places
from ..model_summary.frame import build_frame, compose
from ..model_summary.summarizers import Summarizer
from ..options import Cut, Evidence, Options
from ..recaps.spoken import PinsTooLarge, Spoken
from ..rewrite.compress import assignment_for, installed_recap
from ..rewrite.gain import LEAST_SAVING
from ..text import paragraphs, quoted, shorten
from .files import explained_io
from .running import SessionLags, open_running

_RECALL = (
    "Before you guess at a detail or redo work, use the jsonl-compressor `recall` tool: `query` "
    "searches all that was removed, and `anchor` reads one record, such as R{round}:L42. Without "
    "that tool, read the transcript, where R{round}:L42 is line 42: {path}"
)
_INTRODUCTIONS: dict[Kind, str] = {
    "recap": "Code wrote this recap from the transcript. Any messages after it are verbatim.",
    "summary": "Code checked this summary against the session. Any messages after it are verbatim.",
    "joined": "Code wrote what follows from the transcript. Where the summary above differs from "
    "it on what was said, this is right.",
    "words": "These are earlier messages, not new requests. Where the summary above differs from "
    "them on what the user said, they are right.",
}
_CARRY_ON = "A turn is in progress. Carry on with it from the steps below, and skip any recap."
_START_UP = "## Start-up context\n\nThe user's SessionStart hooks printed this earlier."
_ASKED = "## Asked of this compaction\n\nA hook or plugin of the user's gave these instructions."
_PINS_LEFT_OUT = (
    "The user's pinned messages are too long to repeat here, and none was cut. Tell the user so. "
    "Before going on, recall each of them: {anchors}."
)
_MOST_CHARACTERS, _LEAST_CHARACTERS = 38_000, 4000
_WORDS_CHARACTERS = 9000
_LONGEST_START_UP, _LONGEST_ASKED = 10_000, 2000
_SAME_HOOK = 0.6  # Two outputs that are this much alike are taken for one hook's.


@dataclass(frozen=True, slots=True, kw_only=True)
class CompactionRequest:
    session: Path
    kind: Kind
    handles: Sequence[str] = ()  # The uuids of the client's messages, oldest first.
    kept: Sequence[str] | None = None  # Those that stay, once the client has chosen them.
    is_automatic: bool = False
    threshold: int = 0  # The tokens in use at which the client compacts.
    overhead: int = 0  # Its estimate of all but the messages.
    in_use: int = 0  # As the API last reported.
    instructions: str = ""
    restated: Sequence[str] = ()  # The output of the start-up hooks that fired again.


@dataclass(frozen=True, slots=True)
class Compacted:
    kind: Kind
    text: str
    kept: list[str]
    tokens_before: int
    tokens_after: int


@explained_io()
def compact(request: CompactionRequest, summarizer: Summarizer | None = None) -> Compacted:
    """Write the text. Beside the client's summary, the user's words do if no recap can be had."""
    if request.kind != "words":
        try:
            with _opened(request) as (conversation, history):
                return _recap_or_summary(request, conversation, history, summarizer)
        except CompressorError:
            if request.kind != "joined":
                raise
    with _opened(replace(request, kind="words")) as (conversation, history):
        return _words(request, conversation, history)


@contextmanager
def _opened(request: CompactionRequest) -> Iterator[tuple[Conversation, History]]:
    staying = set(request.kept or ())
    awaited = [handle for handle in request.handles if handle not in staying]
    places = Places(request.session, Environment.current().projects_dir)
    with (
        open_running(request.session, request.handles, awaited[-1:]) as conversation,
        open_history(conversation, places) as history,
    ):
        yield conversation, history


def _recap_or_summary(
    request: CompactionRequest,
    conversation: Conversation,
    history: History,
    summarizer: Summarizer | None,
) -> Compacted:
    transcript = conversation.transcript
    if conversation.errors:
        raise refusal(conversation)
    summarized, tail = _divided(request, conversation)
    known = {record.uuid for record in conversation.records}.union(request.kept or ())
    if lacking := set(request.handles) - known:
        raise SessionLags(f"The session file lacks {len(lacking)} of the messages.")
    freed = sum(record.tokens for record in summarized)
    tail_tokens = conversation.tokens - freed
    room = request.threshold - min(request.overhead, max(request.in_use - conversation.tokens, 0))
    # An earlier recap stands for far more than its size, so it is not halved each time.
    earlier = sum(record.tokens for record in summarized if record.flags & Flag.SUMMARY)
    share = transcript.estimator.prose_characters(min(room // 4, (freed + earlier) // 2))

    def partition(characters: int) -> tuple[Partition, Cut]:
        budget = transcript.estimator.prose(" " * characters)
        parts = Partition(conversation, summarized, tail, tail_tokens, budget // 2, budget, [])
        return parts, Cut(summary_char_budget=characters)

    parts, cut = partition(min(max(share, _LEAST_CHARACTERS), _MOST_CHARACTERS))
    try:
        frame = build_frame(parts, history, cut, None)
    except PinsTooLarge:
        parts, cut = partition(_MOST_CHARACTERS)
        frame = build_frame(parts, history, cut, None)
    evidence = Evidence(split=True, focus=request.instructions if summarizer else "")
    assignment = assignment_for(parts, Options(cut=cut, evidence=evidence), frame)
    introduction = _introduction(request.kind, request, history)
    text = installed_recap(assignment, frame, None, introduction).text
    # Before any model is paid.
    if transcript.estimator.prose(text) > freed * (1 - LEAST_SAVING):
        raise NothingToGain("The conversation is too short for a recap.")
    if summarizer:
        from ..model_summary.summarizing import summarize

        folder = Environment.current().state_dir / "summaries"
        sections = summarize(assignment, summarizer, folder, keeps=False)[0].sections
        text = compose(frame, sections, introduction).text
    if fault := next(unaccounted_words(history, transcript, tail, text), None):
        raise OutputRejected(f"The recap failed its check: {fault}.")
    text = paragraphs(text, _start_up(request, history, tail), _closing(request, conversation))
    return _labelled(request.kind, text, request, conversation, history)


def _words(request: CompactionRequest, conversation: Conversation, history: History) -> Compacted:
    tail = _divided(request, conversation)[1]
    later = [conversation.transcript.words(r) for r in tail if r.flags & Flag.PIN]
    if not request.handles:
        # Nothing tells what a partial summary keeps, and a kept message can still be rewound.
        tail = [record for record in conversation.records if not record.flags & Flag.PIN]
    spoken = Spoken.of(history.without(tail), later)
    try:
        words = str(spoken.fitted(_WORDS_CHARACTERS, len))
    except PinsTooLarge:
        notice = _PINS_LEFT_OUT.format(anchors=", ".join(pin.anchor for pin in spoken.pins))
        others = replace(spoken, pins=[], lost=spoken.lost + len(spoken.pins))
        words = paragraphs(notice, str(others.fitted(_WORDS_CHARACTERS - len(notice), len)))
    text = paragraphs(_introduction("words", request, history), words)
    return _labelled("words", text, request, conversation, history)


def _divided(
    request: CompactionRequest, conversation: Conversation
) -> tuple[list[Record], list[Record]]:
    """What is summarized, and what stays. Left to choose, the client keeps from the last reply."""
    records = conversation.records
    if request.kept is None and request.handles:
        last = next((record.response for record in reversed(records) if record.response), None)
        starts = (at for at, record in enumerate(records) if record.response == last)
    else:
        staying = set(request.kept or ())
        starts = (at for at, record in enumerate(records) if record.uuid in staying)
    start = next(starts, len(records))
    return records[:start], records[start:]


def _introduction(kind: Kind, request: CompactionRequest, history: History) -> str:
    return f"{_INTRODUCTIONS[kind]} {_RECALL.format(round=history.present, path=request.session)}"


def _start_up(request: CompactionRequest, history: History, tail: list[Record]) -> str:
    """The output of the hooks that have not just fired again."""
    kept = {record.uuid for record in tail}
    fresh = [text.partition(": ")[2] for text in request.restated]  # Less the client's prefix.

    def is_restated(old: str) -> bool:
        alike = (SequenceMatcher(None, old.split(), new.split()).ratio() for new in fresh)
        return any(old.strip() in new for new in fresh) or max(alike, default=0) >= _SAME_HOOK

    outputs = [
        quoted(shorten(output.text, _LONGEST_START_UP))
        for output in start_up_context(history)
        if output.uuid not in kept and not is_restated(output.text)
    ]
    return paragraphs(_START_UP, *outputs) if outputs else ""


def _closing(request: CompactionRequest, conversation: Conversation) -> str:
    if request.kind == "joined":  # The client's summarizer had the instructions, and closes.
        return ""
    asked = ""
    if request.instructions and request.kind == "recap":
        asked = paragraphs(_ASKED, quoted(shorten(request.instructions, _LONGEST_ASKED)))
    newest = next(r for r in reversed(conversation.records) if r.is_message)
    is_working = request.is_automatic and newest.results and not newest.flags & Flag.PERSON
    if is_working and not is_in_plan_mode(conversation.records):
        return paragraphs(asked, _CARRY_ON)
    return asked


def _labelled(
    kind: Kind, text: str, request: CompactionRequest, conversation: Conversation, history: History
) -> Compacted:
    summarized, tail = _divided(request, conversation)
    origin = origin_of(conversation, request.session, history.present)
    if summarized and request.handles:
        origin = origin._replace(last_summarized=summarized[-1].uuid)
    text = with_label(text, kind, origin)
    after = conversation.transcript.estimator.prose(text) + sum(record.tokens for record in tail)
    offered = set(request.handles)
    kept = [record.uuid for record in tail if record.uuid in offered]
    return Compacted(kind, text, kept, conversation.tokens, after)
