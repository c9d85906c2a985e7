"""What code puts around a summary's sections, and the room that this leaves them."""

from dataclasses import dataclass, replace
from typing import Literal

from ..claude.topology.cut import Partition
from ..claude.transcript import Flag
from ..claude.transcript.parsing import Json
from ..history import History
from ..history.rounds import FORMAT_VERSION
from ..history.stored import sections_of
from ..history.words import Words
from ..options import Cut
from ..recaps.appendix import Appendix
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
_VERBATIM_STRETCH = 1.5


@dataclass(frozen=True, slots=True)
class Frame:
    timeline: History  # What the summary stands for.
    appendix: Appendix
    embedded: str  # Prior summaries, where they are kept verbatim.
    prior_summaries: PriorSummaries
    allowance: Allowance

    def introduction(self, kind: str) -> str:
        return _INTRODUCTION.format(kind=kind, round=self.timeline.present)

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


def build_frame(partition: Partition, whole: History, cut: Cut, tokens_left: int | None) -> Frame:
    """`tokens_left` is what a hard target leaves for the whole summary."""
    transcript, timeline = partition.conversation.transcript, whole.without(partition.tail)
    ceiling = (
        None if tokens_left is None else transcript.estimator.prose_characters(tokens_left - 1)
    )
    budget = min(cut.summary_char_budget, ceiling or cut.summary_char_budget)
    in_bytes = ceiling is not None and ceiling < cut.summary_char_budget * 4
    measure = Allowance(0, 0, in_bytes).measure

    later = [transcript.words(r) for r in partition.tail if r.flags & Flag.PIN]
    appendix = Appendix.of(timeline, later, whole).within(budget // 2 - 4, measure)
    limit = budget - _INTRODUCTION_ROOM - measure(appendix.text)

    earlier = [sections_of(transcript, r) for r in partition.summarized if r.flags & Flag.SUMMARY]
    prior: PriorSummaries = "folded" if earlier else "none"
    embedded = ""
    if earlier and cut.preserve_prior_summaries_verbatim:
        whole_text = paragraphs(*(f"{_EARLIER}\n\n{fenced(text)}" for text in earlier))
        stretched = int(min(budget * _VERBATIM_STRETCH, ceiling or budget * _VERBATIM_STRETCH))
        left = limit + stretched - budget - measure(whole_text) - 2
        prior = "verbatim" if left >= budget // 4 else "fallback-folded"
        if prior == "verbatim":
            embedded, limit = whole_text, min(limit, left)
    aim = transcript.estimator.prose_characters(partition.summary_aim)
    allowance = Allowance(limit, min(aim, limit * 3 // 4), in_bytes)
    return Frame(timeline, appendix, embedded, prior, allowance)


def compose(frame: Frame, sections: str, introduction: str) -> InstalledSummary:
    frame = frame.around(sections)
    own, appendix = paragraphs(frame.embedded, sections), frame.appendix
    start = len(introduction) + 2
    metadata = {
        "formatVersion": FORMAT_VERSION,
        "sections": [start, start + len(own)],
    }
    return InstalledSummary(
        paragraphs(introduction, own, appendix.text),
        {**metadata, **appendix.words.to_json(), "ledger": appendix.ledger.to_json()},
        appendix.words,
    )
