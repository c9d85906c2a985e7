"""Replaced and forked sessions in the real client, headless and interactive."""

from pathlib import Path

import pytest

from tests.support.builder import Builder, filler
from tests.support.cli import REPLACE, cjc, refused
from tests.support.client import MockApi, Script, continue_session, tool_call
from tests.support.loading import summary_text
from tests.support.terminal import Terminal

EXTRACTS = "--deterministic-summary"
DESTINATIONS = pytest.mark.parametrize(
    "destination", [REPLACE, ("--fork",)], ids=["replace", "fork"]
)


@DESTINATIONS
def test_it_resumes(destination, home):
    session = home.install(Builder().turns(20).data())

    path = Path(cjc("compress", session, EXTRACTS, *destination)["written"]["path"])

    sent = continue_session(home, path.stem, "go on")
    assert summary_text(path) in sent.text and "step020 row 7" in sent.text
    assert "step001 row 7" not in sent.text


def test_a_session_killed_mid_call_goes_on_and_compresses_again(home):
    b = Builder().turns(20)
    b.user("run the slow thing")
    b.assistant("Starting it", response="r")
    b.call(response="r")
    session = home.install(b.data())

    for _ in range(2):
        continue_session(home, session.stem, "are you there", filler("reply", 9000))
        continue_session(home, session.stem, "still there")
        cjc("compress", session, EXTRACTS, *REPLACE)

    assert "run the slow thing" in continue_session(home, session.stem, "go on").text


@DESTINATIONS
def test_rewinds_after_compression(destination, home):
    # "bravo" and "delta" are of one size, so only the checkpoint's time tells them apart.
    script, words = Script(), ("alpha", "bravo", "charlie", "delta")
    shared, late = home.project / "shared.txt", home.project / "late.txt"
    with MockApi(script) as api:
        with Terminal(home, api) as terminal:
            for word in words:
                script.add(tool_call("Write", file_path=str(shared), content=word))
                if word == "delta":
                    script.add(tool_call("Write", file_path=str(late), content=word))
                script.add(f"{word}-reply " + "padding " * (4000 if word in words[:2] else 1))
                terminal.send(f"write {word}")
            terminal.submit("/rename Kept title")
            terminal.wait_for("Kept title")
            failure = refused("compress", terminal.session, EXTRACTS, *REPLACE)
            assert "/clear" in failure["remedy"] and "--fork" in failure["remedy"]
            terminal.exit()

        report = cjc("compress", terminal.session, EXTRACTS, *destination, "--target-ratio", 0.45)
        path = Path(report["written"]["path"])
        assert "write bravo" in summary_text(path) and "write charlie" not in summary_text(path)

        with Terminal(home, api, resume=path.stem) as terminal:
            terminal.wait_for("Kept title")
            terminal.rewind("write charlie", code=True)
            assert shared.read_text() == "bravo" and not late.exists()
            terminal.send("carry on")
            terminal.exit()

    sent = continue_session(home, path.stem, "and again").text
    assert "write bravo" in sent and "carry on" in sent
    assert "charlie" not in sent and "delta-reply" not in sent
    again = cjc("compress", path, EXTRACTS, "--output", home.project / "again.jsonl")
    assert b"charlie-reply" not in Path(again["written"]["path"]).read_bytes()
