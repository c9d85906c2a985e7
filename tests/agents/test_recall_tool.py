"""The model's `recall` tool, in the real client: whose history it reads, and who may stop it."""

import json
import re

import pytest

from tests.agents.mod import compactions, using
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc
from tests.support.client import MockApi, Script, Sent, resume, tool_call
from tests.support.headless import Headless, bulk
from tests.support.terminal import Terminal

RECALL = "mcp__jsonl-compressor__recall"
FACT = "The heron queue drains at midnight"


def recalled(client, **arguments):
    return client.say("Look it up", tool_call(RECALL, **arguments), "Found")[-1].last_result


def anchor_in(text):
    return re.search(r"R\d+:L\d+", text)[0]


def with_a_fact():
    b = Builder().turns(10)
    b.user(FACT)
    b.assistant("Noted")
    return b.turns(10, "later")


def forked(home, parent, plugin):
    """Returns the id of the client's own fork."""
    before = set(home.sessions.glob("*.jsonl"))
    with Headless(home, "--fork-session", *using(plugin), resume=parent) as client:
        client.say("In the fork", *bulk(), "Worked")
    return (set(home.sessions.glob("*.jsonl")) - before).pop().stem


def test_it_asks_for_no_permission(plugin, home):
    session = home.install(with_a_fact().data())
    with Headless(home, *using(plugin), resume=session.stem) as client:
        assert FACT in recalled(client, query="heron") and not client.permissions_asked


def test_an_ask_rule_and_a_blocking_hook_hold(plugin, home):
    session = home.install(with_a_fact().data())
    rule = json.dumps({"permissions": {"ask": [RECALL]}})
    block = [{"matcher": RECALL, "hooks": [{"type": "command", "command": "echo NO >&2; exit 2"}]}]
    hook = json.dumps({"hooks": {"PreToolUse": block}})

    with Headless(home, "--settings", rule, *using(plugin), resume=session.stem) as client:
        assert FACT in recalled(client, query="heron") and client.permissions_asked == [RECALL]
    with Headless(home, "--settings", hook, *using(plugin), resume=session.stem) as client:
        assert FACT not in (result := recalled(client, query="heron")) and "NO" in result


def test_each_of_two_clients_reads_its_own_branch(plugin, home):
    session = home.install(with_a_fact().data())
    with (
        Headless(home, *using(plugin), resume=session.stem) as one,
        Headless(home, *using(plugin), resume=session.stem) as other,
    ):
        for client in (one, other):
            client.say("/cost")  # Both have loaded the session before either adds a turn.
        one.say("The colour is OCHRE")

        def after_the_other_wrote(_):
            other.say("The colour is INDIGO")
            return tool_call(RECALL, query="colour")

        found = one.say("Look it up", after_the_other_wrote, "Found")[-1].last_result

    assert "OCHRE" in found and "INDIGO" not in found


def test_a_file_that_is_gone_is_named(plugin, home):
    session = home.install(with_a_fact().data())
    with Headless(home, *using(plugin), resume=session.stem) as client:
        client.say("Hello")
        session.unlink()
        for asked in ({"query": "heron"}, {"anchor": "R1:L5"}):  # The client writes it anew.
            assert re.search("is gone|deleted or replaced", recalled(client, **asked))


@pytest.mark.parametrize("first", ["/compact", "Go on"])
def test_anchors_hold_in_a_fork_of_a_fork(first, plugin, home):
    parent = home.install(with_a_fact().data())
    cjc("trim", parent, *REPLACE)
    with Headless(home, *using(plugin), resume=parent.stem) as client:
        client.say("The ibis feed is late")
        client.say(first)
        old, new = (anchor_in(recalled(client, query=q, speaker="user")) for q in ("heron", "ibis"))
    child = forked(home, parent.stem, plugin)
    with Headless(home, *using(plugin), resume=child) as client:
        client.say("/compact")
        own = anchor_in(recalled(client, query="In the fork", speaker="user"))
    grandchild = forked(home, child, plugin)

    assert [anchor.partition(":")[0] for anchor in (old, new, own)] == ["R1", "R2", "R3"]
    with Headless(home, *using(plugin), resume=grandchild) as client:
        for anchor, words in {old: FACT, new: "ibis feed", own: "In the fork"}.items():
            assert words in recalled(client, anchor=anchor)
        parent.unlink()
        for backup in home.sessions.glob("*.backup*"):
            backup.unlink()
        assert "was moved, changed or deleted" in recalled(client, anchor=new)


def test_anchors_hold_in_a_branch(plugin, home):
    parent = home.install(with_a_fact().data())
    script = Script()
    with MockApi(script) as api, Terminal(home, api, *using(plugin), resume=parent.stem) as screen:
        screen.submit("/compact")
        screen.wait_for("Compacted from about")
        screen.send("Go on")
        anchor = cjc("recall", parent, "heron", "--speaker", "user")["hits"][0]["anchor"]
        screen.submit("/branch")
        screen.wait_for("Branched")
        script.add(tool_call(RECALL, anchor=anchor), *bulk())
        screen.send("Look it up")
        looked_up = Sent(api.conversation_requests[2:3]).last_result
        (branch,) = set(home.sessions.glob("*.jsonl")) - {parent}
        screen.submit("/compact")
        screen.wait_until(lambda: compactions(branch) == ["ours", "ours"], "the compaction")

    assert (
        FACT in looked_up and cjc("recall", branch, "--anchor", anchor)["hits"][0]["text"] == FACT
    )
    assert not [f for f in cjc("validate", branch)["findings"] if f["severity"] != "note"]
    assert FACT in resume(branch).text
    parent.unlink()
    assert FACT in cjc("recap", branch)["text"] and not cjc("recap", branch)["findings"]
