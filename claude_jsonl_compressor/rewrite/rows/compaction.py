"""The cut of a compaction inside the client, and the rows that it ends in."""

from collections.abc import Container
from dataclasses import dataclass, replace

from ...claude.topology import Conversation
from ...claude.topology.cut import NothingToGain, Partition
from ...claude.transcript import Flag, Record
from ...claude.transcript.mod_rows import Kind, labelled
from ...claude.transcript.parsing import Json
from ...history.rounds import COMPACT, Round, lineage_json
from ...history.timeline import Timeline
from ...model_summary.frame import Frame, InstalledSummary, build_frame
from ...model_summary.pack import Assignment
from ...options import Cut, Evidence, Options
from ...recaps.spoken import PinsTooLarge
from ..carried_state import as_rows, carried_state
from ..compress import assignment_for, installed_recap
from .dividing import anchors_after, divided_texts
from .shrinking import Kept, built
from .tail import choose_tail

_MOST_CHARACTERS, _LEAST_CHARACTERS = 38_000, 4000
_MOST_CARRIED_TOKENS, _LEAST_CARRIED_TOKENS = 25_000, 3000


@dataclass(frozen=True, slots=True)
class RowPlan:
    assignment: Assignment
    frame: Frame
    carried: list[str]
    tail: Kept
    history: Timeline

    def recap_rows(self, introduction: str) -> list[Json]:
        parts = self.assignment.partition
        prompt = _first_prompt(parts.tail, self.tail)
        later = prompt and anchors_after(prompt, self.history, self.frame.timeline)
        if not prompt or not later:
            return self.rows(
                "recap", installed_recap(self.assignment, self.frame, None, introduction)
            )
        # With the prompt, under which its turn is told.
        story = self.history.without(record for record in parts.tail if record is not prompt)
        first, second = divided_texts(
            story, parts, self.frame, later, introduction, self._lineage()
        )
        rows = self._opening_with(first)
        rows.insert(rows.index({"handle": prompt.uuid}) + 1, built("user", second))
        return rows

    def rows(self, kind: Kind, summary: InstalledSummary) -> list[Json]:
        opening = labelled(
            kind, summary.text, sections=summary.metadata["sections"], lineage=self._lineage()
        )
        return self._opening_with(opening)

    def _opening_with(self, opening: str) -> list[Json]:
        return [*(built("user", text) for text in (opening, *self.carried)), *self.tail.rows]

    def _lineage(self) -> Json:
        """The client's own fork copies only the rows. This leads from them back to this file."""
        parts, timeline = self.assignment.partition, self.frame.timeline
        source = parts.conversation
        current = Round(
            timeline.present,
            COMPACT,
            f"{source.session_id}.jsonl",
            source.transcript.fingerprint,
            source.leaf.uuid if source.leaf else "",
            source.mode,
            last_summarized=parts.summarized[-1].uuid if parts.summarized else "",
        )
        return lineage_json(current, [replace(r, handoff=()) for r in timeline.rounds])


def _first_prompt(in_order: list[Record], tail: Kept) -> Record | None:
    return next((r for r in in_order if r.is_prompt and {"handle": r.uuid} in tail.rows), None)


def _tail_for(
    kind: Kind, conversation: Conversation, history: Timeline, handles: Container[str]
) -> Kept:
    """A summary cannot be divided, so no prompt that one could rewind to stays below its turn."""
    tail = choose_tail(conversation, handles, history.present)
    prompt = _first_prompt(tail.records, tail) if kind == "summary" else None
    if prompt and anchors_after(prompt, history, history.without(tail.records)):
        return choose_tail(conversation, handles, history.present, in_words=prompt.uuid)
    return tail


def prepare_rows(
    kind: Kind,
    conversation: Conversation,
    history: Timeline,
    handles: Container[str],
    room: int,
    focus: str,
) -> RowPlan:
    """`room` is how many tokens the messages may take before the client compacts again."""
    transcript, number = conversation.transcript, history.present
    tail = _tail_for(kind, conversation, history, handles)
    kept = set(tail.records)
    summarized = [record for record in conversation.records if record not in kept]
    if not any(record.is_message for record in summarized) and tail.tokens >= conversation.tokens:
        raise NothingToGain("Ours would free too little: the conversation is short.")
    # An earlier recap stands for far more than its size, so it is not halved each time.
    earlier = sum(record.tokens for record in summarized if record.flags & Flag.SUMMARY)
    share = min(room // 4, (conversation.tokens - tail.tokens + earlier) // 2)
    in_order = [record for record in conversation.records if record in kept]

    def within(characters: int) -> RowPlan:
        cut = Cut(summary_char_budget=min(max(characters, _LEAST_CHARACTERS), _MOST_CHARACTERS))
        budget = transcript.estimator.prose(" " * cut.summary_char_budget)
        parts = Partition(conversation, summarized, in_order, tail.tokens, budget // 2, budget, [])
        frame = build_frame(parts, history, cut, None)
        state_room = min(max(room // 8, _LEAST_CARRIED_TOKENS), _MOST_CARRIED_TOKENS)
        carried = as_rows(carried_state(parts, number, state_room), parts)
        options = Options(cut=cut, evidence=Evidence(split=True, focus=focus))
        return RowPlan(assignment_for(parts, options, frame), frame, carried, tail, history)

    try:
        return within(transcript.estimator.prose_characters(share))
    except PinsTooLarge:
        return within(_MOST_CHARACTERS)
