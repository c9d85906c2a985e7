"""What `/pin`, `/unpin`, `/recall` and `uncompact` stored. The files are never regenerated.

format-commands-1: written by the real client, with its own prompt text elided and
placeholders for its attachments.
`uncompacted.jsonl` is what `uncompact` made of `session.jsonl`.
"""

import shutil
from pathlib import Path

import pytest

from claude_jsonl_compressor import recall, recap
from tests.support.cli import cjc
from tests.support.client import resume
from tests.support.loading import words_in

STORED = Path(__file__).with_name("format-commands-1")
PINS = ("Never touch the billing export.\n绝对不要", "The office is in Lisbon")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def assert_pinned(session):
    text = recap(session).text
    pinned = words_in(text).partition("The others:")[0]
    assert all(pin in pinned for pin in PINS) and "Tuesdays" not in pinned
    assert "in what was removed" not in text


@pytest.mark.parametrize("name", ["session.jsonl", "uncompacted.jsonl"])
def test_the_pins_stand_and_the_anchors_recall(folder, name):
    assert_pinned(folder / name)
    assert recall(folder / name, anchor="R1:L4").hits[0].text == f"pin: {PINS[0]}"
    assert not [f for f in cjc("validate", folder / name)["findings"] if f["severity"] != "note"]


@pytest.mark.parametrize(
    "rewrite", [("trim", "--keep-recent", "0"), ("compress", "--deterministic-summary")]
)
def test_the_pins_outlive_a_rewrite(folder, rewrite):
    cjc(rewrite[0], folder / "uncompacted.jsonl", *rewrite[1:], "--output", folder / "out.jsonl")

    assert_pinned(folder / "out.jsonl")
    sent = resume(folder / "out.jsonl").text
    assert all(pin in sent for pin in PINS) and "in what was removed" not in sent
