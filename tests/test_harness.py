"""The suite's own safety rails, and the mock that the real client talks to."""

import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support import client, isolation
from tests.support.client import (
    HttpError,
    MockApi,
    Response,
    Script,
    Stall,
    continue_session,
    resume,
    run_client,
    thinking,
    tool_call,
)

GUARDED = """
import os, pathlib, shutil, sys, pytest
import tests.conftest
outer = pathlib.Path(sys.argv[1])
assert pathlib.Path.home() != outer and "ANTHROPIC_API_KEY" not in os.environ
(outer / ".claude-notes").write_text("a neighbour is not guarded")
for folder in (outer / ".claude", outer / "elsewhere"):
    for touch in (os.listdir, shutil.rmtree, lambda path: (path / "kept").write_text("lost")):
        with pytest.raises(pytest.fail.Exception):
            touch(folder)
"""


def test_each_test_has_a_scratch_home(home):
    assert Path.home() == home.path != Path(os.environ[isolation.OUTER_HOME])
    assert os.environ["CLAUDE_CONFIG_DIR"] == str(home.config)


def test_the_claude_on_path_is_a_decoy():
    first = Path(os.get_exec_path()[0]) / "claude"
    assert first.read_text() == isolation.DECOY
    assert subprocess.run([first], capture_output=True).returncode == isolation.DECOY_STATUS


def test_the_config_of_whoever_runs_the_suite_is_guarded(tmp_path):
    kept = [tmp_path / folder / "kept" for folder in (".claude", "elsewhere")]
    for path in kept:
        path.parent.mkdir()
        path.write_text("kept")
    env = {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": str(tmp_path / "elsewhere")}
    env["ANTHROPIC_API_KEY"] = "not-a-key"
    command = [sys.executable, "-c", GUARDED, tmp_path]
    subprocess.run(command, cwd=isolation.ROOT, env=env, check=True)
    assert [path.read_text() for path in kept] == ["kept", "kept"]


def test_a_test_that_names_the_client_is_marked_as_slow(request):
    assert request.node.get_closest_marker("client") and client.client_path().is_file()


def test_an_unmarked_test_cannot_start_the_client():
    with pytest.raises(AssertionError, match="mark it"):
        vars(client)["client_path"]()  # Spelled so that the marking does not see it.


def test_a_scripted_turn_is_sent_back_on_resume(home):
    session_id, call = str(uuid.uuid4()), tool_call("Bash", command="echo $((6 * 7))nd")
    with MockApi(Script([thinking("hm"), call], Stall(0.01, 'a "quoted" end'))) as api:
        run_client(home, api, "-p", "go", "--session-id", session_id, "--allowedTools", "Bash")
    sent = resume(home.sessions / f"{session_id}.jsonl")
    assert sent.tool_calls == sent.tool_results == [call["id"]]
    assert "42nd" in sent.text and 'a "quoted" end' in sent.text
    assert (sent.thinking_blocks, sent.compacted_first) == (1, False)


def test_a_full_context_shows_as_compaction(home):
    session_id = str(uuid.uuid4())
    with MockApi() as api:
        run_client(home, api, "-p", "first", "--session-id", session_id)
    continue_session(home, session_id, "second", Response(usage={"input_tokens": 975_000}))
    assert continue_session(home, session_id, "third").compacted_first


def test_an_http_error_reaches_the_client(home):
    with MockApi(HttpError(400, "scripted refusal")) as api:
        done = run_client(home, api, "-p", stdin="hello")
    assert done.returncode == 1 and "scripted refusal" in done.stdout
