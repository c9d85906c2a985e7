"""A compaction inside the running client. It reads the session, and never writes it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..checks.rows import check_rows
from ..claude.store import Environment
from ..claude.topology import Conversation, load
from ..claude.topology.cut import NothingToGain
from ..claude.topology.loading import refusal
from ..claude.transcript import FOR_READING, Flag, Record, Role, Transcript, open_transcript
from ..claude.transcript.mod_rows import is_made_up
from ..claude.transcript.parsing import Json
from ..errors import CompressorError
from ..history.sources import Places
from ..history.timeline import open_timeline
from ..model_summary.frame import InstalledSummary, compose
from ..model_summary.summarizers import Summarizer
from ..options import Selection
from ..rewrite.gain import LEAST_SAVING
from ..rewrite.rows.compaction import RowPlan, prepare_rows
from ..rewrite.rows.steps import is_row
from .files import explained_io

_INTRODUCTION = (
    "This is the conversation so far, compacted; the newest steps follow it. Carry on "
    "with any unfinished task without asking. Before you guess at a detail or redo work, use the "
    "jsonl-compressor `recall` tool: `query` searches all that was removed, and `anchor` reads one "
    "record, such as R1:L42, from here or from a `[trimmed: ...]` stub."
)
_LAG_SECONDS, _POLL_SECONDS = 2.0, 0.1
_MOST_OF_THE_ROOM = 0.7  # Any fuller, and the client would soon compact again.


class SessionLags(CompressorError):
    """Inside Claude Code: the session file lacks messages that the client holds."""

    code = "session-lags"


@dataclass(frozen=True, slots=True, kw_only=True)
class CompactionAsked:
    session: Path
    handles: Sequence[str]  # Of the client's rows, oldest first.
    threshold: int  # The tokens in use at which the client compacts.
    overhead: int = 0  # Its estimate of all but the messages.
    in_use: int = 0  # As the API last reported.
    focus: str = ""


@dataclass(frozen=True, slots=True)
class Compacted:
    kind: Literal["recap", "summary"]
    rows: list[Json]
    tokens_before: int
    tokens_after: int


@explained_io()
def compact(request: CompactionAsked, summarizer: Summarizer | None = None) -> Compacted:
    """With no summarizer, the recap."""
    places = Places(request.session, Environment.current().projects_dir)
    with (
        _as_the_client_has_it(request) as conversation,
        open_timeline(conversation, places) as history,
    ):
        before = conversation.tokens
        overhead = min(request.overhead, max(request.in_use - before, 0))
        room = request.threshold - overhead
        kind: Literal["recap", "summary"] = "summary" if summarizer else "recap"
        handles = set(request.handles)
        compaction = prepare_rows(kind, conversation, history, handles, room, request.focus)
        most = min(before * (1 - LEAST_SAVING), room * _MOST_OF_THE_ROOM)
        _require_at_most(most, compaction.tail.tokens, before)  # Before any model is paid.
        rows = (
            compaction.rows(kind, _summary(compaction, summarizer))
            if summarizer
            else compaction.recap_rows(_INTRODUCTION)
        )
        after = check_rows(conversation, history, rows).tokens
        _require_at_most(most, after, before)
        return Compacted(kind, rows, before, after)


def _summary(compaction: RowPlan, summarizer: Summarizer) -> InstalledSummary:
    assignment, frame = compaction.assignment, compaction.frame
    from ..model_summary.summarizing import summarize

    parts = Environment.current().state_dir / "summaries"
    return compose(
        frame, summarize(assignment, summarizer, parts, keeps=False)[0].sections, _INTRODUCTION
    )


def _require_at_most(most: float, after: int, before: int) -> None:
    if after > most:
        raise NothingToGain(
            f"Ours would free too little: {after:,} of {before:,} tokens would stay."
        )


@contextmanager
def _as_the_client_has_it(request: CompactionAsked) -> Iterator[Conversation]:
    """The client's rows decide the branch: a rewind reaches the file only with the next prompt."""
    if not request.handles:
        raise NothingToGain("The conversation is empty.")
    deadline = time.monotonic() + _LAG_SECONDS
    while True:
        with open_transcript(request.session, shortcut=FOR_READING) as transcript:
            if leaf := _leaf(transcript, request.handles):
                conversation = load(transcript, Selection(resume_leaf=leaf.uuid))
                if conversation.errors:
                    raise refusal(conversation)
                if lacking := set(request.handles).difference(r.uuid for r in conversation.records):
                    raise SessionLags(f"The session file lacks {len(lacking)} of the messages.")
                yield conversation
                return
            read = transcript.fingerprint.size
        del transcript
        while request.session.stat().st_size == read:
            if time.monotonic() > deadline:
                raise SessionLags("The session file lacks the newest message.")
            time.sleep(_POLL_SECONDS)


def _leaf(transcript: Transcript, handles: Sequence[str]) -> Record | None:
    """The last row, or the last record that hangs on it."""
    records = transcript.records
    leaf = next((r for r in reversed(records) if r.uuid == handles[-1] and r.is_message), None)
    if leaf is None:
        return None
    below = {leaf.uuid}
    for record in records[leaf.line :]:
        if record.parent in below and record.uuid and (is_made_up(record) or not is_row(record)):
            below.add(record.uuid)
            leaf = (
                record if record.role is Role.NODE and not record.flags & Flag.SIDECHAIN else leaf
            )
    return leaf
