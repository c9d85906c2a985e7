"""What a release stored opens, whole, in every later one. The files are never regenerated.

format-1: source.jsonl was trimmed, and that was compressed with a summary from pack.md.
"""

import shutil
from pathlib import Path

import pytest

from tests.support.builder import Builder, filler
from tests.support.cli import REPLACE, cjc
from tests.support.client import resume
from tests.support.loading import summary_text

STORED = Path(__file__).with_name("format-1")


@pytest.fixture
def session(home):
    path = home.install(STORED / "compressed.jsonl")
    shutil.copy(STORED / "source.jsonl", f"{path}.backup")
    shutil.copy(STORED / "trimmed.jsonl", f"{path}.backup1")
    return path


def test_a_stored_pack_and_summary_still_pass(tmp_path):
    passes = ("--pack", STORED / "pack.md", "--model-summary", STORED / "summary.md")

    report = cjc("compress", STORED / "trimmed.jsonl", *passes, "--output", tmp_path / "o")

    assert report["round"] == 2 and "[R2:H1]" in summary_text(tmp_path / "o")


def test_a_stored_session_resumes_and_its_stubs_and_anchors_recall(session):
    def recalled(anchor):
        return cjc("recall", session, "--anchor", anchor)["hits"][0]["text"]

    assert "cjc recall --anchor R1:L35]" in resume(session).text
    assert recalled("R1:L35") == filler("step008", 1200)
    assert recalled("R2:L7") == filler("step001", 1200)
    assert recalled("R2:H1") == "Release is on Friday"


def test_a_stored_summary_carries_forward(session):
    Builder.continuing(session).turns(10, "later").write(session)

    assert cjc("compress", session, "--deterministic-summary", *REPLACE)["round"] == 3

    summary = summary_text(session)
    assert "[R2:L1] Never touch the billing export." in summary
    assert "/work/app/worker.py [R2:L2]" in summary


def test_a_stored_backup_restores(session):
    cjc("restore", session, "--confirm-session-closed")

    assert session.read_bytes() == (STORED / "trimmed.jsonl").read_bytes()
