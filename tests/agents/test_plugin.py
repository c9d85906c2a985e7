"""The plugin and the installed skill, in the real client."""

import json
import re
import subprocess
from pathlib import Path

from claude_jsonl_compressor import __version__
from tests.support.builder import Builder
from tests.support.cli import ROOT, cjc, refused, run
from tests.support.client import MockApi, Script, continue_session, run_client, tool_call
from tests.support.writer import write_summary

SKILL = (ROOT / "SKILL.md").read_text()


def test_it_validates_installs_and_brings_the_skill_and_one_tool(plugin, home):
    with MockApi() as api:
        for command in (
            ("validate", "--strict", plugin),
            ("validate", "--strict", plugin / ".claude-plugin" / "plugin.json"),
            ("marketplace", "add", plugin),
            ("install", "jsonl-compressor@jsonl-compressor"),
        ):
            done = run_client(home, api, "plugin", *command)
            assert done.returncode == 0, done.stdout + done.stderr
        work = Script(
            tool_call("Skill", skill="jsonl-compressor:jsonl-compressor"),
            tool_call("Bash", command="cjc --version"),
        )
        api.reply = work
        run_client(home, api, "-p", "hello", "--allowedTools", "Bash,Skill")

    sent = json.dumps(api.conversation_requests[-1]["messages"])
    tools = [tool["name"] for tool in api.conversation_requests[-1]["tools"]]
    assert [name for name in tools if name.startswith("mcp__")] == ["mcp__jsonl-compressor__recall"]
    assert "mcp__plugin" not in sent
    assert "Never edit a `.jsonl` file" in sent and f'"{__version__}"' in sent
    assert (
        json.loads((plugin / ".claude-plugin" / "plugin.json").read_text())["version"]
        == __version__
    )


def test_an_agent_forks_its_own_session_with_the_installed_skill(home, tmp_path):
    folder = Path(cjc("install-skill")["folder"])
    session = home.install(Builder().turns(20).data())
    pack, summary, own = (
        tmp_path / "pack.md",
        tmp_path / "pack.summary.md",
        "$CLAUDE_CODE_SESSION_ID",
    )
    program, passes = f"{folder}/bin/cjc", f"--pack {pack} --model-summary {summary}"
    steps = [
        tool_call("Skill", skill="jsonl-compressor"),
        tool_call("Bash", command=f"{program} pack {own} --output {pack}"),
        tool_call("Bash", command=f"{program} compress {own} {passes} --fork"),
    ]

    def agent(request):
        if pack.exists():
            summary.write_text(write_summary(pack.read_text()))
        return steps.pop(0) if steps and request.get("tools") else "done"

    sent = continue_session(
        home,
        session.stem,
        "compress this session",
        agent,
        ("--permission-mode", "default", "--allowedTools", "Bash,Skill"),
    )

    last = json.dumps(sent.requests[-1]["messages"])
    assert f"{folder}/bin/cjc`" in last
    (fork,) = set(re.findall(r"/resume ([0-9a-f-]{36})", last))
    resumed = continue_session(home, fork, "go on").text
    assert "## Current State" in resumed and "step001 row 7" not in resumed
    assert cjc("validate", fork)["ok"]


def test_install_for_codex_keeps_an_edited_copy(home):
    folder = Path(cjc("install-skill", "--codex")["folder"])
    assert folder == home.path / ".agents" / "skills" / "jsonl-compressor"
    assert (folder / "agents" / "openai.yaml").is_file()
    assert (
        subprocess.check_output([folder / "bin" / "cjc", "--version"], text=True).strip()
        == __version__
    )
    assert cjc("install-skill", "--codex")["previous"] is None

    (folder / "SKILL.md").write_text("my own notes")
    assert Path(cjc("install-skill", "--codex")["previous"]).read_text() == "my own notes"
    assert (folder / "SKILL.md").read_text() == SKILL

    (folder / "pyproject.toml").touch()
    assert refused("install-skill", "--codex")["code"] == "skill-folder-taken"


def test_the_skill_is_short_and_its_commands_exist(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert SKILL.count("\n") < 150
    for command, rest in re.findall(r"\bcjc ([a-z-]+)([^`\n]*)", SKILL):
        done = run(command, "--help")
        assert done.status == 0
        assert all(flag in done.out for flag in re.findall(r"--[a-z-]+", rest)), (command, rest)
