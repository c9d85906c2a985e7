"""The warning for a session whose removed text can no longer be recalled."""

from contextlib import suppress
from pathlib import Path

from ..findings import Finding, FindingKind
from ..text import one_line
from .rounds import Round
from .sources import Places

SOURCE_MISSING = FindingKind(
    "source-missing",
    "warning",
    "A backup that `recall` needs was moved, changed or deleted. The session still resumes.",
    "If you have a copy, put it beside the session, or give `recall` its folder with --backup-dir.",
)
# A source can be far larger than the session, and reading it would be most of the run.
_BYTES_TO_HASH = 16 << 20


def missing_sources(rounds: list[Round], places: Places) -> list[Finding]:
    """Past a first few megabytes, a file of the recorded name and length is taken on trust."""
    findings, budget = [], _BYTES_TO_HASH
    for round_ in reversed(rounds):
        if round_.source.size <= budget:
            budget -= round_.source.size
        elif _is_in_place(round_):
            continue
        if places.find(round_) is None:
            detail = f"It was {one_line(round_.source_path, 400)} (anchors R{round_.number})."
            findings.append(SOURCE_MISSING.at(None, detail))
    return findings[::-1]


def _is_in_place(round_: Round) -> bool:
    with suppress(OSError, ValueError):
        return Path(round_.source_path).stat().st_size == round_.source.size
    return False
