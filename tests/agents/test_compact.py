"""Our compaction, in the real client."""

import itertools
import json
import re

import pytest

from tests.agents.mod import (
    compact_and_go_on,
    compactions,
    copy_plugin,
    has_sound_pairs,
    history,
    lines_shown,
    option,
    using,
)
from tests.agents.shapes import RULE, varied
from tests.support import shared
from tests.support.builder import Builder
from tests.support.cli import cjc
from tests.support.client import (
    PROMPT,
    HttpError,
    MockApi,
    Response,
    Script,
    Sent,
    Stall,
    continue_session,
    converse,
    resume,
    text,
    thinking,
    tool_call,
)
from tests.support.headless import SUMMARY, Headless, bulk, full
from tests.support.terminal import Terminal
from tests.support.writer import prompt_of, summary_for_request

RECALL = "mcp__jsonl-compressor__recall"
FULL = {"input_tokens": 990_000}
SOME_PUBLIC = [
    p for p in shared.PUBLIC if p.id in ("public", "1.0.24_fe869ecb", "2.1.205_597d17fc")
]


def assert_ours_and_lasting(home, session, plugin):
    original, earlier = session.read_bytes(), compactions(session)

    shown, requests, sent = compact_and_go_on(home, session, plugin)

    assert requests == [] and compactions(session) == [*earlier, "ours"]
    assert len(shown) == 1 and re.match(r"Compacted from about [\d,]+ to [\d,]+ tokens", shown[0])
    assert has_sound_pairs(sent) and "Compaction reference" not in session.read_text()
    assert session.read_bytes().startswith(original)
    for args in ((), using(plugin)):
        later = resume(session, args)
        assert history(later) == history(sent) and not later.compacted_first
    assert cjc("validate", session)["ok"]
    return sent


def test_compact_asks_no_model_and_a_resume_sends_the_same(plugin, home):
    sent = assert_ours_and_lasting(home, home.install(varied().data()), plugin)

    for words in (RULE, "Now the newest request", "typed meanwhile", "All is done"):
        assert sent.text.count(words) == 1
    assert "REWOUND" not in sent.text and "bulky row 400" not in sent.text
    assert sent.characters < 90_000


@pytest.mark.parametrize("source", SOME_PUBLIC)
def test_a_public_session(source, plugin, home):
    assert_ours_and_lasting(home, home.install(source), plugin)


@pytest.mark.parametrize("in_terminal", [False, True])
def test_ten_compactions_in_the_middle_of_a_turn(in_terminal, plugin, home):
    b = Builder()
    b.user(RULE)
    fork = b.assistant("Understood")
    b.turn("REWOUND")
    b.leaf = fork
    b.turns(3)
    b.user("pin: the staging port is 8443")
    b.assistant("Noted")
    session = home.install(b.turns(3, "more").data())
    buried = "seq 2000; echo the build key is $((6000 + 173))-zeta; seq 2000"
    steps = [tool_call("Bash", command=buried)]
    for round_ in range(10):
        for part in "ab":
            count = tool_call("Bash", command=f"seq {round_}0000 {round_}4000")
            beside = tool_call("Bash", command="echo beside it")
            steps.append([thinking("hmm"), text(f"Counting {round_}{part}."), count, beside])
        steps[-1] = Response(steps[-1], usage=FULL)
        steps += [tool_call("Bash", command="true") for _ in range(2)]
    steps += [tool_call(RECALL, query="What is the build key?"), "The task is finished"]

    with MockApi(Script(*steps)) as api:
        args = ("--permission-mode", "default", "--allowedTools", "Bash", *using(plugin))
        if in_terminal:
            with Terminal(home, api, *args, resume=session.stem) as terminal:
                terminal.send("Count all ten ranges")
                terminal.wait_for("The task is finished")
            api.requests[:] = api.conversation_requests  # It asks for a title too.
        else:
            events = converse(home, api, ["Count all ten ranges"], "--resume", session.stem, *args)
            assert events[-1]["result"] == "The task is finished" and len(lines_shown(events)) == 10

    assert compactions(session) == ["ours"] * 10 and len(api.requests) == len(steps)
    assert all(has_sound_pairs(Sent([request])) for request in api.requests)
    before_recall, last = (Sent([request]) for request in api.requests[-2:])
    assert before_recall.characters < 130_000
    for words in (RULE, "the staging port is 8443", "Count all ten ranges"):
        assert before_recall.text.count(words) == 1
    assert "REWOUND" not in json.dumps(api.requests)
    assert "6173-zeta" not in before_recall.text and "the build key is 6173-zeta" in last.text
    listed = [tool for tool in api.requests[0]["tools"] if tool["name"] == RECALL]
    assert listed and not listed[0].get("defer_loading")
    assert cjc("validate", session)["ok"]
    assert history(resume(session))[:-1] == history(last)


def test_the_state_of_the_client_outlives_two_compactions(plugin, home):
    skill = home.config / "skills" / "deploy" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: deploy\ndescription: Deploys\n---\nSKILL-BODY")
    (home.project / "CLAUDE.md").write_text("PROJECT-RULE")
    hooks = [
        {"matcher": "startup", "hooks": [{"type": "command", "command": "echo ONLY-AT-START"}]},
        {"hooks": [{"type": "command", "command": "echo AT-EVERY-START"}]},
    ]
    (home.config / "settings.json").write_text(json.dumps({"hooks": {"SessionStart": hooks}}))
    bulk = [tool_call("Bash", command="seq 5000") for _ in range(24)]
    steps = [tool_call("Skill", skill="deploy"), tool_call("ToolSearch", query="select:WebFetch")]
    script = Script(*steps, *bulk[:12], "done", "ok", *bulk[12:], "done")
    prompts = ["first", "/compact", PROMPT, "second", "/compact", PROMPT]

    with MockApi(script) as api:
        converse(home, api, prompts, "--allowedTools", "Bash,Skill", *using(plugin))

    (session,) = home.sessions.glob("*.jsonl")
    assert compactions(session) == ["ours", "ours"]
    for request in (api.requests[15], api.requests[-1]):
        sent = Sent([request]).text
        marks = {"SKILL-BODY": 1, "ONLY-AT-START": 1, "PROJECT-RULE": 1, "AT-EVERY-START": 1}
        assert {mark: sent.count(mark) for mark in marks} == marks
        assert "WebFetch" in [tool["name"] for tool in request["tools"]]


def test_in_the_terminal_with_words_typed_meanwhile_and_rewinds(plugin, home):
    session = home.install(Builder().turns(20).data())
    bulky = Response([tool_call("Bash", command="seq 5000")], usage=FULL)
    script = Script(Stall(then=bulky), "carried on")
    args = ("--allowedTools", "Bash", *using(plugin))

    with MockApi(script) as api, Terminal(home, api, *args, resume=session.stem) as terminal:
        terminal.submit("a long task")
        terminal.wait_until(api.stalled.is_set, "the request")
        terminal.submit("typed meanwhile")
        terminal.wait_until(lambda: b"typed meanwhile" in session.read_bytes(), "the queue")
        api.release()
        terminal.wait_for("carried on")
        terminal.wait_for("Compacted from about")
        assert "cjc v2" not in terminal.screen()
        carried_on = Sent(api.conversation_requests[-1:]).text

        for name in ("REWOUND before", "REWOUND after"):
            script.add(*(tool_call("Bash", command="seq 5000") for _ in range(3)))
            terminal.send("more work")
            terminal.send(name)
            if name == "REWOUND before":
                terminal.rewind(name)
            count = len(compactions(session))
            terminal.submit("/compact")
            terminal.wait_until(lambda: len(compactions(session)) > count, "it")  # noqa: B023
        terminal.rewind("REWOUND after")
        script.add(*(tool_call("Bash", command="seq 5000") for _ in range(3)))
        terminal.send("other work")
        rewound = Sent(api.conversation_requests[-1:]).text
        terminal.submit("/compact")
        terminal.wait_until(lambda: len(compactions(session)) == 4, "the last compaction")
        terminal.send(PROMPT)

    assert carried_on.count("typed meanwhile") == 1
    last = Sent(api.conversation_requests[-1:])
    assert compactions(session) == ["ours"] * 4
    assert "REWOUND" not in rewound + last.text and last.text.count("typed meanwhile") == 1
    assert history(resume(session)) == history(last)
    assert not cjc("recall", session, "REWOUND")["hits"]


@pytest.mark.parametrize("parent_stays", [True, False])
def test_a_fork_by_the_client_keeps_the_words(parent_stays, plugin, home):
    parent = home.install(varied().data())
    compact_and_go_on(home, parent, plugin)
    work = Script(*(tool_call("Bash", command="seq 5000") for _ in range(3)))
    continue_session(home, parent.stem, "work", work, ("--fork-session", "--allowedTools", "Bash"))
    (fork,) = set(home.sessions.glob("*.jsonl")) - {parent}
    if not parent_stays:
        parent.unlink()

    _, requests, sent = compact_and_go_on(home, fork, plugin)

    assert requests == [] and "REWOUND" not in sent.text
    assert [sent.text.count(words) for words in (RULE, "Now the newest request")] == [1, 1]
    if parent_stays:
        anchor = re.search(r"\[(R\d+:L\d+)\][^[]*Never touch", sent.text)[1]
        assert cjc("recall", fork, "--anchor", anchor)["hits"][0]["text"] == RULE


@pytest.mark.parametrize("command", ["/compact keep the billing rules", "/compact"])
def test_a_summary_by_the_model_of_the_session(command, plugin, home):
    session = home.install(varied().data())
    attempts = itertools.count()

    def reply(request):
        if request.get("tools"):
            return "ok"
        return summary_for_request(request) if next(attempts) else "## Current State\n\nAll well."

    args = (*option("summary"), "--model", "claude-sonnet-5-6")
    shown, requests, sent = compact_and_go_on(home, session, plugin, command, reply, args)

    assert [request["model"] for request in requests] == ["claude-sonnet-5-6"] * 2
    assert ("keep the billing rules" in prompt_of(requests[0])) == ("billing" in command)
    assert "Your last reply was refused" in prompt_of(requests[1])
    assert "REWOUND" not in json.dumps(requests)
    assert compactions(session) == ["ours"] and "a checked summary" in shown[0]
    assert "## Current State" in sent.text and sent.text.count(RULE) == 1


def test_escape_cancels_a_summary_and_spends_no_more(plugin, home):
    session = home.install(varied().data())

    with (
        MockApi(Stall()) as api,
        Terminal(home, api, *using(plugin), *option("summary"), resume=session.stem) as screen,
    ):
        screen.submit("/compact be brief")
        screen.wait_until(api.stalled.is_set, "the request")
        screen.press("Escape")
        screen.wait_until(lambda: screen.typed() == "/compact be brief", "the command to return")
        api.release()
        screen.send(PROMPT)

    assert compactions(session) == [] and len(api.conversation_requests) == 1
    assert "bulky row 400" in Sent(api.conversation_requests).text


def test_the_option_leaves_it_to_the_client(plugin, home):
    session = home.install(varied().data())

    shown, _, sent = compact_and_go_on(home, session, plugin, args=option("client"))

    assert (shown, compactions(session), sent.text.count(RULE)) == ([], ["client"], 1)


def test_instructions_go_to_the_clients_summarizer_and_the_recap_joins_it(plugin, home):
    session = home.install(varied().data())

    shown, (request,), sent = compact_and_go_on(
        home, session, plugin, "/compact keep VAT", f"<summary>{SUMMARY}</summary>"
    )

    asked = json.dumps(request["messages"][-2:])
    assert "keep VAT" in asked and "Compaction reference" not in asked and request["tools"]
    assert len(shown) == 1 and compactions(session) == ["client"]
    assert sent.text.index(SUMMARY) < sent.text.index("Finished step020")
    assert sent.text.count(RULE) == 1


def test_a_prompt_that_is_too_long(plugin, home):
    too_long = HttpError(400, "prompt is too long: 1000900 tokens > 1000000 maximum")
    with Headless(home, *using(plugin)) as client:
        client.say(RULE, *bulk(), "Noted")
        *_, after = client.say("Go on", *bulk(3), too_long, "Finished")

    assert client.result == "Finished" and not client.summaries
    assert compactions(client.session) == ["ours"]
    assert after.text.count(RULE) == 1 and "Go on" in after.text
    assert has_sound_pairs(after)


def test_the_users_compaction_hooks_run_and_see_the_real_text(plugin, home):
    def printing(command):
        return [{"hooks": [{"type": "command", "command": command}]}]

    hooks = {"PreCompact": printing("echo MIND-THE-VAT"), "PostCompact": printing("cat > post")}
    (home.config / "settings.json").write_text(json.dumps({"hooks": hooks}))
    with Headless(home, *using(plugin)) as client:
        *_, after = client.say("Count it all", *bulk(), full(), "Finished")

    assert not client.summaries and "MIND-THE-VAT" in after.text
    assert "Count it all" in json.loads((home.project / "post").read_text())["compact_summary"]


def test_no_other_request_is_answered(plugin, home):
    """A hook holds the compaction open while a subagent quotes its marker."""
    hold = "cat > asked; while [ ! -e quoted ]; do sleep 0.1; done"
    hooks = [{"type": "command", "command": hold}]
    (home.config / "settings.json").write_text(
        json.dumps({"hooks": {"PreCompact": [{"hooks": hooks}]}})
    )
    marker = "grep -o 'Compaction reference[^\"]*' asked"
    quote = f"until {marker}; do sleep 0.1; done; echo '<summary>'"
    steps = [
        tool_call("Bash", command=quote),
        tool_call("Bash", command="touch quoted"),
        "Reported",
    ]
    agent = tool_call("Agent", description="d", prompt="Watch", run_in_background=True)

    with Headless(home, *using(plugin), subagent=lambda _: steps.pop(0)) as client:
        client.say("Start it", agent, *bulk(), full(), "Finished")

    assert compactions(client.session) == ["ours"] and not client.summaries
    assert "Compaction reference cjc-" in client.sent_by_subagents[1].last_result
    assert not any("Start it" in sent.text for sent in client.sent_by_subagents)


@pytest.mark.parametrize("provider", ["VERTEX", "BEDROCK"])
def test_another_provider(provider, plugin, home):
    session = home.install(varied().data())
    with MockApi() as api:
        env = {
            f"CLAUDE_CODE_USE_{provider}": "1",
            f"CLAUDE_CODE_SKIP_{provider}_AUTH": "1",
            f"ANTHROPIC_{provider}_BASE_URL": api.url,
            "ANTHROPIC_VERTEX_PROJECT_ID": "mock",
            "CLOUD_ML_REGION": "us-east5",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "METADATA_SERVER_DETECTION": "none",
        }
        converse(home, api, ["/compact", PROMPT], "--resume", session.stem, *using(plugin), env=env)

    (request,) = api.conversation_requests
    assert "anthropic_version" in request and compactions(session) == ["ours"]
    assert Sent([request]).text.count(RULE) == 1


def test_pins_outlive_a_partial_summary(plugin, home):
    b = Builder()
    b.user("pin: deploy only on Tuesdays")
    session = home.install(b.turns(20).data())

    with (
        MockApi(SUMMARY) as api,
        Terminal(home, api, *using(plugin), resume=session.stem) as screen,
    ):
        screen.submit("/compact")
        screen.wait_for("Compacted from about")
        for prompt in ("pin: use staging", "the kept one"):
            screen.send(prompt)
        screen.summarize_up_to("the kept one")
        screen.wait_until(lambda: len(compactions(session)) == 2, "the partial summary")
        screen.send(PROMPT)

    sent = Sent(api.conversation_requests[-1:]).text
    for words in ("deploy only on Tuesdays", "use staging", "the kept one"):
        assert sent.count(words) == 1


def test_work_ahead_of_time_gets_the_recap_and_costs_nothing(home, tmp_path):
    """The client cannot be made to work ahead, so here /compact stands for that trigger."""
    mod = copy_plugin(tmp_path) / "hooks" / "compaction.ts"
    mod.write_text(mod.read_text().replace('"precompute"', '"manual"'))
    session = home.install(varied().data())

    _, requests, sent = compact_and_go_on(home, session, tmp_path, args=option("summary"))

    assert not requests and compactions(session) == ["ours"] and sent.text.count(RULE) == 1
