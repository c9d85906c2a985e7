"""Real sessions kept outside the project, as pytest parameters that skip where they are absent."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest

SESSIONS = Path(__file__).resolve().parents[3] / "shared" / "sessions"
ABSENT = "the real sessions in ../shared/sessions are not part of the project, and are absent"
needs_sessions = pytest.mark.skipif(not SESSIONS.is_dir(), reason=ABSENT)


@dataclass(frozen=True)
class Expected:
    """What the client sent when it resumed the untouched file."""

    characters: int
    tool_calls: list[str]
    markers_sent: list[str] = field(default_factory=list)
    markers_not_sent: list[str] = field(default_factory=list)


def paths(group: str) -> list[Path]:
    return sorted((SESSIONS / group).glob("*.jsonl"))


def _params(group: str) -> list:
    absent = pytest.param(None, id=group, marks=pytest.mark.skip(reason=ABSENT))
    return [pytest.param(path, id=path.stem) for path in paths(group)] or [absent]


PUBLIC = _params("public")
RECORDED = _params("recorded")
ALL = PUBLIC + RECORDED


@cache
def _expectations() -> dict:
    return json.loads((SESSIONS / "expected.json").read_bytes())


def expected(path: Path) -> Expected:
    return Expected(**_expectations()[f"{path.parent.name}/{path.name}"])
