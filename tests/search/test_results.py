"""What `search` finds, and how it says so."""

import os
import shlex
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.recall.test_ranking import SYNTAX
from tests.search.sessions import found, name, saying
from tests.support.builder import filler
from tests.support.cli import REPLACE, cjc, refused, run, tree


def test_hits_are_grouped_by_session_with_commands_that_work(home):
    home.install(saying(1, "the quokka was slow").data())
    session = saying(2, "the quokka migration failed", "redo the quokka migration \x1b]0;x\x07")
    session.side("custom-title", customTitle="Moving \x1b[31mhouse")
    home.install(session.data())
    home.install(saying(3).data())
    before = tree(home.config)
    result = cjc("search", "why did the quokka migrations fail?")
    best, second = result["sessions"]
    assert (best["session_id"], second["session_id"], result["searched"]) == (name(2), name(1), 3)
    assert (best["title"], best["project"]) == ("Moving house", "/work/app")
    assert best["date"].startswith("2026-03-04T")
    assert [hit["anchor"] for hit in best["hits"]] == ["R1:L9", "R1:L11"]
    assert best["resume_command"] == f"claude --resume {name(2)}"
    assert "migration failed" in run(*shlex.split(best["read_command"])[1:]).out
    out = run("search", "quokka", "--limit", 1).out
    assert all(part in out for part in ("--anchor R1:L9", "--resume 0", "More sessions match"))
    assert "\x1b" not in run("search", "redo").out
    assert tree(home.config) == before


@pytest.mark.parametrize("how", ["trim", "compress", "the client"])
def test_what_was_removed_is_found_and_its_anchor_recalls_it(home, how, tmp_path):
    session = saying(1)
    session.exchange(output=f"{filler('a', 40_000)}\nquokka = 7\n{filler('b', 40_000)}")
    if how == "the client":
        session.compact("So far")
    path = home.install(session.turns(60).data())
    assert found("quokka") == [1]
    if how == "trim":
        cjc("trim", path, *REPLACE)
    elif how == "compress":
        (tmp_path / "handoff.md").write_text("mind the wombat\n")
        handoff = ("--handoff-summary", tmp_path / "handoff.md")
        cjc("compress", path, "--deterministic-summary", *handoff, *REPLACE)
        assert cjc("search", "wombat")["sessions"][0]["hits"][0]["anchor"] == "R1:H1"
    [hit] = cjc("search", "quokka")["sessions"][0]["hits"]
    assert (hit["anchor"], hit["tool"]) == ("R1:L10", "Bash")
    assert "quokka = 7" in hit["text"]
    assert "quokka = 7" in run("recall", path, "quokka", "--anchor", hit["anchor"]).out


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("retries", "it was retried twice"),
        ("configura", "the configuration"),
        ("parse_header", "def _parse_header_line():"),
        ("UserName", "call getUserNameById now"),
        ("internationalizationSettings", "loadInternationalizationSettingsNow"),
        ("db/pool.py", 'open("/work/src/db/pool.py:12")'),
        ("retry(3)", "we retry(3) here"),
        ("a1b2c3d", "commit a1b2c3d4e5f6"),
        ("库", "旧数据库"),
        ("为什么数据库迁移失败了？", "昨天的数据库迁移因为锁而失败"),
        ("テスト", "結合テストが失敗しました"),
        ("데이터베이스", "새데이터베이스가 느립니다"),
        ("parser", "修复parser的问题"),
        ("STRASSE", "die Straße"),
        ("नमस्ते", "उसने नमस्ते कहा"),
        ("uv", "install with uv"),
    ],
)
def test_forms_identifiers_and_scripts(home, query, text):
    home.install(saying(1, text).data())
    home.install(saying(2).data())
    assert [s["hits"][0]["text"] for s in cjc("search", query)["sessions"]] == [text]


def test_a_query_is_never_syntax(home):
    home.install(saying(1, "quokka").data())
    for query in [*SYNTAX, "talk:", "\0", "\udcff"]:
        assert found(f"quokka {query}") == [1]


def test_a_rare_word_outweighs_a_common_one(home):
    for number in range(1, 13):
        home.install(saying(number, "chosen" if number > 1 else "quokka", "chosen one").data())
    assert found("why was quokka chosen")[0] == 1


def test_one_long_session_does_not_crowd_out_a_short_one(home):
    home.install(saying(1, *[f"quokka {filler('q', 4000)}"] * 450).data())
    home.install(saying(2, f"{filler('z', 9000)} quokka").data())
    assert sorted(found("quokka")) == [1, 2]


@pytest.mark.parametrize("how", ["trim", "/branch", "--fork-session"])
def test_a_forks_copied_history_counts_once(home, how):
    session = saying(1, "the quokka").turns(30)
    original = home.install(session.data())
    if how == "trim":
        fork = Path(cjc("trim", original, "--fork")["written"]["path"])
    else:
        session.session = name(2)
        for line in session.lines:
            line |= {"sessionId": name(2)} | ({"forkedFrom": {}} if how == "/branch" else {})
        session.user("only in the fork: wombat")
        fork = home.install(session.data())
        assert found("wombat") == [2]
    # Only a fork that says so is known once the original is the newer file.
    os.utime(fork, (0, time.time() + (60 if how == "--fork-session" else -60)))
    for word in ("quokka", "step030"):
        [only] = cjc("search", word)["sessions"]
        assert (only["session_id"], only["also_in"]) == (name(1), [fork.stem])
        assert len({hit["anchor"] for hit in only["hits"]}) == len(only["hits"])
    original.unlink()
    assert [s["session_id"] for s in cjc("search", "quokka")["sessions"]] == [fork.stem]


def test_project_and_days(home):
    recent = saying(1, "old quokka", "new quokka")
    yesterday = datetime.now(UTC) - timedelta(days=1)
    for line in recent.lines[:-2]:
        line["timestamp"] = "2020-01-01T00:00:00.000Z"
    recent.lines[-2]["timestamp"] = yesterday.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    home.install(recent.data())
    elsewhere = home.sessions.with_name("-work-shop") / f"{name(2)}.jsonl"
    elsewhere.parent.mkdir()
    os.utime(saying(2, "quokka").write(elsewhere), (0, 0))
    [session] = (result := cjc("search", "quokka", "--days", 2))["sessions"]
    assert ([hit["text"] for hit in session["hits"]], result["files_read"]) == (["new quokka"], 1)
    assert found("quokka", "--project", "shop") == [2]
    assert sorted(found("quokka", "--days", 1_000_000)) == [1, 2]
    assert "Try without --project" in run("search", "quokka", "--project", "none-such").out


def test_a_search_that_a_model_ran_is_not_the_best_match_for_itself(home):
    home.install(saying(1, f"{filler('a', 900)} quokka and port {filler('b', 900)}").data())
    asking = saying(2)
    asking.exchange("Bash", {"command": 'cjc search "quokka port"'}, run("search", "quokka").out)
    asking.exchange("mcp__cjc__search_sessions", {"query": "quokka port"})
    home.install(asking.data())
    assert found("quokka port") == [1, 2]


@pytest.mark.parametrize("flags", [[], [" "], ["=>"], ["a", "--days", -1], ["a", "--limit", 0]])
def test_wrong_usage(home, flags):
    assert refused("search", *flags, status=2)["code"] == "usage"
