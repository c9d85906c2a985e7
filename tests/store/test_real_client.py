import re
import subprocess
import uuid
from dataclasses import replace

from claude_jsonl_compressor.claude.store.listing import describe_session, find_session
from claude_jsonl_compressor.claude.store.registry import require_closed
from claude_jsonl_compressor.claude.store.side_state import copy_side_state
from claude_jsonl_compressor.transaction.create import create_fork
from claude_jsonl_compressor.transaction.replace import replace_session
from tests.support.client import (
    MockApi,
    Script,
    Stall,
    client_env,
    client_path,
    continue_session,
    run_client,
    tool_call,
)
from tests.support.terminal import Terminal
from tests.transaction.cases import contents, print_of, refused


def test_a_running_client_is_refused_and_a_killed_one_is_not(home, env):
    directory = home.project / ("long 😀 é" * 15) / ("x" * 100)
    directory.mkdir(parents=True)
    name = str(uuid.uuid4())
    session = home.sessions / f"{name}.jsonl"
    with MockApi(Script(tool_call("Bash", command="sleep 0.3"), Stall())) as api:
        command = [client_path(), "-p", "hello", "--session-id", name, "--allowedTools", "Bash"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(
            command, cwd=directory, env=client_env(home, api), **streams
        ) as client:
            try:
                assert api.stalled.wait(60)
                with refused("session-open"):
                    require_closed(session, env)
            finally:
                client.kill()

    assert list((home.config / "sessions").glob("*.json")), "the entry should be left behind"
    require_closed(session, env)
    found = find_session(name, env)
    # A second folder that differs only in its hash leaves no room for a guess.
    found.parent.with_name(found.parent.name[:201] + "other").mkdir()
    assert find_session("latest", replace(env, cwd=directory)) == found


def test_a_fork_rewinds_files_and_reads_large_outputs_and_a_replacement_resumes(home, env):
    file = home.project / "a.txt"
    file.write_text("before")
    script = Script(
        tool_call("Read", file_path=str(file)),
        tool_call("Write", file_path=str(file), content="after"),
        tool_call("Bash", command="seq 700001 740000"),
    )
    with MockApi(script) as api:
        with Terminal(home, api, "--allowedTools", "Bash", "--name", "My title") as terminal:
            terminal.send("edit the file")
            assert describe_session(terminal.session, env).open
            terminal.exit()
        session, old = terminal.session, terminal.session.read_bytes()
        history = contents(home.config / "file-history" / session.stem)
        fork = session.with_stem(str(uuid.uuid4()))
        new = old.replace(*(f'"sessionId":"{path.stem}"'.encode() for path in (session, fork)))

        state = copy_side_state(session, fork, env, {})
        create_fork(
            fork, chunks=[new], candidate=print_of(new), original=session, source=print_of(old)
        )

        with Terminal(home, api, resume=fork.stem) as terminal:
            terminal.rewind("edit the file", code=True, conversation=False)
    assert file.read_text() == "before"
    assert contents(home.config / "file-history" / session.stem) == history
    assert not state.notes
    output = re.search(r'"persistedOutputPath":"([^"]+)"', old.decode())[1]
    read = Script(tool_call("Read", file_path=output, offset=30000, limit=2))
    sent = continue_session(home, fork.stem, "read it", read, ["--permission-mode", "default"])
    assert "730001" in str(sent.requests[-1]["messages"][-1])

    new = old.replace(b"edit the file", b"REPLACED")
    require_closed(session, env)
    replace_session(
        session, source=print_of(old), chunks=[new], candidate=print_of(new), lock_dir=env.state_dir
    )
    assert "REPLACED" in continue_session(home, session.stem, "go on").text
    entry = describe_session(session, env)
    assert (entry.title, entry.project, entry.open) == ("My title", str(home.project), False)
    assert entry.context_tokens > 0


def test_latest_finds_a_session_that_the_client_moved_to_a_worktree(home, env):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for arguments in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "start"]):
        subprocess.run([*git, *arguments], cwd=home.project, check=True)
    with MockApi(Script(tool_call("EnterWorktree", name="fix"))) as api:
        run_client(home, api, "-p", "hello", "--allowedTools", "EnterWorktree")

    assert find_session("latest", env).parent.name.endswith("worktrees-fix")
