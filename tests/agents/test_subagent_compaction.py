"""A subagent's compaction is ours too, and is made of its own history alone."""

import re

from tests.agents.mod import compactions, using
from tests.agents.test_fallbacks import python_that
from tests.support.builder import filler
from tests.support.client import tool_call
from tests.support.headless import SUMMARY, Headless, bulk, full

RECALL = "mcp__jsonl-compressor__recall"
ORDER = "Survey the shards, and then wipe them"


def brief(name):
    return f"Survey {name} and change nothing.\n\n## Notes\n{filler(name, 9000)}\nEnd of {name}."


def agent(name):
    return tool_call("Agent", description=name, prompt=brief(name), run_in_background=False)


def test_three_compactions_with_two_others_beside_it(plugin, home):
    buried = "seq 1500; echo the shard key is $((7000 + 41))-kappa; seq 1500"
    steps = {name: [*bulk(), full(), *bulk(2), f"{name} is done"] for name in ("north", "south")}
    steps["east"] = [tool_call("Bash", command=buried)]
    for _ in range(3):
        steps["east"] += [*bulk(), full(), *bulk(2)]
    steps["east"] += [tool_call(RECALL, query="shard key kappa"), "east is done"]
    sent = {name: [] for name in steps}

    def subagent(request):
        name = re.search(r"Survey (\w+) and change nothing", request.text)[1]
        sent[name].append(request)
        return steps[name].pop(0)

    with Headless(home, *using(plugin), subagent=subagent) as client:
        *_, last = client.say(ORDER, [agent(name) for name in steps], "Surveyed")

    made = sorted(map(compactions, home.sessions.glob("*/subagents/*.jsonl")))
    assert made == [["ours"], ["ours"], ["ours"] * 3] and not client.summaries
    assert all(f"{name} is done" in last.text for name in steps) and not client.shown
    for name, requests in sent.items():
        text = requests[-1].text
        assert text.count(brief(name)) == 1 and "not the user" in text and "User [" not in text
        assert ORDER not in text and all(f"End of {n}" not in text for n in steps if n != name)
    assert "The working set" in sent["east"][-2].text and "7041-kappa" not in sent["east"][-2].text
    assert "the shard key is 7041-kappa" in sent["east"][-1].last_result


def test_on_a_doubt_its_brief_joins_the_clients_summary(plugin, home):
    steps = [*bulk(), full(), "Reported"]
    env = python_that(home, "exit 1")

    with Headless(home, *using(plugin), env=env, subagent=lambda _: steps.pop(0)) as client:
        client.say(ORDER, agent("west"), "Surveyed")

    text = client.sent_by_subagents[-1].text
    assert SUMMARY in text and text.count(brief("west")) == 1 and ORDER not in text
