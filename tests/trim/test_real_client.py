"""What the real client makes of a trimmed session."""

import json
import statistics

import pytest

from tests.support import shared
from tests.support.builder import SESSION, Builder, filler
from tests.support.cli import REPLACE, cjc, refused
from tests.support.client import (
    MockApi,
    Script,
    continue_session,
    resume,
    run_client,
    tool_call,
)
from tests.support.terminal import Terminal
from tests.trim.cases import STUB, whole

TOOLS = ("--permission-mode", "acceptEdits", "--allowedTools", "Read,Write,Edit,Bash,Skill")


def record(home, *calls, env=None):
    """A session that the client itself writes, trimmed with nothing spared."""
    with MockApi(Script(*calls, "done")) as api:
        done = run_client(home, api, "-p", "work", "--session-id", SESSION, *TOOLS, env=env)
    assert done.returncode == 0, done.stderr
    path = home.sessions / f"{SESSION}.jsonl"
    cjc("trim", path, "--keep-recent", 0, *REPLACE)
    return path


def outcomes(home, *calls):
    """Continue with these calls: the first request, and the result of each."""
    sent = continue_session(home, SESSION, "go on", Script(*calls, "done"), TOOLS)
    contents = [m["content"] for m in sent.requests[-1]["messages"]]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    results = {block.get("tool_use_id"): block for block in blocks}
    return sent, [results[call["id"]] for call in calls]


@pytest.mark.parametrize("past", ["read twice", "short write", "read, edit", "read, short edit"])
def test_a_stubbed_file_is_read_again_in_full_and_edited_safely(home, past):
    file = home.project / "notes.txt"
    name, read = str(file), lambda: tool_call("Read", file_path=str(file))
    content = filler("note", 400 if past == "short write" else 3000) + "\nlast line\n"
    doomed = {"read, edit": "x" * 300, "read, short edit": "xyz"}.get(past, "")
    if "write" in past:
        calls = [tool_call("Write", file_path=name, content=content)]
    else:
        file.write_text(content + doomed)
        calls = [read() for _ in range(1 + (past == "read twice"))]
    if doomed:
        calls.append(tool_call("Edit", file_path=name, old_string=doomed, new_string=""))
    record(home, *calls)

    edit = tool_call("Edit", file_path=name, old_string="last line", new_string="final line")
    sent, (reading, editing) = outcomes(home, read(), edit)
    assert "note row 9 " not in sent.text
    assert "note row 9 " in json.dumps(reading)
    assert not editing.get("is_error")
    assert file.read_text() == content.replace("last line", "final line")


def test_a_blind_edit_and_a_copied_stub_never_put_a_stub_in_a_file(home):
    read, written = home.project / "read.txt", home.project / "written.txt"
    content = filler("note", 3000) + "\nlast line\n"
    read.write_text(content)
    record(
        home,
        tool_call("Read", file_path=str(read)),
        tool_call("Write", file_path=str(written), content=content),
        tool_call("Bash", command="echo " + "long " * 100),
    )
    sent = resume(home.sessions / f"{SESSION}.jsonl")
    stubbed = [b for b in sent.blocks if b["type"] == "tool_use" and "_trimmed" in b["input"]]
    assert [block["name"] for block in stubbed] == ["Write", "Bash"]

    copies = [tool_call(block["name"], **block["input"]) for block in stubbed]
    blind = tool_call("Edit", file_path=str(read), old_string="last line", new_string="final line")
    _, results = outcomes(home, *copies, blind)
    assert all(result.get("is_error") for result in results[:2])
    assert written.read_text() == content
    assert read.read_text().replace("final line", "last line") == content


def test_skills_loaded_tools_and_the_todo_list_survive(home):
    skill = home.config / "skills" / "greet" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text(f"---\nname: greet\ndescription: Greets\n---\n{filler('SKILLBODY', 6000)}")
    todos = [{"content": filler("OPENITEM", 300), "status": "pending", "activeForm": "Doing"}]
    env = {"ENABLE_TOOL_SEARCH": "true", "CLAUDE_CODE_ENABLE_TASKS": "0"}
    path = record(
        home,
        tool_call("ToolSearch", query="select:NotebookEdit,TodoWrite"),
        tool_call("Skill", skill="greet"),
        tool_call("TodoWrite", todos=todos),
        tool_call("Bash", command="seq 3000"),
        env=env,
    )
    with MockApi() as api:
        run_client(home, api, "-p", "go on", "--resume", path.stem, env=env)
    request = api.conversation_requests[0]
    offered, messages = [tool["name"] for tool in request["tools"]], json.dumps(request["messages"])
    assert "NotebookEdit" in offered
    assert "WebFetch" not in offered  # Deferred, and never loaded.
    assert "SKILLBODY row 150 " in messages
    assert "OPENITEM row 7 " in messages
    assert "[trimmed: " in messages


def test_a_mentioned_file_is_named_read_again_in_full_and_recalled(home):
    file, content = home.project / "notes.txt", filler("note", 9000)
    file.write_text(content)
    with MockApi() as api:
        run_client(home, api, "-p", "look at @notes.txt", "--session-id", SESSION)
    path = home.sessions / f"{SESSION}.jsonl"
    cjc("trim", path, "--keep-recent", 0, *REPLACE)
    sent, (reading,) = outcomes(home, tool_call("Read", file_path=str(file)))
    assert str(file) in sent.text
    assert "note row 9 " not in sent.text
    assert "note row 9 " in json.dumps(reading)
    assert whole(path, STUB.search(path.read_text())[1]).endswith(content)


def test_listings_that_were_dropped_are_announced_again(home):
    session = Builder()
    session.attachment("skill_listing", content="- gone: an old skill", isInitial=True)
    session.turns(8)
    session.attachment("skill_listing", content="- extra: another", isInitial=False)
    session.turn("last")
    path = home.install(session.data())
    assert cjc("trim", path, *REPLACE)["removed"]["listings"] == 2
    sent = resume(path)
    assert "an old skill" not in sent.text
    assert "The following skills are available" in sent.text


@pytest.mark.parametrize(
    "models", [["claude-sonnet-4-5-20250929"], ["claude-opus-4-6", "claude-opus-5-6"]], ids=str
)
def test_thinking_that_the_client_would_not_send_is_not_counted_as_saved(tmp_path, models):
    session = Builder()
    for model in models:
        first = len(session.lines)
        session.user("Ponder")
        session.think(filler("thought", 60_000), response=model)
        session.assistant(filler("answer", 20_000), response=model)
        for line in session.lines[first + 1 :]:
            line["message"]["model"] = model
    source, output = session.write(tmp_path / "in.jsonl"), tmp_path / "out.jsonl"
    printed = cjc("trim", source, "--output", output)["estimated_characters_sent"]
    assert printed["before"] == pytest.approx(resume(source).characters, rel=0.1)


def test_a_nearly_full_session_does_not_compact_on_resume(home):
    session = Builder().turns(30)
    for line in session.lines:
        if line["type"] == "assistant":
            line["message"]["usage"]["input_tokens"] = 990_000
    path = home.install(session.data())
    assert resume(path).compacted_first
    cjc("trim", path, *REPLACE)
    sent = resume(path)
    assert not sent.compacted_first
    assert len(sent.tool_calls) == 30


def test_stubs_recall_from_a_branch_that_the_client_makes(home):
    path = home.install(Builder().turns(12).data())
    cjc("trim", path, *REPLACE)
    continue_session(home, SESSION, "go on", args=["--fork-session"])
    (branch,) = set(home.sessions.glob("*.jsonl")) - {path}
    path.unlink()
    assert cjc("recall", branch, "--anchor", "R1:L3")["hits"][0]["text"] == filler("step001", 3000)


@shared.needs_sessions
def test_the_saving_on_real_sessions_is_large_and_as_printed(tmp_path):
    """Every fifth goes through the client here; benchmarks/trim_saving.py sends them all."""
    savings = []
    for number, path in enumerate(shared.paths("public")):
        output, expected = tmp_path / path.name, shared.expected(path)
        printed = cjc("trim", path, "--output", output)["estimated_characters_sent"]
        savings.append(1 - printed["after"] / printed["before"])
        assert refused("trim", output, "--dry-run")["code"] == "nothing-to-gain", path.name
        if number % 5 == 1:
            sent = resume(output)
            assert not sent.compacted_first, path.name
            assert sent.tool_calls == expected.tool_calls, path.name
            assert abs(1 - sent.characters / expected.characters - savings[-1]) < 0.10, path.name
    assert statistics.median(savings) >= 0.70


def test_the_interactive_client_shows_stubs_and_a_rewind_in_it_stays_rewound(home):
    session = Builder().turns(2)
    for tool, arguments in {
        "Write": {"file_path": "/a.py", "content": filler("w", 900)},
        "Edit": {"file_path": "/a.py", "old_string": "w", "new_string": filler("e", 900)},
        "Read": {"file_path": "/a.py"},
        "Bash": {"command": filler("c", 900)},
        "Agent": {"description": "Look", "prompt": filler("p", 900)},
    }.items():
        session.exchange(tool, arguments, filler(tool, 3000))
    session.assistant("All tools ran")
    session.turn("abandoned")
    path = home.install(session.data())
    cjc("trim", path, "--keep-recent", 0, *REPLACE)
    assert cjc("recall", path, "abandoned")["total"] == 1
    with MockApi() as api, Terminal(home, api, resume=SESSION) as terminal:
        terminal.wait_for("All tools ran")
        terminal.rewind("abandoned")
        terminal.send("carry on")
        terminal.exit()
    assert "All tools ran" in json.dumps(api.conversation_requests[-1]["messages"])
    assert cjc("recall", path, "abandoned")["total"] == 0
    assert cjc("recall", path, "step001")["total"] == 1
