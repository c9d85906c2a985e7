import shlex
import subprocess
import sys

import pytest
from rich.cells import cell_len

from tests.analytics.shapes import boundary, chat, on_model
from tests.support import shared
from tests.support.builder import filler
from tests.support.cli import ROOT, cjc, records, refused, run

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


def codes(found):
    return [finding["code"] for finding in found["findings"]]


def test_every_token_has_one_kind_and_tools_their_share(session, saved):
    session.compact("Earlier work")
    session.user([{"type": "text", "text": "look at this"}, IMAGE])
    session.user("<system-reminder>be brief</system-reminder>")
    session.think("let me see")
    session.exchange("Read", {"file_path": "/work/app/src/big.py"}, filler("big", 30_000))
    use = {"type": "tool_use", "id": "t1", "name": "Screenshot", "input": {}}
    session.assistant("Taking a picture", use)
    session.result("t1", [{"type": "text", "text": "here"}, IMAGE])
    found = cjc("inspect", saved())
    kinds = {share["kind"]: share["tokens"] for share in found["by_kind"]}
    assert sum(kinds.values()) == found["size"]["estimated_tokens"]
    assert (len(kinds), kinds["images"]) == (8, 3200)
    assert [(t["tool"], t["calls"]) for t in found["by_tool"]] == [("Read", 1), ("Screenshot", 1)]
    top = found["largest"][0]
    assert (top["line"], top["tool"], top["label"]) == (7, "Read", "src/big.py")
    assert top["tokens"] == found["by_tool"][0]["result_tokens"]


def test_repeated_content(session, saved):
    for version in range(3):
        session.user(filler("paste", 1000))
        session.user(filler(f"note{version}", 1000))
        session.exchange("Read", {"file_path": "/app/a.py"}, filler(f"v{version}", 9000))
        session.exchange(
            "Read", {"file_path": "/app/b.py", "offset": version}, filler(version, 900)
        )
        session.exchange("Bash", {"command": "make"}, filler("same", 4000))
    repeated = cjc("inspect", saved())["repeated"]
    assert [(r["reason"], r["tool"], r["lines"]) for r in repeated] == [
        ("same-read", "Read", [4, 12, 20]),
        ("same-result", "Bash", [8, 16, 24]),
        ("same-text", None, [1, 9, 17]),
    ]


def test_the_gauge_and_the_turns_left(session, saved):
    on_model(chat(session, 80_000, 90_000, 100_000), "claude-opus-4-6")
    found = cjc("inspect", saved())
    gauge = found["gauge"]
    assert (gauge["basis"], gauge["window"], gauge["auto_compact_at"]) == (
        "usage",
        200_000,
        167_000,
    )
    assert 100_000 < gauge["tokens"] < 100_010
    assert (gauge["tokens_per_turn"], gauge["turns_left"]) == (10_000, 6)
    assert found["compactionRisk"] == 0.599
    assert cjc("inspect", saved(), "--context-window", 50_000)["compactionRisk"] == 1
    assert refused("inspect", saved(), "--context-window", 0, status=2)["code"] == "usage"


@pytest.mark.parametrize(("context", "warns"), [(346_000, False), (348_000, True)])
def test_a_warning_within_20k_of_auto_compaction(session, saved, context, warns):
    chat(session, context)
    assert ("near-auto-compaction" in codes(cjc("inspect", saved()))) == warns


def test_an_older_models_window_follows_the_sessions_newest_evidence(session, saved):
    on_model(chat(session, 300_000), "claude-opus-4-6")
    assert cjc("inspect", saved())["gauge"]["window"] == 1_000_000
    boundary(session, trigger="auto", preTokens=155_000)
    on_model(chat(session, 40_000), "claude-opus-4-6")
    gauge = cjc("inspect", saved())["gauge"]
    assert (gauge["window"], gauge["auto_compact_at"]) == (200_000, 155_000)


def test_preserved_usage_is_stale(session, saved):
    chat(session, 160_000)
    session.compact("So far", preserve=[line["uuid"] for line in session.lines])
    found = cjc("inspect", saved())
    assert found["gauge"]["basis"] == "estimate"
    assert found["gauge"]["tokens"] == found["size"]["estimated_tokens"] < 100


@pytest.mark.parametrize("command", [["trim"], ["compress", "--deterministic-summary"]])
def test_savings_are_near_what_the_command_leaves(session, saved, tmp_path, command):
    chat(session.turns(150), 160_000)
    promised = cjc("inspect", saved())["savings"][f"after_{command[0]}"]
    cjc(*command, saved(), "--output", tmp_path / "smaller.jsonl")
    after = cjc("inspect", tmp_path / "smaller.jsonl")
    assert promised == pytest.approx(after["size"]["estimated_tokens"], rel=0.2)
    assert (after["gauge"]["basis"], after["advice"]["command"]) == ("estimate", None)


def test_a_short_session_needs_nothing(session, saved):
    chat(session, 5000)
    found = cjc("inspect", saved())
    assert found["advice"]["command"] is None
    assert set(found["savings"].values()) == {None}


def test_talk_calls_for_compress(session, saved):
    for number in range(1, 101):
        session.user(f"question {number}")
        session.assistant(filler(number, 4000), context=1500 * number)
    assert cjc("inspect", saved())["advice"]["command"] == "compress"


def test_the_advised_trim_runs_as_printed(session, home):
    path = home.install(chat(session.turns(150), 160_000).data())
    out = run("inspect", path).out
    _, _, *arguments = shlex.split(out.splitlines()[-1])
    assert max(map(cell_len, out.splitlines())) <= 80
    assert arguments[0] == "trim"
    assert cjc(*arguments)["operation_state"] == "forked"


def test_hostile_and_wide_text_stays_inert_and_inside_80_columns(session, saved):
    session.user("数据库" * 500)
    for _ in range(2):
        session.exchange(
            "\x1b[31m工具" * 9, {"command": "\x1b]0;x\x07[red]\n" * 50}, filler(1, 900)
        )
    out = run("inspect", saved()).out
    assert "[red]" in out
    assert not set(out) & set("\x1b\x07")
    assert max(map(cell_len, out.splitlines())) <= 80


def test_start_up_imports_nothing_heavy():
    probe = "import sys, claude_jsonl_compressor.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], cwd=ROOT, text=True).split()
    assert not {"mcp", "pydantic", "sqlite3"} & set(loaded)


@pytest.mark.parametrize("path", shared.ALL)
def test_real_sessions_add_up_and_leak_nothing(path, tmp_path):
    found = cjc("inspect", path, "--html", tmp_path / "page.html")
    assert sum(share["tokens"] for share in found["by_kind"]) == found["size"]["estimated_tokens"]
    if not found["compaction_count"]:  # Else a marker that is not sent may be merely summarized.
        shown = str(found) + (tmp_path / "page.html").read_text()
        title = " ".join(str(line.get("customTitle")) for line in records(path))
        unsent = [m for m in shared.expected(path).markers_not_sent if m not in title]
        assert [marker for marker in unsent if marker in shown] == []
