"""Having a summarizer write each pack's summary, and mend it where the validator refuses."""

import re
from dataclasses import asdict, dataclass, replace
from functools import partial
from inspect import getclosurevars, isfunction
from pathlib import Path

from ..progress import listener
from ..text import counted, fenced, one_line
from ..transaction.create import write_file
from .faults import SummaryRefused
from .outline import unwrapped_lines
from .pack import Assignment, Pack, build_packs
from .pack.protocol import RAW_BOUNDARY, SECTIONS, digest
from .stages import advance
from .summarizers import (
    AnthropicSummarizer,
    ClaudeSummarizer,
    CommandSummarizer,
    CutOff,
    Declined,
    EmptyReply,
    Recipient,
    Summarizer,
    SummarizerFailed,
)
from .validation import ValidSummary, validate_summary

ATTEMPTS = 3
_TOKENS_PER_COVERAGE_LINE = 30
_FAULTS_SENT_BACK = 80
_REFUSING = (
    r"(?i)\bI(?: (?:can(?:not|['’]t)|won['’]t|will not|must decline)"
    r"|(?:['’]m| am) (?:sorry|unable|not able))"
)
_MEND = """
## Your last reply was refused

{reply}

The validator found these faults. Line numbers count from the first line of that reply.

{faults}

Reply with the whole summary again, with these mended and the rest unchanged.
"""


def summarize(
    assignment: Assignment,
    summarizer: Summarizer,
    folder: Path,
    *,
    keeps: bool,
    project: Path | None = None,
) -> tuple[ValidSummary, bool]:
    """The final summary, and whether evidence was truncated. If `keeps`, parts go in `folder`.

    `project` is the session's working folder.
    """
    if isinstance(summarizer, ClaudeSummarizer) and not summarizer.project:
        summarizer = replace(summarizer, project=project)
    packs = build_packs(assignment)
    recipient = _recipient(summarizer)
    driver = _Driver(assignment, summarizer, recipient, folder, keeps)
    listener().announce(driver.forecast(packs))
    if driver.expected and recipient.where:
        listener().announce(f"Sending the session's text to {recipient.where}.")
    stage = advance(assignment, driver.summary_of, packs)
    return driver.summary_of(stage.packs[0]), stage.evidence_truncated


def _recipient(summarizer: Summarizer) -> Recipient:
    if isinstance(summarizer, ClaudeSummarizer | AnthropicSummarizer | CommandSummarizer):
        return summarizer.recipient()
    if isinstance(summarizer, partial):
        given = (summarizer.args, summarizer.keywords)
        return Recipient("", (_recipient(summarizer.func).identity, given))
    # A caller's own is known by where it is written, and by the names that it holds.
    function = getattr(summarizer, "__func__", summarizer)
    holder = getattr(summarizer, "__self__", summarizer)
    named = function if isfunction(function) else type(summarizer)
    held = [getattr(holder, "model", None)]
    if isfunction(function):
        held += [str(function.__code__.co_firstlineno), *(function.__defaults__ or ())]
        held += getclosurevars(function).nonlocals.values()
    plain = [value for value in held if isinstance(value, str)]
    return Recipient("", (named.__module__, named.__qualname__, plain))


@dataclass(slots=True)
class _Driver:
    assignment: Assignment
    summarizer: Summarizer
    recipient: Recipient
    folder: Path
    keeps: bool
    calls: int = 0
    expected: int = 0

    def forecast(self, packs: list[Pack]) -> str:
        waiting = [pack for pack in packs if not self._path(pack).exists()]
        estimator = self.assignment.partition.conversation.transcript.estimator
        read = sum(estimator.dense(pack.text()) for pack in waiting)
        characters = sum(pack.allowance.aim for pack in waiting)
        merges = 0
        if len(packs) > 1:
            merged = sum(pack.allowance.aim for pack in packs) * estimator.dense_rate
            merges = (
                1
                if merged < self.assignment.room.tokens
                else 2 + int(merged / self.assignment.room.tokens)
            )
            read += merged
            characters += merges * self.assignment.allowance.aim
        written = characters * estimator.dense_rate
        written += sum(len(pack.required) for pack in waiting) * _TOKENS_PER_COVERAGE_LINE
        self.expected = len(waiting) + merges
        kept = len(packs) - len(waiting)
        return (
            f"Summarizing in {counted(self.expected, 'call')}: about {round(read, -3):,.0f} "
            f"tokens in and {round(written, -2):,.0f} out, more if a summary has to be corrected."
            + f" Kept from an earlier run: {kept}."
            * bool(kept)
        )

    def summary_of(self, pack: Pack) -> ValidSummary:
        path = self._path(pack)
        if path.exists():
            try:
                return self._validate(path.read_text("utf-8", errors="replace"), pack)
            except SummaryRefused:
                pass
        self.calls += 1
        prompt, mend = pack.text(wants_header=False), ""
        label = f"Call {self.calls} of {max(self.calls, self.expected)}"
        for attempt in range(1, ATTEMPTS + 1):
            listener().announce(label + f", attempt {attempt}" * (attempt > 1))
            reply = _sections_of(self._ask(prompt + mend))
            text = f"{pack.header}\n{reply}\n"
            try:
                summary = self._validate(text, pack)
            except SummaryRefused as refusal:
                offset = str(pack.header).count("\n") + 1
                faults = [
                    replace(fault, line=max(1, fault.line - offset)) for fault in refusal.faults
                ]
                listed = "\n".join(f"- {fault}" for fault in faults[:_FAULTS_SENT_BACK])
                mend = _MEND.format(reply=fenced(reply), faults=listed)
                continue
            if self.keeps:
                write_file(path, [text.encode(errors="replace")])
            return summary
        subject = f"After {ATTEMPTS} attempts, the model's summary"
        raise SummaryRefused(
            faults,
            subject,
            "Run again, which keeps the parts that passed; or try --split or another --model.",
        )

    def _ask(self, prompt: str) -> str:
        try:
            return self.summarizer(prompt)
        except OSError as error:  # From a caller's own function; not a fault of our files.
            raise SummarizerFailed(
                f"The summarizer failed: {error}.", "Fix that, and run again."
            ) from error

    def _validate(self, text: str, pack: Pack) -> ValidSummary:
        return validate_summary(text, pack, self.assignment.partition.conversation.transcript)

    def _path(self, pack: Pack) -> Path:
        key = digest([asdict(pack.header), ascii(self.recipient.identity)])
        name = f"{pack.request.name or 'final'}.{key[:16]}.md"
        return self.folder / pack.header.source_sha256[:16] / name


def _sections_of(reply: str) -> str:
    """Less any header, fence or greeting. A reply that is no summary at all is an error."""
    text = "\n".join(unwrapped_lines(reply)).strip()
    if not text:
        raise EmptyReply("The model's reply was empty.", "Try again, or choose another --model.")
    if not any(title in text for title in SECTIONS) and re.search(_REFUSING, text[:300]):
        raise Declined(f"The model refused: {one_line(text, 200)}", "Try another --model.")
    start = re.search(r"^#{1,2} ", text, re.MULTILINE)
    text = text[start.start() :] if start else text
    if _stops_midway(text):
        raise CutOff(
            "The reply stops before its last section.", "Pass --split, for shorter replies."
        )
    return text


def _stops_midway(text: str) -> bool:
    """A program does not tell us why it stopped; sections that end inside a line do."""
    ends_cleanly = re.search(r"(?:[.\])。`|]|=covered)$", text)
    return f"## {SECTIONS[0]}" in text and RAW_BOUNDARY not in text and not ends_cleanly
