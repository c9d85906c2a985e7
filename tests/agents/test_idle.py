"""A large context whose cache has gone cold, in the real client."""

import json
import re
import time

from tests.agents.mod import compactions, mod, using
from tests.support.client import MockApi, Response, Script, Sent, tool_call
from tests.support.headless import Headless, bulk
from tests.support.terminal import Terminal

LARGE = Response("Done.", usage={"input_tokens": 10, "cache_creation_input_tokens": 180_000})
# Ends the cache's five minutes while a file says so.
COLD_ON_DEMAND = """
on("session.usage", async ($, event, next) => {
  const answer = await next(event);
  const cache = answer.value?.promptCache;
  if (!cache?.expiresAt || !(await $.fs.exists("cold"))) return answer;
  return { value: { ...answer.value, promptCache: { ...cache, isWarm: false, expiresAt: 1 } } };
});
"""


def when_idle(tokens):
    settings = {"pluginConfigs": {"jsonl-compressor": {"options": {"compactWhenIdle": tokens}}}}
    return "--settings", json.dumps(settings)


def left_yesterday(home, plugin, reply=LARGE):
    with Headless(home, *using(plugin)) as client:
        client.say("Count.", *bulk(), reply)
    text = re.sub(r'("timestamp":")\d{4}', r"\g<1>2020", client.session.read_text())
    client.session.write_text(text)
    return client


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_cold_resume_is_told_of_once_and_left_as_it_is(home, plugin):
    old = left_yesterday(home, plugin)
    with Headless(home, *using(plugin), resume=old.session_id) as client:
        wait_until(lambda: client.shown)
        (line,) = client.shown
        assert compactions(client.session) == []
        client.say("/compact")

    assert "re-sends about 180,010 tokens" in line
    foreseen = int(re.search(r"leave about ([\d,]+)", line)[1].replace(",", ""))
    left = int(re.search(r" to ([\d,]+) tokens", client.shown[1])[1].replace(",", ""))
    assert left <= foreseen < 60_000


def test_a_warm_resume_and_a_small_context_are_left_alone(home, plugin):
    with Headless(home, *using(plugin)) as warm:
        warm.say("Count.", *bulk(), LARGE)
    small = left_yesterday(home, plugin, "Done.")
    args = (*using(plugin), *when_idle(150_000))
    with (
        Headless(home, *args, resume=warm.session_id) as warm,
        Headless(home, *args, resume=small.session_id) as small,
    ):
        for client in (warm, small):
            client.say("/pin")
        time.sleep(3)

    assert not (
        warm.shown or small.shown or compactions(warm.session) or compactions(small.session)
    )


def test_a_cold_resume_is_compacted_if_asked_and_uncompact_undoes_that(home, plugin):
    old, args = left_yesterday(home, plugin), (*using(plugin), *when_idle(150_000))
    with MockApi("ok") as api, Terminal(home, api, *args, resume=old.session_id) as terminal:
        terminal.wait_for("Kept:")
        assert compactions(old.session) == ["ours"] and not api.conversation_requests
        terminal.submit("/uncompact")
        terminal.wait_for("Undid the last compaction")
        time.sleep(2)  # The fork is cold too, and must be left alone.
        terminal.send("Go on.")

    sent = Sent([api.conversation_requests[-1]])
    assert len(sent.tool_calls) == 6 and "Code wrote this recap" not in sent.text


def test_an_idle_session_is_compacted_only_once_cold_and_with_nothing_pending(
    home, plugin, tmp_path
):
    args = (*mod(tmp_path, COLD_ON_DEMAND), *using(plugin), *when_idle(150_000))
    question = {"question": "Which one?", "header": "Pick", "multiSelect": False}
    question["options"] = [{"label": label, "description": label} for label in ("Red", "Blue")]
    asking = Response([tool_call("AskUserQuestion", questions=[question])], usage=LARGE.usage)
    script = Script(*bulk(), LARGE, asking, LARGE)
    with MockApi(script) as api, Terminal(home, api, *args) as terminal:
        terminal.send("Count.")
        time.sleep(2)
        terminal.submit("Ask me.")
        terminal.wait_for("Which one?")
        (home.project / "cold").touch()
        time.sleep(2)
        assert compactions(terminal.session) == []
        terminal.press("Enter")
        terminal.wait_for("Kept:")
    assert compactions(terminal.session) == ["ours"]
