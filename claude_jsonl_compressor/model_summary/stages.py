"""Working through parts and merges, with each summary kept in a file beside its pack."""

from collections.abc import Callable
from dataclasses import dataclass

from .pack import Assignment, Pack, build_packs, merge_packs
from .validation import ValidSummary


@dataclass(frozen=True, slots=True)
class Stage:
    """The packs that are waiting for a summary: the final one, or some parts."""

    packs: list[Pack]
    parts_done: int = 0
    evidence_truncated: bool = False


def advance(
    assignment: Assignment,
    summary_of: Callable[[Pack], ValidSummary | None],
    packs: list[Pack] | None = None,
    or_stored: Callable[[list[Pack]], list[Pack]] = list,
) -> Stage:
    """Go as far as `summary_of` has summaries for parts. It is not asked for the final one.

    `or_stored` may swap a level of merges for the same one, as it was written before.
    """
    packs = packs or build_packs(assignment)
    truncated, finished = any(pack.evidence_truncated for pack in packs), 0
    while packs[0].request.name:
        summaries = [summary_of(pack) for pack in packs]
        done = [(p, s.sections, s.cited) for p, s in zip(packs, summaries, strict=True) if s]
        finished += len(done)
        if len(done) < len(packs):
            waiting = [pack for pack, summary in zip(packs, summaries, strict=True) if not summary]
            return Stage(waiting, finished, truncated)
        packs = or_stored(merge_packs(assignment, done))
    return Stage(packs, finished, truncated)
