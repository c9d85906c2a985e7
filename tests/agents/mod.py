"""Running the real client with the plugin, and reading what it did."""

import json
import re
import shutil

from claude_jsonl_compressor.claude.transcript.labels import our_text
from tests.support.cli import ROOT, records
from tests.support.client import PROMPT, MockApi, Sent, converse

PLUGIN_FILES = (
    ".claude-plugin",
    "SKILL.md",
    "bin",
    "claude_jsonl_compressor",
    "hooks",
    "launcher",
    "pyproject.toml",
    "requirements",
    "schemas",
)


def copy_plugin(folder):
    """The checkout, less the test environment that an install would copy too."""
    for name in PLUGIN_FILES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


def using(plugin):
    return "--plugin-dir", str(plugin), "--strict-mcp-config"


def option(value):
    settings = {"pluginConfigs": {"jsonl-compressor": {"options": {"compaction": value}}}}
    return "--settings", json.dumps(settings)


def mod(folder, hooks):
    """The client's arguments for a second plugin, named `other`, which registers these hooks."""
    files = {
        ".claude-plugin/plugin.json": '{"name": "other"}',
        "hooks/hooks.json": '{"modules": ["./mod.js"]}',
        "hooks/mod.js": f"export function register(on) {{ {hooks} }}",
    }
    for name, text in files.items():
        (folder / "other" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "other" / name).write_text(text)
    return "--plugin-dir", str(folder / "other")


def only_on_path(home, **programs):
    folder = home.path / "path"
    folder.mkdir()
    for name, target in {"touch": "touch", "rm": "rm", **programs}.items():
        (folder / name).symlink_to(shutil.which(target))
    return {"PATH": str(folder)}


def lines_shown(events):
    return [event["text"] for event in events if event.get("subtype") == "ui_log"]


def compactions(session):
    """Who made each, oldest first."""
    summaries = (record for record in records(session) if "isCompactSummary" in record)
    return ["ours" if (t := our_text(r)) and t.is_whole_summary else "client" for r in summaries]


def has_sound_pairs(sent):
    """Each call is answered in the very next message, and by no stand-in of the client's."""
    awaited = []
    for message in sent.messages:
        if message["role"] == "system":
            continue
        alone = Sent([{"messages": [message]}])
        if sorted(alone.tool_results) != sorted(awaited):
            return False
        awaited = alone.tool_calls
    return not awaited and "Tool result missing" not in sent.text


def history(sent):
    """The conversation up to any probe, less what the client announces."""
    kept = []
    for message in (each for each in sent.messages if each["role"] != "system"):
        for block in Sent([{"messages": [message]}]).blocks:
            words = block.get("text", "").strip()
            if words == PROMPT:
                return kept
            if not re.match("<system-reminder>|<local-command-|<command-name>", words):
                rest = {key: value for key, value in block.items() if key != "cache_control"}
                kept.append(words or json.dumps(rest, sort_keys=True))
    return kept


def compact_and_go_on(home, session, plugin, command="/compact", reply="ok", args=(), **how):
    """Returns the lines shown, the requests that the compaction made, and the next request."""
    with MockApi(reply) as api:
        resumed = ("--resume", session.stem, *using(plugin), *args)
        events = converse(home, api, [command, PROMPT], *resumed, **how)
    *made, probe = api.requests
    assert PROMPT in Sent([probe]).text
    return lines_shown(events), made, Sent([probe])
