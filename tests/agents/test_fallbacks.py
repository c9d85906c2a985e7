"""On any doubt the client compacts, the user is told why, and nothing is lost."""

import json
import re
import sys

import pytest

from tests.agents.mod import (
    compact_and_go_on,
    compactions,
    copy_plugin,
    lines_shown,
    only_on_path,
    option,
    using,
)
from tests.agents.shapes import RULE, varied
from tests.packaging.tools import bare_python
from tests.support.builder import Builder
from tests.support.client import (
    PROMPT,
    MockApi,
    Response,
    Script,
    Sent,
    converse,
    tool_call,
)

SUMMARY = "A forgetful summary"


def assert_the_client_compacts(home, plugin, why, data=None, words=1, **how):
    session = home.install(data or varied().data())
    original = session.read_bytes()

    shown, requests, sent = compact_and_go_on(home, session, plugin, **{"reply": SUMMARY, **how})

    assert (
        len(shown) == 1
        and shown[0].startswith("Claude Code writes the summary")
        and why in shown[0]
    )
    assert "\n" not in shown[0] and len(shown[0]) < 250
    assert compactions(session) == ["client"] and session.read_bytes().startswith(original)
    assert SUMMARY in sent.text and sent.text.count(RULE) == words
    return session, requests


def with_summaries(*answers):
    """The client may ask for its summary more than once."""
    script = Script(*answers)
    return lambda r: SUMMARY if "<summary>" in json.dumps(r["messages"][-2:]) else script(r)


def python_that(home, does):
    """Only when it is first asked. For the text that joins the summary it is a real one."""
    path, once = home.path / "python", home.path / "asked"
    first = f'[ "$3" = --mod ] && mkdir "{once}" 2>/dev/null'
    path.write_text(f'#!/bin/sh\n{first} && {{ {does}; }}\nexec "{sys.executable}" "$@"\n')
    path.chmod(0o755)
    return {"CJC_PYTHON": str(path)}


@pytest.mark.parametrize(
    ("does", "why"),
    [
        ("kill -9 $$", "Python failed"),
        ("echo garbage; exit", "could not be read"),
        ("""echo '{"text": 7}'; exit""", "could not be read"),
    ],
)
def test_a_python_that_is_killed_or_prints_garbage(does, why, plugin, home):
    assert_the_client_compacts(home, plugin, why, env=python_that(home, does))


def test_a_python_that_hangs_in_the_middle_of_a_turn(home, tmp_path):
    mod = copy_plugin(tmp_path) / "hooks" / "python.ts"
    mod.write_text(mod.read_text().replace("ANSWER_MS = 60_000", "ANSWER_MS = 5000"))
    session = home.install(varied().data())
    full = Response([tool_call("Bash", command="true")], usage={"input_tokens": 990_000})

    with MockApi(with_summaries(full, "The task is finished")) as api:
        args = ("--resume", session.stem, "--allowedTools", "Bash", *using(tmp_path))
        events = converse(home, api, ["go"], *args, env=python_that(home, "exec sleep 50"))

    assert lines_shown(events) == [
        "Claude Code writes the summary this time. Python did not answer in time."
    ]
    assert events[-1]["result"] == "The task is finished" and compactions(session) == ["client"]
    assert Sent(api.requests[-1:]).text.count(RULE) == 1


def test_no_python(plugin, home):
    assert_the_client_compacts(home, plugin, "Python 3.11", words=0, env=only_on_path(home))


def test_dependencies_that_are_not_ready(plugin, home, tmp_path):
    env = only_on_path(home, python3=bare_python(tmp_path / "python")) | {"PIP_NO_INDEX": "1"}
    assert_the_client_compacts(home, plugin, "not set up yet", words=0, env=env)


def test_a_file_that_lags(plugin, home):
    behind = f'head -n 50 "{home.sessions}"/*.jsonl > "{home.path}/behind.jsonl"'
    # For two questions: the second names the rows that the client kept.
    swap = f"""sed -u 's|"session":"[^"]*"|"session":"{home.path}/behind.jsonl"|;2q'"""
    env = python_that(home, f'{behind}; {swap} | "{sys.executable}" "$@"; exit')
    assert_the_client_compacts(home, plugin, "The session file lacks", env=env)


def test_a_file_that_we_refuse(plugin, home):
    b = varied()
    b.user("A result with no call follows")
    b.result("toolu_gone")
    assert_the_client_compacts(home, plugin, "cjc validate", b.turns(1).data())


def test_a_summary_that_is_refused_three_times(plugin, home):
    _, requests = assert_the_client_compacts(
        home, plugin, "3 attempts", command="/compact be brief", args=option("summary")
    )
    assert sum(not request.get("tools") for request in requests) == 3
    assert "be brief" in json.dumps(requests[-1]["messages"][-2:])


def test_too_little_freed(plugin, home):
    b = Builder()
    b.user(RULE)
    b.assistant("Understood")
    assert_the_client_compacts(home, plugin, "too short", b.turns(2, size=100).data())


def test_the_words_arrive_once_whoever_compacted_before(plugin, home):
    session = home.install(varied().data())
    work = [tool_call("Bash", command="seq 5000") for _ in range(4)]
    for env in (python_that(home, "exit 1"), None):
        with MockApi(with_summaries(*work, "done")) as api:
            args = ("--resume", session.stem, "--allowedTools", "Bash", *using(plugin))
            converse(home, api, ["work", "/compact", PROMPT], *args, env=env)
        assert Sent(api.requests[-1:]).text.count(RULE) == 1
        work = [tool_call("Bash", command="seq 5000") for _ in range(4)]
    assert compactions(session) == ["client", "ours"]


def test_a_reply_that_was_cut_off_is_not_bought_again(plugin, home):
    cut = Response("## Current State\n\nAll well.", "max_tokens", {"output_tokens": 32_000})

    _, requests = assert_the_client_compacts(
        home,
        plugin,
        "cut off",
        reply=lambda request: SUMMARY if request.get("tools") else cut,
        args=option("summary"),
    )

    assert sum(not request.get("tools") for request in requests) == 1


def test_a_request_that_plugins_cannot_see(home, tmp_path):
    """As under an organization's guard, the hook never hears of the request."""
    mod = copy_plugin(tmp_path) / "hooks" / "compaction.ts"
    mod.write_text(mod.read_text().replace('=== "engine"', '=== "hidden"'))

    _, (request, *_) = assert_the_client_compacts(home, tmp_path, "cannot answer")

    asked = json.dumps(request["messages"][-2:])
    assert "Compaction reference" in asked and "Finished step020" not in asked


def test_a_client_that_says_it_is_too_old(home, tmp_path):
    mod = copy_plugin(tmp_path) / "hooks" / "compaction.ts"
    mod.write_text(re.sub(r'OLDEST_CLIENT = ".*"', 'OLDEST_CLIENT = "2.1.1000"', mod.read_text()))
    assert_the_client_compacts(home, tmp_path, "needs Claude Code 2.1.1000", words=0)
