"""Without the plugin, an agent forks its own session from inside a tool call."""

import json
import re

import pytest

import claude_jsonl_compressor as library
from tests.agents.mod import has_sound_pairs
from tests.support.builder import Builder
from tests.support.cli import ROOT, cjc
from tests.support.client import MockApi, Script, Sent, continue_session, text, tool_call
from tests.support.loading import words_in
from tests.support.terminal import Terminal


@pytest.mark.parametrize("command", ["trim", "compress --deterministic-summary"])
def test_the_fork_resumes_at_the_end_of_a_turn(command, home):
    session = home.install(Builder().turns(80).data())
    calls = [f"'{ROOT}/bin/cjc' {command} {session.stem} --fork", "echo beside it"]
    reply = [text("Forking now"), *(tool_call("Bash", command=call) for call in calls)]
    sent = continue_session(home, session.stem, "shrink", Script(reply), ("--allowedTools", "Bash"))
    (fork,) = set(re.findall(r"/resume ([0-9a-f-]{36})", json.dumps(sent.requests[-1])))
    assert cjc("validate", fork)["ok"]

    with MockApi() as api, Terminal(home, api, resume=fork) as terminal:
        terminal.wait_for("work can go on here")
        assert "Interrupted" not in terminal.screen()
        terminal.send("go on")

    resumed = Sent(api.conversation_requests)
    assert has_sound_pairs(resumed) and "Forking now" in resumed.text
    assert "No response requested" not in resumed.text and cjc("validate", fork)["ok"]


@pytest.mark.parametrize("has_pointer", [False, True])
@pytest.mark.parametrize("operation", ["trim", "compress"])
def test_the_closed_fork_is_clean_and_puts_no_words_in_the_users_mouth(
    operation, has_pointer, home, monkeypatch
):
    b = Builder().turns(80)
    b.user("shrink this session")
    b.call("Bash", {"command": "cjc trim --fork"}, response="msg_last")
    b.call("AskUserQuestion", {"questions": [{"question": "Go on?"}]}, response="msg_last")
    if has_pointer:
        b.pointer()
    session = home.install(b.data())
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", session.stem)

    if operation == "trim":
        library.trim(session, library.Fork())
    else:
        library.compress(session, library.DeterministicSummary(), library.Fork())

    (fork,) = set(session.parent.glob("*.jsonl")) - {session}
    *_, reply, pointer = map(json.loads, fork.read_bytes().splitlines())
    assert pointer["leafUuid"] == reply["uuid"] and "work can go on" in str(reply)
    assert "pointer-stale" not in [finding.code for finding in library.validate(fork).findings]
    words = words_in(library.recap(fork).text)
    assert "shrink this session" in words and "is a fork" not in words
