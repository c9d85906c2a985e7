"""A summary may count and convert, but not change a figure."""

import pytest

from tests.support.builder import Builder
from tests.support.cli import cjc
from tests.support.writer import write_summary

SAID = (
    "The worker now makes 5 retries on port 8443, with a timeout of 120 seconds and a cache of "
    "64 MB. All 41 tests pass in 2.78s; 12 files are ignored; 5xx is retried. 最多重试5次"
)


@pytest.fixture
def saying(tmp_path):
    b = Builder()
    b.user("Make the worker retry")
    b.assistant(SAID)
    session = b.turns(20).write(tmp_path / "s.jsonl")
    cjc("pack", session, "--output", tmp_path / "pack.md")
    pack = (tmp_path / "pack.md").read_text()
    return lambda text: (
        write_summary(pack, {"Decisions and Reasons": [f"- {text} [L2]"]}),
        session,
    )


@pytest.mark.parametrize(
    "text",
    [
        "The worker makes 3 retries",
        "Up to 41 retries are made by the worker",
        "The worker uses port 9090",
        "The timeout is 120 ms",
        "The timeout is 30 seconds",
        "The worker's cache has 64 GB",
        "All 40 tests pass",
        "最多重试3次",
    ],
)
def test_a_changed_figure_or_unit_is_refused(text, saying, faults):
    summary, session = saying(text)

    (fault,) = faults(summary, session=session)

    assert fault["code"] == "claim-unsupported" and "figure" in fault["message"]


@pytest.mark.parametrize(
    "text",
    [
        "The worker makes 5 retries, and retries 5 times at most",
        "The timeout is 2 minutes, or 120s",
        "The tests pass in 2.8 seconds",
        "About 40 tests pass",
        "The worker does not retry 4xx",
        "The worker's change touched 3 files",
        "The worker has 14 settings",
    ],
)
def test_the_rest_passes(text, saying, accepts):
    summary, session = saying(text)

    assert bool(accepts(summary, session=session)["warnings"]) == any(
        n in text for n in ("40", "14", "2.8")
    )
