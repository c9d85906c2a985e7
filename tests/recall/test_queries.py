"""Searching and reading, from the command line."""

import json
from pathlib import Path

import pytest

from tests.support.builder import SESSION, Builder, filler
from tests.support.cli import REPLACE, cjc, refused, run
from tests.trim.cases import PNG, STUB, append, continuing, image, started, whole

HOSTILE = "\x1b]0;title\x07[red]hostile[/red]\r\n\u2028 Straße 数据库迁移 "


@pytest.fixture
def path(home):
    session = started()
    session.exchange(output=f"{filler('pad', 2000)} the Needle port is 8443 {filler('pad', 900)}")
    session.exchange(output=f"port {filler('apart', 3000)} needle {'a' * 60}!")
    session.exchange(output=HOSTILE + filler("huge", 50_000))
    session.user([{"type": "text", "text": "see"}, image()])
    session.think("a private musing")
    path = home.install(session.turns(25).data())
    cjc("trim", path, *REPLACE)
    return path


def test_hits_are_ranked_and_name_speaker_time_and_anchor(path):
    best, second = cjc("recall", path, "needle PORT")["hits"]
    assert (best["anchor"], best["speaker"], best["tool"]) == ("R1:L3", "tool-result", "Bash")
    assert best["timestamp"].startswith("2026-03-02T")
    assert "8443" in best["text"]
    assert second["anchor"] == "R1:L5"
    assert cjc("recall", path, "musing")["hits"][0]["speaker"] == "thinking"
    assert cjc("recall", path, "needle unheard-of")["partial"]


@pytest.mark.parametrize("query", ["STRASSE", "迁移", "[red]"])
def test_words_match_in_any_case_and_script_and_are_not_patterns(path, query):
    assert [hit["anchor"] for hit in cjc("recall", path, query)["hits"]] == ["R1:L7"]


def test_what_was_never_removed_is_shown_apart_and_marked(path):
    found = cjc("recall", path, "verified")
    assert (found["total"], found["hits"], found["still_in_session"]) == (0, [], 25)
    pages = [cjc("recall", path, "verified", "--page", n + 1) for n in range(found["pages"])]
    assert len({hit["anchor"] for page in pages for hit in page["in_session"]}) == 25
    out = run("recall", path, "step003").out
    assert "[still in the session]\n  Finished step003 and verified" in out
    assert out.startswith("1 hit in what was removed, and 3 still in the session.\n")


def test_output_is_paged_and_bounded(path):
    pages = [cjc("recall", path, "checks", "--limit", 7, "--page", n) for n in range(1, 5)]
    anchors = [hit["anchor"] for page in pages for hit in page["hits"]]
    assert len(set(anchors)) == len(anchors) == pages[0]["total"] > 21
    assert len(run("recall", path, "checks", "--limit", 50).out) < 30_000
    assert len(run("recall", path, "--anchor", "L7").out) < 21_000
    assert whole(path, "L7") == HOSTILE + filler("huge", 50_000)


def test_text_reaches_the_terminal_inert(path):
    for asked in (["hostile"], ["--anchor", "R1:L7"]):
        out = run("recall", path, *asked).out
        assert "[red]hostile[/red]" in out
        assert "\x1b" not in out


def test_a_regex_finds_and_a_hostile_one_is_stopped(path):
    assert cjc("recall", path, r"port is \d+", "--regex")["total"] == 1
    assert refused("recall", path, "(a+)+$", "--regex")["code"] == "regex-too-slow"


def test_an_image_comes_back_as_a_file_outside_the_config_folder(path, tmp_path, home):
    (saved,) = cjc("recall", path, "--anchor", "L8", "--save-media", tmp_path / "new")["saved"]
    assert Path(saved).read_bytes() == PNG
    assert Path(saved).stat().st_mode & 0o077 == 0
    assert json.loads(whole(path, "L8", "--raw"))["message"]["content"][1] == image()
    refused("recall", path, "--anchor", "L8", "--save-media", home.config / "media")


def test_with_no_session_named_it_is_claudes_own(path, monkeypatch):
    monkeypatch.delenv("CLAUDE_CODE_SESSION_ID", raising=False)
    assert refused("recall", "--query", "needle")["code"] == "session-not-found"
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", SESSION)
    assert cjc("recall", "--query", "needle")["total"] == 2
    command = STUB.search(path.read_text())[0].partition("; cjc ")[2].rstrip("]")
    assert "8443" in run(*command.split()).out


@pytest.mark.parametrize(
    "flags",
    [
        [],
        [" "],
        ["a", "--query", "b"],
        ["a", "--anchor", "L1", "--raw"],
        ["a", "--around", 2],
        ["--anchor", "L1", "--around", 21],
        ["--anchor", "L1", "--errors"],
        ["--speaker", "robot"],
        ["--file", "/"],
        ["--tool", " "],
        ["--anchor", "line 3"],
        ["--anchor", "L3", "--regex"],
        ["(", "--regex"],
        ["a", "--raw"],
        ["a", "--limit", 0],
        ["a", "--limit", 51],
        ["needle", "--page", 2],
    ],
    ids=str,
)
def test_wrong_usage(path, flags):
    assert refused("recall", path, *flags, status=2)["code"] == "usage"


@pytest.mark.parametrize("anchor", ["R9:L1", "R0:L1", "L0", "L9999", "H1"])
def test_an_anchor_that_names_nothing(path, anchor):
    assert refused("recall", path, "--anchor", anchor)["code"] == "anchor-unknown"


def test_a_stub_that_was_later_summarized_leads_to_the_original(path, tmp_path):
    (tmp_path / "handoff.md").write_text("one\ntwo\nthe third line\n")
    handoff = ("--handoff-summary", tmp_path / "handoff.md")
    cjc("compress", path, "--deterministic-summary", *handoff, *REPLACE)
    hit = cjc("recall", path, "--anchor", "R2:L3")["hits"][0]
    assert hit["anchor"] == "R1:L3"
    assert "8443" in hit["text"]
    assert cjc("recall", path, "8443")["total"] == 1
    assert whole(path, "R2:H3") == "the third line"
    assert cjc("recall", path, "third")["hits"][0]["anchor"] == "R2:H3"


def test_a_stub_that_a_result_only_quotes_leads_nowhere(path):
    more, quoting = continuing(path, 1000), STUB.search(path.read_text())[0] + filler("q", 30_000)
    more.exchange(output=quoting)
    append(more, path)
    cjc("trim", path, "--keep-recent", 0, *REPLACE)
    assert whole(path, STUB.findall(path.read_text())[-1]) == quoting


def test_a_round_number_that_orphaned_stubs_use_is_not_given_out_again(home):
    session = Builder()
    session.compact("Earlier: [trimmed: 9 lines; cjc recall --anchor R1:L5]")
    path = home.install(session.turns(20).data())
    assert cjc("trim", path, *REPLACE)["round"] == 2
    assert refused("recall", path, "--anchor", "R1:L5")["code"] == "anchor-unknown"


def test_a_stub_whose_round_was_lost_never_gives_a_line_of_the_session_itself(path):
    path.write_bytes(path.read_bytes().replace(b"jsonlCompressor", b"somethingElse"))
    assert refused("recall", path, "--anchor", "R1:L3")["code"] == "anchor-unknown"
