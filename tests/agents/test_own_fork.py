"""Without the plugin, an agent forks its own session from inside a tool call."""

import json
import re

import pytest

from tests.agents.mod import has_sound_pairs
from tests.support.builder import Builder
from tests.support.cli import ROOT, cjc
from tests.support.client import MockApi, Script, Sent, continue_session, text, tool_call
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
