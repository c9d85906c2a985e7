"""With the plugin, all that the client keeps at a compaction is as it is without."""

import json
import re
import shutil
import subprocess
import sys
import threading
from difflib import unified_diff

import pytest

from tests.agents.mod import compactions, using
from tests.support.cli import REPLACE, cjc
from tests.support.client import text, thinking, tool_call
from tests.support.headless import Headless, bulk, full, loading
from tests.support.scratch import Home

PLAN = "# Move the index\n\n```sql\nCREATE INDEX orders_by_day ON orders (day);\n```\n"
SERVER = """
import json, sys
for message in map(json.loads, sys.stdin):
    hello = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}},
             "instructions": "Ask before you archive.",
             "serverInfo": {"name": "wiki", "version": "1"}}
    tools = {"tools": [{"name": "page", "description": "Page", "inputSchema": {"type": "object"}}]}
    if "id" in message:
        result = {"initialize": hello, "tools/list": tools}.get(message["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
WITH_SERVER = (
    "--mcp-config",
    json.dumps({"mcpServers": {"wiki": {"command": sys.executable, "args": ["-c", SERVER]}}}),
)
FILES = {
    "CLAUDE.md": "Write British English.",
    "billing/tax.py": "rate = 19\n",
    "billing/CLAUDE.md": "Round only at the end.",
    ".claude/rules/py.md": '---\npaths:\n  - "**/*.py"\n---\nNo bare except.\n',
    ".claude/commands/release.md": "Tag and publish $ARGUMENTS now.",
    ".claude/settings.json": '{"language": "Finnish"}',
}


def furnish(home):
    for name, content in FILES.items():
        (home.project / name).parent.mkdir(parents=True, exist_ok=True)
        (home.project / name).write_text(content)


def write_the_plan(sent):
    return tool_call(
        "Write", file_path=re.search(r"/\S+/plans/\S+\.md", sent.text)[0], content=PLAN
    )


def schedule():
    job = tool_call("CronCreate", cron="9 4 * * *", prompt="rotate the logs")
    return [loading("CronCreate", "CronList", "CronDelete"), job]


def a_rich_session(home, *args):
    """Returns the first request after a compaction in mid-turn, and that after a /compact."""
    furnish(home)
    server = tool_call(
        "Bash", command="sleep 90", description="Docs server", run_in_background=True
    )
    monitor = tool_call(
        "Monitor",
        command="sleep 91",
        description="Queue depth",
        timeout_ms=99_000,
        persistent=False,
    )
    read = tool_call("Read", file_path=str(home.project / "billing" / "tax.py"))
    last = full(thinking("Nearly there"), text("One more."), tool_call("Bash", command="echo last"))
    with Headless(home, "--permission-mode", "plan", *WITH_SERVER, *args) as client:
        approval = [write_the_plan, loading("ExitPlanMode"), tool_call("ExitPlanMode")]
        client.say("Plan it", *approval, "Planned")
        client.say("/release 2.0", "Released")
        client.say("Start things", server, loading("Monitor"), monitor, *schedule(), "Started")
        *_, in_mid_turn = client.say("Fix the tax", read, *bulk(), last, "Fixed")
        client.say("Once more", read, *bulk(), "Done")
        client.say("/compact")
        (after_compact,) = client.say("Go on")
    return client, [in_mid_turn, after_compact]


def comparable(sent, home):
    """The request without the summary, the plugin's own listings, and what differs by chance."""
    request = {key: sent.request[key] for key in ("system", "tools", "messages")}
    request["tools"] = [tool for tool in request["tools"] if "jsonl-compressor" not in tool["name"]]
    request["tools"].sort(key=lambda tool: tool["name"])
    lines = []
    for line in json.dumps(request, indent=0).split("\n"):
        if "This session is being continued from" in line:
            line = "SUMMARY"
        line = re.sub(r"\\n- jsonl-compressor:(?:(?!\\n).)*", "", line)
        line = re.sub(r"## jsonl-compressor\\n.*?register\.\\n\\n", "", line)
        line = line.replace(home.path.name, "HOME")
        line = re.sub(
            r"toolu_\w+|[0-9a-f]{8}-[0-9a-f-]{27}|/plans/[\w-]+|\bb[a-z0-9]{8}\b", "ID", line
        )
        lines += line.split("\\n")
    # The client reads rule files at the same time, and lists them as they come.
    return sorted(line.removesuffix('"') for line in lines if line != '"')


def test_the_request_is_the_clients_own_but_for_the_summary(plugin, tmp_path):
    home = Home.create(tmp_path / "home")
    alone, theirs = a_rich_session(home, "--strict-mcp-config")
    shutil.rmtree(home.path)
    home = Home.create(home.path)
    with_plugin, ours = a_rich_session(home, *using(plugin))

    assert len(alone.summaries) == 2 and not with_plugin.summaries
    assert compactions(with_plugin.session) == ["ours", "ours"]
    for expected, sent in zip(theirs, ours, strict=True):
        assert [b["type"] for b in sent.blocks] == [b["type"] for b in expected.blocks]
        changes = unified_diff(comparable(expected, home), comparable(sent, home), n=1)
        assert not (listed := "\n".join(changes)), listed
    first = ours[0]
    restored = [PLAN, "Round only at", "No bare except", "Ask before you archive", "Queue depth"]
    assert [words for words in restored if words not in first.text] == []
    assert "Finnish" in json.dumps(first.request) and re.search(r"/tasks/\w+\.output", first.text)
    (command,) = (b["text"] for b in first.blocks if "Tag and publish 2.0" in b.get("text", ""))
    assert "Do NOT re-execute" in command.partition("Tag and publish")[0]


def test_plan_mode_and_a_draft_plan_stay_and_nothing_says_to_carry_on(plugin, home):
    with Headless(home, "--permission-mode", "plan", *using(plugin)) as client:
        client.say("Plan it", write_the_plan, "Which table?")
        *_, after = client.say("Orders", *bulk(), full(), "Planned")

    assert compactions(client.session) == ["ours"]
    assert "Plan mode is active" in after.text and PLAN in after.text
    assert "Carry on" not in after.text


def test_only_a_turn_in_progress_is_carried_on(plugin, home):
    with Headless(home, *using(plugin)) as client:

        def until_stopped(_):
            threading.Timer(1, client.interrupt).start()
            # An older client refuses a bare sleep, which leaves nothing to interrupt.
            return tool_call("Bash", command="until false; do sleep 1; done")

        *_, in_mid_turn = client.say("Count", *bulk(), full(), "Counted")
        client.say("Drop the old tables", *bulk(), until_stopped)
        client.say("/compact")
        (after_a_stop,) = client.say("Thanks")

    assert compactions(client.session) == ["ours", "ours"] and "Carry on" in in_mid_turn.text
    assert not re.search("(?i)carry on|without asking|pick up the last", after_a_stop.text)
    assert "interrupted by user" in after_a_stop.text


def test_a_worktree_is_still_the_working_directory(plugin, home):
    git = "git init -qb main && git -c user.name=t -c user.email=t@t commit -qm start --allow-empty"
    subprocess.run(git, shell=True, cwd=home.project, check=True)
    with Headless(home, *using(plugin)) as client:
        enter = [loading("EnterWorktree"), tool_call("EnterWorktree", name="side-job")]
        *_, after = client.say("Work aside", *enter, *bulk(), full(), "Done")

    assert compactions(client.session) == ["ours"]
    (folder,) = re.findall(r"Primary working directory: (\S+)", after.text)
    assert folder.endswith("side-job") and "Current branch: main" not in after.text


def test_reports_that_the_model_has_yet_to_read_stay_whole(plugin, home):
    def report(sent):
        shard = re.search(r"Check shard (\d+)", sent.text)[1]
        return "\n".join(f"Fault {shard}.{n}: the lock is held across a call" for n in range(80))

    agents = [
        tool_call("Agent", description="d", prompt=f"Check shard {n}", run_in_background=False)
        for n in range(6)
    ]
    with Headless(home, *using(plugin), subagent=report) as client:
        *_, after = client.say("Check all", *bulk(), full(*agents), "Checked")

    assert compactions(client.session) == ["ours"]
    assert len(re.findall(r"Fault \d+\.\d+", after.text)) == 480


def test_a_subagent_is_not_given_the_users_orders(plugin, home):
    steps = [*bulk(), full(), "Reported"]
    agent = tool_call("Agent", description="d", prompt="Only count", run_in_background=False)
    with Headless(home, *using(plugin), subagent=lambda _: steps.pop(0)) as client:
        client.say("Count the files, then delete them", agent, "Done")

    before, after = client.sent_by_subagents[-2:]
    assert len(after.messages) < len(before.messages) and "delete them" not in after.text


@pytest.mark.parametrize("how", ["/compact", "compress"])
def test_a_job_the_plan_and_a_warned_command_outlive_a_resume(how, plugin, home):
    def cancel_the_newest(sent):
        return tool_call("CronDelete", id=re.search(r"job (\w{8})", sent.last_result)[1])

    furnish(home)
    cancelled = [tool_call("CronCreate", cron="1 1 * * *", prompt="CANCELLED"), cancel_the_newest]
    with Headless(home, "--permission-mode", "plan", *using(plugin)) as client:
        approval = [write_the_plan, loading("ExitPlanMode"), tool_call("ExitPlanMode")]
        client.say("Plan it", *approval, *schedule(), *cancelled, "Planned")
        client.say("/release 2.0", "Released")
        client.say("Count", *bulk(12), "Counted")
        client.say("Stop", "Stopped")
        if how == "/compact":
            client.say(how)
    if how == "compress":
        cjc(how, client.session, "--deterministic-summary", "--min-recent-records", 2, *REPLACE)

    with Headless(home, resume=client.session_id) as resumed:
        first, *_, last = resumed.say("List", loading("CronList"), tool_call("CronList"), "Listed")

    assert "rotate the logs" in last.last_result and "CANCELLED" not in last.last_result
    assert "A plan file exists" in first.text and PLAN in first.text
    assert "Do NOT re-execute" in first.text.partition("Tag and publish 2.0")[0]
