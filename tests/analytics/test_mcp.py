import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.analytics.shapes import chat, legacy, timed
from tests.support.builder import SESSION, Builder, filler
from tests.support.cli import ROOT, cjc, conforming, tree
from tests.support.client import MockApi, Script, Sent, run_client, tool_call
from tests.support.headless import Headless

pytestmark = pytest.mark.slow

ARGUMENTS = ["-m", "claude_jsonl_compressor", "mcp"]
INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@pytest.fixture
def installed(home, session):
    chat(session, 150_000, label="zebra").compact("So far")
    return home.install(timed(session.turns(3)).data())


def converse(home, *calls):
    """Through the SDK's client and a real server: the tools, and each call's result."""
    from mcp import Client, StdioServerParameters

    async def talk():
        env = home.env | {"PYTHONPATH": str(ROOT)}
        server = StdioServerParameters(
            command=sys.executable, args=ARGUMENTS, env=env, cwd=home.project
        )
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return tools, [await client.call_tool(name, values) for name, values in calls]

    # A browser test in this process may have left a loop running on the main thread.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, talk()).result()


def parsed(result):
    [content] = result.content
    assert len(content.text) <= 40_000
    value = json.loads(content.text)
    assert result.is_error != value["ok"]
    return value


def test_each_tool_answers_as_its_command_and_changes_nothing(home, installed):
    before = tree(home.config)
    tools, results = converse(
        home,
        ("get_compaction_stats", {}),
        ("get_compaction_events", {"session": SESSION[:8]}),
        ("list_sessions", {}),
        ("inspect_session", {"session": "latest"}),
        ("recall", {"session": str(installed), "query": "zebra"}),
        ("recall", {"session": SESSION, "tool": "Bash", "limit": 2}),
        ("recall", {"session": SESSION, "anchor": "L2", "around": 1}),
        ("search_sessions", {"query": "zebra"}),
    )
    stats, events, listed, inspected, recalled, calls, around, searched = map(parsed, results)
    assert len(tools) == 7
    assert all(tool.description and tool.annotations.read_only_hint for tool in tools)
    assert tools[0].input_schema["properties"]["days"]["default"] == 7
    assert conforming(stats, "stats")["total_compactions"] == 1
    assert events["events"] == cjc("compactions", installed)["events"] != []
    assert listed == cjc("list")
    assert inspected == cjc("inspect", installed)
    assert recalled == cjc("recall", installed, "zebra")
    assert recalled["total"] == 2
    assert calls == cjc("recall", installed, "--tool", "Bash", "--limit", 2)
    assert around == cjc("recall", installed, "--anchor", "L2", "--around", 1)
    assert searched["sessions"] == cjc("search", "zebra")["sessions"] != []
    assert tree(home.config) == before


def test_only_sessions_under_the_projects_folder_are_read(home, installed, session):
    outside = session.write(home.project / "outside.jsonl")
    (home.sessions / "link.jsonl").symlink_to(outside)
    backup = session.write(installed.with_suffix(".jsonl.backup"))
    climbing = home.sessions / os.path.relpath(outside, home.sessions)
    names = [outside, outside.name, "link", climbing, backup, home.project / "absent.jsonl"]
    tools = ("inspect_session", "get_compaction_events", "recall", "recap")
    calls = [(tool, {"session": str(name)}) for tool in tools for name in names]
    _, (*refusals, unknown, listed, stats, searched, wrong) = converse(
        home,
        *calls,
        ("inspect_session", {"session": "ffff"}),
        ("list_sessions", {}),
        ("get_compaction_stats", {}),
        ("search_sessions", {"query": "zebra"}),
        ("list_sessions", {"limit": 0}),
    )
    assert {parsed(result)["code"] for result in refusals} == {"outside-projects"}
    assert parsed(unknown)["code"] == "session-not-found"
    assert [entry["session_id"] for entry in parsed(listed)["sessions"]] == [SESSION]
    assert parsed(stats)["files_read"] == 1
    assert (parsed(searched)["searched"], parsed(searched)["sessions"][0]["also_in"]) == (1, [])
    assert wrong.is_error


def test_replies_are_bounded_and_say_what_is_left_out(home, session):
    for _ in range(25):
        legacy(chat(session, 9000), "a long summary\n" * 5000)
    home.install(session.data())
    for number in range(1, 301):
        other = Builder(f"{number:08}-0000-4000-8000-000000000000", start=number * 1000)
        home.install(chat(other, 90_000, 9000).data())
    _, results = converse(
        home,
        ("get_compaction_events", {"session": SESSION, "page": 3}),
        ("get_compaction_events", {"session": SESSION, "page": 4}),
        ("get_compaction_stats", {"days": 0}),
    )
    events, beyond, stats = map(parsed, results)
    assert (events["compaction_count"], len(events["events"]), events["pages"]) == (25, 5, 3)
    assert beyond["code"] == "usage"
    assert len(stats["by_session"]) + stats["omitted"]["by_session"] == 301


def test_a_recap_comes_whole_and_is_made_shorter_rather_than_cut(home, session):
    for number in range(400):
        session.user(f"Please see to part {number} of the plan, {filler(f'p{number}', 150)}")
        session.assistant(f"I decided to keep part {number} because it is sound.")
    path = home.install(session.data())
    _, results = converse(
        home,
        ("recap", {"session": SESSION, "target_estimated_tokens": 9000}),
        ("recap", {"session": SESSION, "target_estimated_tokens": 900_000}),
    )
    usual, longest = map(parsed, results)
    assert usual == cjc("recap", path, "--target-estimated-tokens", 9000)
    assert len(longest["text"]) > 30_000
    assert "characters cut]" not in longest["text"]
    assert "omitted" not in longest


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM])
def test_it_speaks_only_protocol_and_ends_cleanly(ending):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *ARGUMENTS], cwd=ROOT, **pipes) as server:
        server.stdin.write(json.dumps(INITIALIZE).encode() + b"\n")
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["result"]["capabilities"]["tools"] is not None
        server.send_signal(ending) if ending else server.stdin.close()
        assert server.wait(20) == 0
        assert (server.stdout.read(), server.stderr.read()) == (b"", b"")


def test_a_missing_extra_is_explained():
    program = "import sys; sys.modules['mcp'] = None; import claude_jsonl_compressor.__main__"
    done = subprocess.run(
        [sys.executable, "-c", program, "mcp"], cwd=ROOT, capture_output=True, text=True, input=""
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "[mcp-unavailable]" in done.stderr


def test_the_real_client_calls_a_tool(home, installed):
    server = {"command": sys.executable, "args": ARGUMENTS, "env": {"PYTHONPATH": str(ROOT)}}
    config = json.dumps({"mcpServers": {"cjc": server}})
    tool = "mcp__cjc__get_compaction_stats"
    with MockApi(Script(tool_call(tool, days=3), "done")) as api:
        done = run_client(
            home, api, "-p", "how often?", "--mcp-config", config, "--allowedTools", tool
        )
    assert done.returncode == 0, done.stdout + done.stderr
    text = Sent(api.conversation_requests[-1:]).text
    answer, _ = json.JSONDecoder().raw_decode(text[text.index('{"ok":') :])
    assert (answer["days"], answer["by_session"][0]["session_id"]) == (3, SESSION)


def test_a_wrong_argument_is_an_error_and_no_session_is_guessed(home, installed):
    tools, (named, old_name, both, unnamed) = converse(
        home,
        ("recall", {"session": SESSION, "tool_name": "Read"}),
        ("recall", {"session": SESSION, "tool": "Read"}),
        ("recall", {"session": SESSION, "tool": "Read", "tool_name": "Bash"}),
        ("recap", {}),
    )
    assert parsed(named) == parsed(old_name) == cjc("recall", installed, "--tool", "Read")
    assert parsed(both)["code"] == "usage"
    assert "cannot tell which session is yours" in parsed(unnamed)["message"]
    _, results = converse(home, *((tool.name, {"sesion": SESSION}) for tool in tools))
    for tool, result in zip(tools, results, strict=True):
        assert parsed(result)["message"].startswith(f"{tool.name} does not take sesion. It takes ")


def test_the_default_session_is_the_callers_own_also_after_clear(home, session):
    server = {"command": sys.executable, "args": ARGUMENTS, "env": {"PYTHONPATH": str(ROOT)}}
    config = json.dumps({"mcpServers": {"cjc": server}})

    def call_beside_a_newer_session(_):
        home.install(timed(session.turns(1)).data())
        os.utime(home.sessions / f"{SESSION}.jsonl", (2**32, 2**32))
        return tool_call("mcp__cjc__get_compaction_events")

    def answered(client):
        client.say("hello", "a first reply")
        sent = client.say("look", call_beside_a_newer_session, "done")
        return Path(json.loads(sent[-1].last_result.split("\n")[0])["session_log"]).name

    with Headless(home, "--mcp-config", config) as client:
        assert answered(client) == f"{client.session_id}.jsonl"
        client.say("/clear")
        after = answered(client)
        assert after == f"{client.events[-1]['session_id']}.jsonl" != f"{client.session_id}.jsonl"


def test_search_keeps_to_this_project_and_secrets_are_masked(home, session):
    session.user("The zebra needs DB_PASSWORD=opensesame42")
    session.assistant("Noted")
    here = home.install(session.data())
    (folder := here.parent.with_name("-another-project")).mkdir()
    other = "0" * 8 + SESSION[8:]
    (folder / f"{other}.jsonl").write_bytes(here.read_bytes().replace(b"zebra", b"zebra too"))

    _, results = converse(
        home,
        ("search_sessions", {"query": "zebra"}),
        ("search_sessions", {"query": "zebra", "project": "another"}),
        ("search_sessions", {"query": "zebra", "all_projects": True}),
        ("recap", {"session": SESSION}),
        ("list_sessions", {}),
    )

    replies = [*map(parsed, results)]
    found = [{each["session_id"] for each in reply["sessions"]} for reply in replies[:3]]
    assert found == [{SESSION}, {other}, {SESSION, other}]
    assert "opensesame" not in str(replies)
    assert [reply["secrets_masked"] for reply in replies] == [1] * 5
