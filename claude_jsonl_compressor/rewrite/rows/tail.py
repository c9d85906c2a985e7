"""Which rows stay: the last steps, and the few earlier ones that text cannot stand for."""

from collections.abc import Container, Iterator
from functools import partial
from itertools import chain

from ...claude.topology import Conversation
from ...claude.transcript import Flag, Transcript
from ...claude.transcript.mod_rows import labelled, our_row
from ..carried_state import discovered_tools
from .shrinking import Kept, Shrinker, built, whole
from .steps import Step, is_reply, steps_backwards

# In tokens.
_RECENT, _LONGEST_PROMPT, _MOST_ON_A_PROMPT = 2500, 2500, 8000
_GAP = "[Steps were left out here. The recap or summary above covers them.]"


def choose_tail(
    conversation: Conversation, handles: Container[str], round_: int, in_words: str = ""
) -> Kept:
    """`in_words` is the uuid of a prompt to leave to the user's words, unless it has an image."""
    transcript = conversation.transcript
    shrinker = Shrinker(transcript, round_)
    steps = steps_backwards(conversation.records, handles)
    steps = filter(partial(_may_stay, transcript), steps)
    pieces: list[Kept] = []  # Newest first.
    answered = asked = False
    tokens = 0
    for step in steps:
        is_prompt = step[0].record.is_prompt
        if answered and is_prompt and not _is_light_prompt(step, shrinker, in_words):
            steps = chain([step], steps)
            break
        piece = shrinker.kept(step, unread=not answered)
        tokens += piece.tokens if answered else 0
        if tokens > _RECENT:
            steps = chain([step], steps)
            break
        pieces.append(piece)
        asked = asked or (answered and is_prompt)
        answered = answered or is_reply(step)

    recent = [record for piece in pieces for record in piece.records]
    loaded = set(discovered_tools(transcript, recent))
    pieces += _earlier(transcript, steps, shrinker, loaded, in_words, in_newest_turn=not asked)
    tail = Kept()
    for piece in reversed(pieces):
        tail.extend(piece)
    return tail


def _may_stay(transcript: Transcript, step: Step) -> bool:
    """What an earlier compaction wrote is written afresh."""
    first = step[0].record
    if first.flags & Flag.SUMMARY:
        return False
    return not (first.flags & Flag.BUILT and our_row(transcript.body(first)))


def _is_light_prompt(step: Step, shrinker: Shrinker, in_words: str) -> bool:
    """Any other is left to the user's words, which shorten a long paste."""
    (row,) = step
    if row.record.uuid == in_words or shrinker.has_reminder(row):
        return False
    return row.record.tokens <= _LONGEST_PROMPT and row.tokens <= _MOST_ON_A_PROMPT


def _earlier(
    transcript: Transcript,
    steps: Iterator[Step],
    shrinker: Shrinker,
    loaded: set[str],
    in_words: str,
    *,
    in_newest_turn: bool,
) -> Iterator[Kept]:
    """The newest turn's request and images, and each call that loaded a tool."""
    skipped = False
    for step in steps:
        first, piece = step[0], None
        if in_newest_turn and first.record.is_prompt:
            in_newest_turn = False
            if shrinker.has_pasted_image(first) or _is_light_prompt(step, shrinker, in_words):
                piece = whole(first)
        elif in_newest_turn and any(map(shrinker.has_pasted_image, step)):
            piece = shrinker.kept(step)
        elif references := [r.record for r in step if r.record.flags & Flag.TOOL_REFERENCE]:
            if not loaded.issuperset(names := discovered_tools(transcript, references)):
                loaded.update(names)
                piece = shrinker.kept(step)
        if piece and skipped:
            yield Kept(
                [built("user", labelled("note", _GAP))], [], transcript.estimator.prose(_GAP)
            )
        if piece:
            yield piece
        skipped = not piece
