"""The window and the point of auto-compaction, held against the real client."""

import json

import pytest

from tests.analytics.shapes import chat, on_model
from tests.support.builder import Builder
from tests.support.cli import cjc, run
from tests.support.client import MockApi, run_client

NEW, OLD, OTHER = "claude-opus-5-6", "claude-opus-4-6", "example/other-model"
STATED = "CLAUDE_CODE_MAX_CONTEXT_TOKENS"
WINDOW, PERCENT = "CLAUDE_CODE_AUTO_COMPACT_WINDOW", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
USER, SHARED, LOCAL = (
    ".claude/settings.json",
    "project/.claude/settings.json",
    "project/.claude/settings.local.json",
)
MARGIN = 5000  # The client adds its own notices to what the last reply used.


def installed(home, model, context):
    return home.install(on_model(chat(Builder().turns(3), context), model).data())


@pytest.fixture
def configure(home, monkeypatch):
    monkeypatch.chdir(home.project)

    def configure(variables, files):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for name, content in files.items():
            (path := home.path / name).parent.mkdir(exist_ok=True)
            path.write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )

    return configure


def client_compacts(home, session, variables):
    with MockApi() as api:
        flags = ("--resume", session.stem, "--output-format", "stream-json", "--verbose")
        return "compact_boundary" in run_client(home, api, "-p", "on", *flags, env=variables).stdout


@pytest.mark.parametrize(
    ("model", "variables", "files", "window", "limit"),
    [
        (NEW, {}, {}, 1_000_000, 367_000),
        (OLD, {}, {}, 200_000, 167_000),
        (OTHER, {"ANTHROPIC_MODEL": OTHER}, {}, 1_000_000, 967_000),
        (OTHER, {"ANTHROPIC_MODEL": OTHER, STATED: "128000"}, {}, 128_000, 95_000),
        (NEW, {"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"}, {}, 200_000, 167_000),
        (NEW, {WINDOW: "600k"}, {USER: {"autoCompactWindow": 200_000}}, 1_000_000, 567_000),
        (NEW, {WINDOW: "50000"}, {}, 1_000_000, 67_000),
        (NEW, {WINDOW: "plenty"}, {USER: b"{ torn"}, 1_000_000, 367_000),
        (OLD, {WINDOW: "500000"}, {}, 200_000, 167_000),
        (NEW, {PERCENT: "50"}, {}, 1_000_000, 490_000),
        (NEW, {WINDOW: "300000"}, {LOCAL: {"env": {PERCENT: 50}}}, 1_000_000, 140_000),
        (NEW, {WINDOW: "300000"}, {SHARED: {"env": {WINDOW: "500000"}}}, 1_000_000, 467_000),
        (
            NEW,
            {},
            {USER: {"autoCompactWindow": 150_000}, SHARED: {"autoCompactWindow": 250_000}},
            1_000_000,
            217_000,
        ),
        (NEW, {}, {USER: b'\xef\xbb\xbf{\r\n"autoCompactWindow": 150000}'}, 1_000_000, 117_000),
    ],
)
def test_the_client_compacts_where_we_say(home, configure, model, variables, files, window, limit):
    configure(variables, files)
    below = installed(home, model, limit - MARGIN)
    gauge = cjc("inspect", below)["gauge"]
    assert (gauge["model"], gauge["window"], gauge["auto_compact_at"]) == (model, window, limit)
    assert not client_compacts(home, below, variables)
    assert client_compacts(home, installed(home, model, limit + 100), variables)


def test_a_session_that_is_past_the_usual_point_may_fill_the_window(home):
    session = installed(home, NEW, 450_000)
    assert cjc("inspect", session)["gauge"]["auto_compact_at"] == 967_000
    assert not client_compacts(home, session, {})


def test_the_default_model_at_172k_is_not_nearly_full(home):
    session = installed(home, NEW, 172_000)
    assert "17%, 172k of 1M (claude-opus-5-6)" in run("inspect", session).out
    assert [f for f in cjc("inspect", session)["findings"] if f["severity"] != "note"] == []


@pytest.mark.parametrize(
    ("variables", "files"),
    [({"DISABLE_AUTO_COMPACT": "1"}, {}), ({}, {LOCAL: {"autoCompactEnabled": False}})],
)
def test_with_auto_compaction_off_none_is_foretold(home, configure, variables, files):
    configure(variables, files)
    session = installed(home, OLD, 170_000)
    assert not cjc("inspect", session)["gauge"]["auto_compact"]
    assert "before a full window" in run("inspect", session).out
    assert not client_compacts(home, session, variables)


def test_an_older_model_that_was_asked_for_its_large_window(home):
    with MockApi() as api:
        run_client(home, api, "-p", "hello", "--model", f"{OLD}[1m]")
    (session,) = home.sessions.glob("*.jsonl")
    assert cjc("inspect", session)["gauge"]["window"] == 1_000_000


def test_the_settings_are_those_of_the_sessions_project(home, configure, monkeypatch, tmp_path):
    configure({}, {LOCAL: {"autoCompactWindow": 150_000}})
    monkeypatch.chdir(tmp_path)
    session = chat(Builder(), 50_000)
    for line in session.lines:
        line["cwd"] = str(home.project / "src")  # After a `cd`.
    gauge = cjc("inspect", home.install(session.data()))["gauge"]
    assert (gauge["auto_compact_at"], gauge["settings"]) == (117_000, ["autoCompactWindow"])
