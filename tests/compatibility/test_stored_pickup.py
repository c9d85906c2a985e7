"""Every command understands a pick-up. The files are never regenerated.

format-pickup-1: session.jsonl picked up earlier.jsonl in the real client. The client's own texts
are elided.
"""

from pathlib import Path

import pytest

from tests.support.cli import cjc, refused

STORED = Path(__file__).with_name("format-pickup-1")
PIN = "User [d3e466e8/R1:L4]\n```\npin: never touch billing\n绝对不要\n```"


@pytest.fixture
def earlier(home):
    return home.install(STORED / "earlier.jsonl")


def test_its_pin_story_and_anchors_hold(home, earlier):
    session = home.install(STORED / "session.jsonl")
    text = cjc("recap", session)["text"]
    assert PIN in text and "Assistant [d3e466e8/R1:L31]: The shard is in Oslo." in text
    found = cjc("recall", session, "--anchor", "d3e466e8/R1:L28")
    assert found["hits"][0]["text"] == "the shard key is 7041-kappa"

    earlier.unlink()
    text = cjc("recap", session)["text"]
    assert PIN in text and "in Oslo" in text and f"{earlier.stem} was deleted" in text


def test_a_later_format_is_refused(home):
    session = home.install(
        (STORED / "session.jsonl").read_bytes().replace(b"pickup v1", b"pickup v2")
    )
    assert refused("recap", session)["code"] == "newer-format"
