"""What code puts around the model's sections, and the room that this leaves them."""

from dataclasses import dataclass
from typing import Literal

from ..history.rounds import FORMAT_VERSION, stored_metadata
from ..options import Cut
from ..packing.document import Allowance
from ..text import fenced
from ..topology.cut import Partition
from ..transcript import Flag, Transcript
from ..transcript.content import message_text
from ..transcript.parsing import Json, as_list, as_object
from .extracts import Extracts
from .ledger import Ledger, extend_ledger
from .validation import ValidSummary
from .words import Spoken, Words

PriorSummaries = Literal["none", "folded", "verbatim", "fallback-folded"]

_INTRODUCTION = (
    "This session continues an earlier conversation, which claude-jsonl-compressor replaced with "
    "this {kind}; any messages after it are verbatim.\n"
    "To read what was removed, run `cjc recall --anchor R{round}:L<n>` "
    'with an anchor from below, or `cjc recall --query "some words"`.'
)
_INTRODUCTION_ROOM = len(_INTRODUCTION) + 40
_EARLIER = "## Earlier summary, verbatim and second-hand"
_VERBATIM_STRETCH = 1.5


@dataclass(frozen=True, slots=True)
class Frame:
    round: int
    words: Words
    ledger: Ledger
    appendix: str
    earlier: list[str]  # Prior summaries, less the parts that code carries forward.
    prior_summaries: PriorSummaries
    allowance: Allowance


@dataclass(frozen=True, slots=True)
class InstalledSummary:
    text: str
    metadata: Json  # What the next round needs in order to carry it forward.


def build_frame(partition: Partition, cut: Cut, round_: int, tokens_left: int | None) -> Frame:
    """`tokens_left` is what a hard target leaves for the whole summary."""
    transcript = partition.conversation.transcript
    ceiling = (
        None if tokens_left is None else transcript.estimator.prose_characters(tokens_left - 1)
    )
    budget = min(cut.summary_char_budget, ceiling or cut.summary_char_budget)
    in_bytes = ceiling is not None and ceiling < cut.summary_char_budget * 4
    measure = Allowance(0, 0, in_bytes).measure

    earlier, carried = _earlier_summaries(partition, transcript)
    ledger = Ledger.from_json(as_object(carried.get("ledger")))
    extend_ledger(ledger, transcript, partition.summarized, round_)
    half = budget // 2 - 4
    spoken = Spoken(Words.from_json(carried), transcript, partition.summarized, round_)
    words = spoken.fitted(half - measure(ledger.text(half // 3, measure)), measure)
    appendix = _joined(str(words), ledger.text(half - measure(str(words)), measure))

    limit = budget - _INTRODUCTION_ROOM - measure(appendix)
    prior: PriorSummaries = "folded" if earlier else "none"
    if earlier and cut.preserve_prior_summaries_verbatim:
        stretched = int(min(budget * _VERBATIM_STRETCH, ceiling or budget * _VERBATIM_STRETCH))
        left = limit + stretched - budget - measure(_embedded(earlier)) - 2
        prior = "verbatim" if left >= budget // 4 else "fallback-folded"
        limit = min(limit, left) if prior == "verbatim" else limit
    aim = transcript.estimator.prose_characters(partition.summary_aim)
    allowance = Allowance(limit, min(aim, limit * 3 // 4), in_bytes)
    return Frame(round_, words, ledger, appendix, earlier, prior, allowance)


def compose(frame: Frame, summary: ValidSummary | Extracts) -> InstalledSummary:
    kind = "model-written summary" if isinstance(summary, ValidSummary) else "digest of extracts"
    introduction = _INTRODUCTION.format(kind=kind, round=frame.round)
    embedded = _embedded(frame.earlier) if frame.prior_summaries == "verbatim" else ""
    own = _joined(embedded, summary.sections)
    start = len(introduction) + 2
    metadata = {"formatVersion": FORMAT_VERSION, "sections": [start, start + len(own)]}
    return InstalledSummary(
        _joined(introduction, own, frame.appendix),
        {**metadata, **frame.words.to_json(), "ledger": frame.ledger.to_json()},
    )


def _joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _embedded(earlier: list[str]) -> str:
    return _joined(*(f"{_EARLIER}\n\n{fenced(text)}" for text in earlier))


def _earlier_summaries(partition: Partition, transcript: Transcript) -> tuple[list[str], Json]:
    texts: list[str] = []
    carried: Json = {}
    for record in partition.summarized:
        if record.flags & Flag.SUMMARY:
            body = transcript.body(record)
            text = message_text(body)
            for stored in stored_metadata(body, record.line):
                match as_list(stored.get("sections")):
                    case [int(start), int(end)]:
                        text, carried = text[start:end], stored
            texts.append(text)
    return texts, carried
