"""What code puts around a summary's sections, and the room that this leaves them."""

from dataclasses import dataclass, replace
from typing import Literal

from ..claude.topology.cut import Partition
from ..claude.transcript.parsing import Json
from ..claude.transcript.record import Flag
from ..history import History
from ..history.rounds import FORMAT_VERSION
from ..history.stored import sections_of
from ..history.words import Words
from ..recaps.appendix import Appendix
from ..recaps.budget import Budget
from ..recaps.ledger import Ledger
from ..recaps.recap import RecapOptions, write_recap
from ..text import fenced, paragraphs
from .pack.document import Allowance

PriorSummaries = Literal["none", "folded", "verbatim", "fallback-folded"]

_INTRODUCTION = (
    "This session continues an earlier conversation, which claude-jsonl-compressor replaced with "
    "this {kind}; any messages after it are verbatim.\n"
    "To read what was removed, run `cjc recall --anchor R{round}:L<n>` "
    'with an anchor from below, or `cjc recall --query "some words"`.'
)
_INTRODUCTION_ROOM = len(_INTRODUCTION) + 60
_EARLIER = "## Earlier summary, verbatim and second-hand"


@dataclass(frozen=True, slots=True)
class Frame:
    history: History  # What the summary stands for.
    appendix: Appendix
    embedded: str  # Prior summaries, where they are kept verbatim.
    prior_summaries: PriorSummaries
    allowance: Allowance

    def around(self, sections: str) -> "Frame":
        """A stored pack may have promised more room than today's appendix leaves."""
        measure = self.allowance.measure
        if (excess := measure(sections) - self.allowance.limit) <= 0:
            return self
        room = measure(self.appendix.text) - excess
        return replace(self, appendix=self.appendix.within(room, measure))


@dataclass(frozen=True, slots=True)
class InstalledSummary:
    text: str
    metadata: Json  # What a later round needs if this one's source is gone.
    words: Words
    prior_summaries: PriorSummaries


def introduction(kind: str, history: History) -> str:
    return _INTRODUCTION.format(kind=kind, round=history.present)


def build_frame(partition: Partition, whole: History, budget: Budget, verbatim: bool) -> Frame:
    """With `verbatim`, earlier summaries are embedded whole where they fit."""
    transcript, history = partition.conversation.transcript, whole.without(partition.tail)
    later = [transcript.words(r) for r in partition.tail if r.flags & Flag.PIN]
    appendix = Appendix.of(history, later, whole).within(budget.limit // 2 - 4, budget.measure)
    limit = budget.limit - _INTRODUCTION_ROOM - budget.measure(appendix.text)
    prior, embedded, limit = _earlier_summaries(partition, budget, limit, verbatim)
    aim = transcript.estimator.prose_characters(partition.summary_aim)
    allowance = Allowance(limit, min(aim, limit * 3 // 4), budget.limit_is_in_bytes)
    return Frame(history, appendix, embedded, prior, allowance)


def _earlier_summaries(
    partition: Partition, budget: Budget, room: int, verbatim: bool
) -> tuple[PriorSummaries, str, int]:
    """Return what becomes of them, the text that embeds them, and the room that is then left."""
    transcript = partition.conversation.transcript
    earlier = [sections_of(transcript, r) for r in partition.summarized if r.flags & Flag.SUMMARY]
    if not earlier or not verbatim:
        return "folded" if earlier else "none", "", room
    text = paragraphs(*(f"{_EARLIER}\n\n{fenced(each)}" for each in earlier))
    left = room + budget.stretch - budget.measure(text) - 2
    if left < budget.limit // 4:
        return "fallback-folded", "", room
    return "verbatim", text, min(room, left)


def compose(frame: Frame, sections: str, opening: str) -> InstalledSummary:
    """Put a model's sections into their frame."""
    frame = frame.around(sections)
    own, appendix = paragraphs(frame.embedded, sections), frame.appendix
    text = paragraphs(opening, own, appendix.text)
    metadata = _metadata(len(opening) + 2, own, appendix.words, appendix.ledger)
    return InstalledSummary(text, metadata, appendix.words, frame.prior_summaries)


def installed_recap(
    partition: Partition, history: History, budget: Budget, verbatim: bool, options: RecapOptions
) -> InstalledSummary:
    """Write the recap that a compression installs in place of a model's summary."""
    opening = introduction("recap, made by code", history)
    room = budget.limit - len(opening) - 2
    prior, embedded, left = _earlier_summaries(partition, budget, room, verbatim)
    budget = replace(budget, size=min(budget.size - len(opening) - 2, left), limit=left)
    options = replace(options, folds_summaries=prior == "fallback-folded", embedded=embedded)
    recap = write_recap(history, partition.tail, budget, options)
    text = paragraphs(opening, recap.text)
    metadata = _metadata(text.rfind(recap.story), recap.story, recap.words, recap.ledger)
    return InstalledSummary(text, metadata, recap.words, prior)


def _metadata(start: int, sections: str, words: Words, ledger: Ledger) -> Json:
    place = {"formatVersion": FORMAT_VERSION, "sections": [start, start + len(sections)]}
    return {**place, **words.to_json(), "ledger": ledger.to_json()}
