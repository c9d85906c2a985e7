"""/pickup in the real client. It takes no model turn."""

import re

from tests.agents.mod import compactions, using
from tests.agents.test_commands import answer
from tests.agents.test_recall_tool import RECALL, recalled
from tests.support.builder import Builder
from tests.support.client import MockApi, Script, Sent, tool_call
from tests.support.headless import Headless, bulk
from tests.support.terminal import Terminal

BURIED = "seq 1500; echo the shard key is $((7000 + 41))-kappa; seq 1500"
OUTPUT = "the shard key is 7041-kappa"


def test_three_days_as_three_sessions(home, plugin):
    with Headless(home, *using(plugin)) as first:
        assert "nothing to pick up" in answer(first, "/pickup")
        answer(first, "/pin never touch billing")
        first.say("Find the shard", tool_call("Bash", command=BURIED), *bulk(), "It is in Oslo.")
        first.say("pin: deploy on Fridays")
    with Headless(home, *using(plugin)) as idle:
        assert "This session has no history" in answer(idle, "/recall shard")

    with Headless(home, *using(plugin)) as second:
        said = answer(second, "/pickup")
        assert first.session_id[:8] in said and "2 pins" in said
        assert "already" in answer(second, "/pickup")
        assert "deploy on Fridays" in answer(second, "/pin")
        sent, *_ = second.say("Move the shard to Lima", *bulk(), "It is moved.")
        assert sent.text.count("never touch billing") == 1 and "It is in Oslo." in sent.text
        second.say("unpin: Fridays")
        second.say("/compact")
        (sent,) = second.say("And now?")
        assert sent.text.count("never touch billing") == 1 and "It is in Oslo." in sent.text
        assert "deploy on Fridays" not in sent.text and compactions(second.session) == ["ours"]

    with Headless(home, *using(plugin)) as third:
        assert "1 session before it" in answer(third, "/pickup")
    with Headless(home, *using(plugin), resume=third.session_id) as third:
        sent, *_ = third.say("Good morning", *bulk())
        assert sent.text.count("never touch billing") == 1 and "It is moved." in sent.text
        assert "deploy on Fridays" not in sent.text and OUTPUT not in sent.text
        third.say("/compact")
        found = recalled(third, query="shard key kappa")
        anchor = re.search(rf"({first.session_id[:8]}/R1:L\d+)  tool-result", found)[1]
        assert OUTPUT in found and "[picked-up session]" in found
        assert f"1500\n{OUTPUT}\n1\n" in recalled(third, anchor=anchor)
        assert OUTPUT in answer(third, f"/recall {anchor}")

        first.session.unlink()
        for asked in ({"query": "Lima"}, {"anchor": anchor}):
            assert f"{first.session_id} was deleted" in recalled(third, **asked)
        assert "It may have been deleted" in answer(third, f"/pickup {first.session_id}")
        assert "this session" in answer(third, f"/pickup {third.session_id[:8]}")
        third.say("More", *bulk())
        third.say("/compact")
        (sent,) = third.say("And now?")
        assert "never touch billing" in sent.text and f"{first.session_id} was deleted" in sent.text
        assert compactions(third.session) == ["ours", "ours"]


def test_after_a_clear_a_rewind_and_a_branch(home, plugin):
    script = Script()
    with MockApi(script) as api, Terminal(home, api, *using(plugin)) as screen:

        def notes_written():
            files = (path.read_text() for path in home.sessions.glob("*.jsonl"))
            lines = (line for text in files for line in text.split("\n"))
            return sum('"isMeta":true' in line and "cjc pickup v1" in line for line in lines)

        def looked_up():
            script.add(tool_call(RECALL, query="shard key kappa"))
            screen.send("Look it up")
            return Sent(api.conversation_requests[-1:])

        script.add("The key is 7041-kappa.")
        screen.send("pin: never touch billing")
        screen.submit("/clear")
        screen.wait_until(lambda: "7041-kappa" not in screen.screen(), "the clearing")
        newer = Builder()
        newer.user("Another terminal", timestamp="2099-01-01T00:00:00.000Z")
        home.install(newer.data())
        screen.send("A new start")
        screen.send("A second prompt")
        screen.submit("/pickup")
        screen.wait_for(f"Picked up session {screen.session_id[:8]}")
        assert "7041-kappa" in looked_up().last_result

        screen.rewind("A second prompt")
        sent = looked_up()
        assert "7041-kappa" not in sent.text and "billing" not in sent.text

        screen.submit("/pickup")
        screen.wait_for(f"Picked up session {screen.session_id[:8]}")
        # The client branches what it has written.
        screen.wait_until(lambda: notes_written() == 2, "the note on disk")
        screen.submit("/branch")
        screen.wait_for("Branched")
        sent = looked_up()
        assert "7041-kappa" in sent.last_result and "never touch billing" in sent.text


def test_the_parent_reaches_a_subagents_output(home, plugin):
    def agent(name, **how):
        return tool_call("Agent", description=name, prompt=f"Job {name}", **how)

    steps = {
        "outer": [agent("inner", run_in_background=False), "Outer is done."],
        "inner": [tool_call("Bash", command=BURIED), "Inner is done."],
    }

    def subagent(sent):
        return steps[re.search(r"Job (\w+)", sent.text)[1]].pop(0)

    with Headless(home, *using(plugin), subagent=subagent) as client:
        client.say("Go", agent("outer", run_in_background=False), "Done.")
        found = recalled(client, query="shard key kappa")
        assert OUTPUT in found and "[subagent: inner]" in found
        assert "recall does not take text" in recalled(client, text="shard")
        assert OUTPUT not in recalled(client, query="shard key kappa", tool="Read")
    with Headless(home, "--fork-session", *using(plugin), resume=client.session_id) as fork:
        assert OUTPUT in recalled(fork, query="shard key kappa", tool_name="Bash")
