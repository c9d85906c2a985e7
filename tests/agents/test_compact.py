"""Our compaction, in the real client."""

import itertools
import json
import re

import pytest

from tests.agents.mod import (
    compact_and_go_on,
    compactions,
    has_sound_pairs,
    history,
    lines_shown,
    option,
    using,
)
from tests.agents.shapes import IMAGE, RULE, varied
from tests.support import shared
from tests.support.builder import Builder
from tests.support.cli import cjc
from tests.support.client import (
    PROMPT,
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
    assert has_sound_pairs(sent) and not sent.thinking_blocks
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
    assert IMAGE["source"]["data"] in sent.text and sent.characters < 40_000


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
    b.user("Pin: the staging port is 8443")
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
    assert before_recall.characters < 60_000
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
    # Only once a hook has fired for a compaction is it known that it will again.
    for request, repeated in ((api.requests[15], 2), (api.requests[-1], 1)):
        sent = Sent([request]).text
        marks = {"SKILL-BODY": 1, "ONLY-AT-START": 1, "PROJECT-RULE": 1, "AT-EVERY-START": repeated}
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
        assert "claude-jsonl-compressor v1" not in terminal.screen()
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

    assert carried_on.count("typed meanwhile") == 1 and "\n2500\n" not in carried_on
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


@pytest.mark.parametrize(
    ("command", "chosen"), [("/compact keep the billing rules", "client"), ("/compact", "summary")]
)
def test_a_summary_by_the_model_of_the_session(command, chosen, plugin, home):
    session = home.install(varied().data())
    attempts = itertools.count()

    def reply(request):
        if request.get("tools"):
            return "ok"
        return summary_for_request(request) if next(attempts) else "## Current State\n\nAll well."

    args = (*option(chosen), "--model", "claude-sonnet-5-6")
    shown, requests, sent = compact_and_go_on(home, session, plugin, command, reply, args)

    assert [request["model"] for request in requests] == ["claude-sonnet-5-6"] * 2
    assert ("keep the billing rules" in prompt_of(requests[0])) == ("billing" in command)
    assert "Your last reply was refused" in prompt_of(requests[1])
    assert "REWOUND" not in json.dumps(requests)
    assert compactions(session) == ["ours"] and "a summary" in shown[0]
    assert "## Current State" in sent.text and sent.text.count(RULE) == 1


def test_escape_cancels_a_summary_and_spends_no_more(plugin, home):
    session = home.install(varied().data())

    with (
        MockApi(Stall()) as api,
        Terminal(home, api, *using(plugin), resume=session.stem) as screen,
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
