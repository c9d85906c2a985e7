"""The text of a compaction that the running client makes. The session is only read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import takewhile

from ..checks.output import OutputRejected
from ..checks.shrinking import unaccounted_words
from ..claude.store.environment import Environment
from ..claude.topology import Conversation
from ..claude.topology.conversation import refusal
from ..claude.topology.cut import NothingToGain, Partition
from ..claude.transcript.labels import Kind, with_label
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.state import is_in_plan_mode
from ..claude.transcript.tokens import utf8_size
from ..errors import CompressorError
from ..history import History, start_up_context
from ..history.pickups import pick_ups
from ..history.rounds import origin_of
from ..history.words import Words
from ..model_summary.frame import InstalledSummary, build_frame, compose
from ..model_summary.summarizers import Summarizer
from ..options import DEFAULT_RECAP_TOKENS, Evidence, Options
from ..recaps.budget import Budget
from ..recaps.recap import RecapOptions, briefs_text, write_recap
from ..recaps.spoken import PinsTooLarge, Spoken
from ..recaps.turns import turns_of
from ..rewrite.compress import assignment_for
from ..rewrite.gain import LEAST_SAVING
from ..text import paragraphs, quoted, shorten
from .files import explained_io
from .running import RunningSession, SessionLags, open_running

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
_LABEL_SIZE = 130
_LONGEST_START_UP, _LONGEST_ASKED = 10_000, 2000
_SAME_HOOK = 0.6  # Two outputs that are this much alike are taken for one hook's.


@dataclass(frozen=True, slots=True, kw_only=True)
class CompactionRequest:
    session: RunningSession
    kind: Kind
    handles: Sequence[str] = ()  # The uuids of the client's messages, oldest first.
    kept: Sequence[str] | None = None  # Those that stay, once the client has chosen them.
    is_automatic: bool = False
    threshold: int = 0  # The tokens in use at which the client compacts.
    overhead: int = 0  # Its estimate of all but the messages.
    in_use: int = 0  # As the API last reported.
    keep_tokens: int = DEFAULT_RECAP_TOKENS
    instructions: str = ""
    hook_output: str = ""  # Of the user's PreCompact hooks.
    restored: str = ""  # The skills, plan and files that the client puts back.
    restated: Sequence[str] = ()  # The output of the start-up hooks that fired again.


@dataclass(frozen=True, slots=True)
class Compacted:
    kind: Kind
    text: str
    kept: list[str]
    tokens_before: int
    tokens_after: int
    words: Words = field(default_factory=Words)
    files: int = 0
    steps: int = 0


@explained_io()
def compact(request: CompactionRequest, summarizer: Summarizer | None = None) -> Compacted:
    """Write the text. Beside the client's summary, the user's words do if no recap can be had."""
    staying = set(request.kept or ())
    awaited = [handle for handle in request.handles if handle not in staying]
    with open_running(request.session, request.handles, awaited[-1:]) as history:
        if request.kind != "words":
            try:
                return _recap_or_summary(request, history, summarizer)
            except CompressorError:
                if request.kind != "joined":
                    raise
        return _words(request, history)


def _recap_or_summary(
    request: CompactionRequest, history: History, summarizer: Summarizer | None
) -> Compacted:
    conversation, transcript = history.conversation, history.session.transcript
    if conversation.errors:
        raise refusal(conversation)
    summarized, tail = _divided(request, conversation)
    known = {record.uuid for record in conversation.records}
    staying = _unwritten(request, known) if request.kept is None else request.kept
    if lacking := set(request.handles) - known.union(staying):
        raise SessionLags(f"The session file lacks {len(lacking)} of the messages.")
    freed = sum(record.tokens for record in summarized)
    tail_tokens = conversation.tokens - freed
    room = _room(request, conversation)
    earlier = sum(record.tokens for record in summarized if record.flags & Flag.SUMMARY)
    estimator = transcript.estimator
    budget = Budget.for_compaction(request.keep_tokens, room, freed, earlier, estimator)
    opening = _introduction(request.kind, request, history)
    ending = paragraphs(_start_up(request, history, tail), _closing(request, conversation))
    options = RecapOptions(restored=request.restored)
    framing = min(utf8_size(opening + ending) + _LABEL_SIZE, budget.size // 3)
    try:
        recap = write_recap(history, tail, budget.less(framing), options)
    except PinsTooLarge:  # A short conversation may be mostly pins.
        budget = Budget.for_compaction(request.keep_tokens, room, room, 0, estimator)
        recap = write_recap(history, tail, budget.less(framing), options)
    text = paragraphs(opening, recap.text)
    # Before any model is paid. To compact again at once is no harm, and gives the same.
    if not earlier and estimator.prose(text) > freed * (1 - LEAST_SAVING):
        raise NothingToGain("The conversation is too short for a recap.")
    words = recap.words
    if summarizer:
        planned = estimator.prose(" " * budget.size)
        parts = Partition(conversation, summarized, tail, tail_tokens, planned // 3, planned, [])
        summary = _checked_summary(request, parts, history, budget, summarizer)
        text, words = paragraphs(opening, summary.text), summary.words
    if fault := next(unaccounted_words(history, transcript, tail, text), None):
        raise OutputRejected(f"The recap failed its check: {fault}.")
    done = _labelled(request.kind, paragraphs(text, ending), request, history)
    if summarizer:
        return replace(done, words=words)
    return replace(done, words=words, files=recap.files, steps=recap.steps)


def _unwritten(request: CompactionRequest, known: set[str]) -> list[str]:
    """Return the newest messages that the file lacks. The client is likely to keep them."""
    return [*takewhile(lambda handle: handle not in known, reversed(request.handles))][::-1]


def _room(request: CompactionRequest, conversation: Conversation) -> int:
    """Return the tokens that the messages may take before the client compacts again."""
    if not request.threshold:
        return conversation.transcript.model.window
    if request.session.agent_id:  # The client's figures are those of the main conversation.
        in_use = max(record.context for record in conversation.records)
        return min(max(in_use, conversation.tokens), conversation.transcript.model.window)
    return request.threshold - min(request.overhead, max(request.in_use - conversation.tokens, 0))


def _checked_summary(
    request: CompactionRequest,
    parts: Partition,
    history: History,
    budget: Budget,
    summarizer: Summarizer,
) -> InstalledSummary:
    from ..model_summary.summarizing import summarize

    frame = build_frame(parts, history, replace(budget, limit=budget.size), verbatim=False)
    options = Options(evidence=Evidence(split=True, focus=request.instructions))
    folder = Environment.current().state_dir / "summaries"
    valid = summarize(assignment_for(parts, options, frame), summarizer, folder, keeps=False)[0]
    return compose(frame, valid.sections, "")


def _words(request: CompactionRequest, history: History) -> Compacted:
    conversation = history.conversation
    tail = _divided(request, conversation)[1]
    later = [conversation.transcript.words(r) for r in tail if r.flags & Flag.PIN]
    if not request.handles:
        # Nothing tells what a partial summary keeps, and a kept message can still be rewound.
        notes = {history.records[each.position].uuid for each in pick_ups(history)}
        tail = [r for r in conversation.records if not (r.flags & Flag.PIN or r.uuid in notes)]
    spoken = Spoken.of(history.without(tail), later)
    room, estimator = _room(request, conversation), conversation.transcript.estimator
    budget = Budget.for_compaction(request.keep_tokens, room, room, 0, estimator)
    share = budget.share(budget.words_share)
    # Pins come on top, as far as a recap would have had room for them.
    for_pins = min(budget.size, sum(utf8_size(str(pin)) for pin in spoken.pins))
    try:
        words = str(spoken.fitted(share + for_pins, utf8_size))
    except PinsTooLarge:
        notice = _PINS_LEFT_OUT.format(anchors=", ".join(pin.anchor for pin in spoken.pins))
        others = replace(spoken, pins=[], lost=spoken.lost + len(spoken.pins))
        words = paragraphs(notice, str(others.fitted(share, utf8_size)))
    briefs = briefs_text(turns_of(history, 0), ()) if request.session.agent_id else ""
    text = paragraphs(_introduction("words", request, history), briefs, words)
    return _labelled("words", text, request, history)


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
    return (
        f"{_INTRODUCTIONS[kind]} {_RECALL.format(round=history.present, path=request.session.file)}"
    )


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
    # A checked summary had the instructions as its focus, but was written before the hooks ran.
    asked = paragraphs(request.instructions if request.kind == "recap" else "", request.hook_output)
    asked = asked and paragraphs(_ASKED, quoted(shorten(asked, _LONGEST_ASKED)))
    newest = next(r for r in reversed(conversation.records) if r.is_message)
    is_working = request.is_automatic and newest.results and not newest.flags & Flag.PERSON
    if is_working and not is_in_plan_mode(conversation.records):
        return paragraphs(asked, _CARRY_ON)
    return asked


def _labelled(kind: Kind, text: str, request: CompactionRequest, history: History) -> Compacted:
    conversation = history.conversation
    summarized, tail = _divided(request, conversation)
    origin = origin_of(conversation, request.session.file, history.present)
    if summarized and request.handles:
        origin = origin._replace(last_summarized=summarized[-1].uuid)
    text = with_label(text, kind, origin)
    after = conversation.transcript.estimator.prose(text) + sum(record.tokens for record in tail)
    offered = set(request.handles)
    kept = [record.uuid for record in tail if record.uuid in offered]
    kept += _unwritten(request, {record.uuid for record in conversation.records})
    return Compacted(kind, text, kept, conversation.tokens, after)
