"""The answers to the mod's commands and to its watch on the cache: hooks/{commands,idle}.ts."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..claude.store.environment import Environment
from ..claude.transcript.errors import NotASession
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.record import Flag
from ..claude.transcript.tokens import Estimator, model_named
from ..errors import CompressorError, UsageError
from ..history import History
from ..options import DEFAULT_RECAP_TOKENS
from ..recaps.budget import Budget
from ..text import fenced, one_line, printable
from .files import explained_io
from .pins import current_pins, pin, unpin
from .running import RunningSession, open_running

if TYPE_CHECKING:
    from ..retrieval.excerpts import Hit

_HITS, _SHORT_LINE = 5, 200
_RECALL_USAGE = "Give words to look for, or an anchor: /recall QUERY, /recall R1:L42."
_LARGE_CONTEXT = 100_000  # Tokens. A smaller one costs too little to be worth a word.
_WORTH_COMPACTING = 0.75  # The most that a compaction may leave, as a share of the context.


@dataclass(frozen=True, slots=True)
class ContextUse:
    """The client's figures for the main conversation, in tokens."""

    in_use: int  # As the API last reported.
    window: int
    threshold: int  # At which the client compacts.
    overhead: int  # Its estimate of all but the messages.

    @classmethod
    def of(cls, question: Json) -> Self:
        context = as_object(question.get("context"))
        breakdown, window = as_object(context.get("breakdown")), context.get("window") or 0
        used = (each for each in as_list(breakdown.get("categories")) if each["kind"] == "used")
        return cls(
            in_use=context.get("tokens") or 0,
            window=window,
            threshold=breakdown.get("autoCompactThreshold") or window,
            overhead=sum(each["tokens"] for each in used if each.get("id") != "messages"),
        )

    @property
    def room(self) -> int:
        """What the messages may take before the client compacts."""
        return self.threshold - self.overhead


def answer_command(question: Json, keep_tokens: int | None) -> Json:
    """Return the `text` to show, and what else the mod is to do."""
    wanted, arguments = keep_tokens or DEFAULT_RECAP_TOKENS, as_text(question.get("args")).strip()
    try:
        with explained_io():
            match question["ask"]:
                case "look-up":
                    answer = _look_up(question, arguments)
                case "uncompact":
                    answer = _uncompact(question)
                case "pickup":
                    answer = _pick_up(question, arguments, wanted)
                case "idle":
                    answer = _idle(question, wanted)
                case _:
                    answer = _pins(question, arguments, wanted)
    except CompressorError as error:
        said = " ".join(filter(None, [error.cause, error.remedy]))
        return {"declined": printable(said.replace(" SESSION`", f" {_path(question).stem}`"))}
    return answer | {"text": printable(answer["text"])}


def _path(question: Json) -> Path:
    return Path(question["session"])


@contextmanager
def _history(question: Json) -> Iterator[History | None]:
    """Give None where the client holds no message: before the first prompt, or rewound to it."""
    path, history = _path(question), None
    # The client writes other lines to a new file before its first message.
    with ExitStack() as files:
        with suppress(NotASession):
            if held := as_list(question.get("held")) or _opening_notes(path):
                history = files.enter_context(open_running(RunningSession(path), held, held[-1:]))
        yield history


def _opening_notes(path: Path) -> list[str]:
    """Return the uuids of notes before the first prompt, such as `/pickup` leaves.

    The client does not list them among its messages, and no rewind takes them away.
    """
    if not path.exists():
        return []
    with open_running(RunningSession(path)) as history:
        opening = takewhile(lambda record: not record.is_prompt, history.session.records)
        return [record.uuid for record in opening if record.is_message and record.flags & Flag.META]


def _pins(question: Json, arguments: str, wanted: int) -> Json:
    with _history(question) as history:
        pins = current_pins(history, dict(as_list(question.get("pins"))))
    if question["ask"] == "unpin":
        return unpin(arguments, pins)._asdict()
    return pin(arguments, pins, _largest_recap(question, wanted))._asdict()


def _largest_recap(question: Json, wanted: int) -> Budget:
    room, estimator = ContextUse.of(question).room, Estimator(model_named(question["model"]))
    return Budget.for_compaction(wanted, room, room, 0, estimator)


def _pick_up(question: Json, arguments: str, wanted: int) -> Json:
    from .pickup import pick_up

    cleared, budget = dict(as_list(question.get("cleared"))), _largest_recap(question, wanted)
    return pick_up(_path(question), arguments, cleared, budget, Environment.current())._asdict()


def _look_up(question: Json, arguments: str) -> Json:
    from .recall import RecallRequest, is_anchor, recall_from, recall_text

    found = re.fullmatch(r"(?s)(.*?)(?:\s+--page (\d{1,6}))?(?:\s+--around (\d{1,6}))?", arguments)
    if not (found and found[1]):
        raise UsageError(_RECALL_USAGE)
    page, around = int(found[2] or 1), int(found[3] or 0)
    if is_anchor(asked := found[1].removeprefix("--anchor ")):
        request = RecallRequest(anchor=asked, page=page, around=around)
    else:
        request = RecallRequest(query=asked, limit=_HITS, page=page, around=around)
    with _history(question) as history:
        if history is None:
            return {"text": "This session has no history yet."}
        result = recall_from(history, _path(question), request, Environment.current())
    if not request.anchor:
        # A summary only repeats the removed records that were found.
        live = (hit for hit in result.in_session if not (result.hits and hit.speaker == "summary"))
        hits, in_session = map(_on_one_line, result.hits), map(_on_one_line, live)
        result = replace(result, hits=[*hits], in_session=[*in_session])
    # The last line is a hint, which here names the command.
    text = re.sub(r"use --anchor (?=[^\n]*\Z)", "type /recall ", recall_text(result))
    # The client shows no command's arguments, and draws the answer as Markdown.
    return {"text": f"Looked up: {one_line(arguments, _SHORT_LINE)}\n{fenced(text)}"}


def _on_one_line(hit: "Hit") -> "Hit":
    """A hit of many short lines would push the others off the screen."""
    paired = tuple(replace(each, text=one_line(each.text, _SHORT_LINE)) for each in hit.paired)
    return replace(hit, text=" ".join(hit.text.split()), paired=paired)


def _uncompact(question: Json) -> Json:
    from ..rewrite.uncompact import NothingToUndo
    from .destinations import DryRun, Fork
    from .uncompact import uncompact

    path, use = _path(question), ContextUse.of(question)
    with _history(question) as history:
        if history is None or not (leaf := history.conversation.leaf):
            raise NothingToUndo("This session has no compaction to undo.")
    tokens = uncompact(path, DryRun(), resume_leaf=leaf.uuid).after.estimated_tokens + use.overhead
    if tokens > use.window:
        raise UsageError(
            f"That would not fit: it takes about {tokens:,} tokens, and the window holds "
            f"{use.window:,}. Nothing was changed. /recall finds what the compaction removed."
        )
    fork = uncompact(path, Fork(), resume_leaf=leaf.uuid).written.session_id
    text = (
        f"Undid the last compaction in a fork, of about {tokens:,} tokens. "
        f"The original stays as session {path.stem[:8]}."
    )
    if tokens > use.threshold:
        text += f" That is past {use.threshold:,}, where Claude Code compacts again by itself."
    return {"text": text, "fork": fork}


def _idle(question: Json, wanted: int) -> Json:
    """The cache is cold. Say what that costs, and whether the user asked us to compact."""
    limit = question.get("compactWhenIdle")
    limit = limit if isinstance(limit, int | float) and limit > 0 else math.inf
    least = min(limit, _LARGE_CONTEXT)
    if question["tokens"] <= least:
        return {"text": ""}
    with _history(question) as history:
        if history is None:
            return {"text": ""}
        conversation = history.conversation
    records = conversation.records
    # The client's figure may be from before a rewind or a compaction.
    last = next((record for record in reversed(records) if record.context), None)
    if last is None or last.uuid in conversation.graph.preserved or last.context <= least:
        return {"text": ""}
    tokens, compacts = last.context, last.context > limit
    use, estimator = ContextUse.of(question), conversation.transcript.estimator
    overhead = min(use.overhead, max(tokens - conversation.tokens, 0))
    start = next(at for at, record in enumerate(records) if record.response == last.response)
    freed = sum(record.tokens for record in records[:start])
    earlier = sum(record.tokens for record in records[:start] if record.flags & Flag.SUMMARY)
    budget = Budget.for_compaction(wanted, use.threshold - overhead, freed, earlier, estimator)
    left = use.overhead + int(budget.size * estimator.dense_rate) + conversation.tokens - freed
    if left > tokens * _WORTH_COMPACTING:
        return {"text": ""}
    cold = "The prompt cache has expired, so your next prompt"
    if compacts:
        text = f"{cold} would re-send about {tokens:,} tokens. Compacting; /uncompact undoes it."
    else:
        text = f"{cold} re-sends about {tokens:,} tokens at the full price."
        # A model that writes the summary reads the whole context too.
        if as_text(question.get("compaction")).strip().lower() not in ("summary", "client"):
            text += f" /compact would leave about {round(left, -3):,} at most."
    return {"text": text, "compacts": compacts}
