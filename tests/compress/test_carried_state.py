"""What lives in the summarized part, and must still reach the model."""

from tests.support.builder import Builder
from tests.support.client import resume
from tests.support.loading import codes, compressed, ledger_in, summary_text


def test_a_nearly_full_session_does_not_compact_again(tmp_path):
    b = Builder().turns(20)
    b.user("one more")
    b.assistant("nearly full", context=990_000)
    assert resume(b.data()).compacted_first

    sent = resume(compressed(b, tmp_path)[1])

    assert not sent.compacted_first
    assert "nearly full" in sent.text


def invoke_skill(b, name, body):
    call = b.exchange("Skill", {"skill": name}, f"Launching skill: {name}")
    text = f"Base directory for this skill: /skills/{name}\n\n{body}"
    b.user([{"type": "text", "text": text}], isMeta=True, sourceToolUseID=call)


def test_skills_hooks_and_loaded_tools_survive_two_rounds(tmp_path):
    b = Builder()
    hook = {"hookName": "SessionStart:startup", "hookEvent": "SessionStart", "toolUseID": "h"}
    b.attachment("hook_success", content="HOUSE-RULES apply", **hook)
    b.user("<command-name>/greet</command-name>\n<command-args>warmly</command-args>")
    b.user([{"type": "text", "text": "SLASH-BODY: greet the user"}], isMeta=True)
    invoke_skill(b, "review", "SKILL-BODY: check every branch")
    b.exchange(
        "ToolSearch",
        {"query": "select:WebFetch"},
        [{"type": "tool_reference", "tool_name": "WebFetch"}],
    )
    b.turns(20)
    search = ("--settings", '{"env": {"ENABLE_TOOL_SEARCH": "true"}}')

    def offered(sent):
        return {tool["name"] for tool in sent.request["tools"]}

    assert "WebFetch" not in offered(resume(Builder().turns(1).data(), search))
    for round_ in (1, 2):
        _, output = compressed(b, tmp_path)
        sent = resume(output, search)
        assert [sent.text.count(x) for x in ("HOUSE-RULES", "SLASH-BODY", "SKILL-BODY")] == [1] * 3
        assert "WebFetch" in offered(sent)
        b = Builder.continuing(output).turns(20, f"round{round_}_")


def test_a_long_skill_is_cut_with_a_mark(tmp_path):
    b = Builder()
    b.user("start")
    invoke_skill(b, "huge", "a rule of the skill. " * 5000)

    report, output = compressed(b.turns(20), tmp_path)

    assert "carried-state-shortened" in codes(report)
    assert "invoke the skill again, or recall R1:L4" in output.read_text()


def test_the_ledger_tells_what_the_tools_did(tmp_path):
    b = Builder()
    b.user("start")
    b.exchange("Edit", {"file_path": "/app/changed.py"})
    b.exchange("Edit", {"file_path": "/app/refused.py"}, "no match", error=True)
    b.exchange("Read", {"file_path": "/app/read.py"})
    b.exchange("Bash", {"command": "make flaky"}, "boom", error=True)
    b.exchange("Bash", {"command": "make flaky"})
    b.exchange("Bash", {"command": "make broken"}, "boom", error=True)
    b.exchange("Bash", {"command": "git commit -am x"}, "[main 1a2b3c4] Add retries\n 1 file")
    todos = [
        {"content": "Done thing", "status": "completed"},
        {"content": "Open thing", "status": "pending"},
    ]
    b.exchange("TodoWrite", {"todos": todos})
    for number, subject in enumerate(("Finished task", "Running task"), 1):
        b.exchange("TaskCreate", {"subject": subject}, f"Task #{number} created successfully")
    b.exchange("TaskUpdate", {"taskId": "1", "status": "completed"})
    b.exchange("TaskUpdate", {"taskId": "2", "status": "in_progress"})
    for task in ("ended", "alive"):
        b.exchange(
            "Bash", {"command": f"serve {task}"}, f"Command running in background with ID: {task}."
        )
    b.user(
        "<task-notification>\n<task-id>ended</task-id>\n<status>completed</status>\n</task-notification>"
    )

    ledger = ledger_in(summary_text(compressed(b.turns(20), tmp_path)[1]))

    assert [
        line.rpartition(" [R1:")[0] for line in ledger.split("\n") if line.startswith("- ")
    ] == [
        "- pending: Open thing",
        "- in_progress: #2 Running task",
        "- alive: serve alive",
        "- /app/changed.py",
        "- 1a2b3c4 on main: Add retries",
        "- make broken",
        "- /app/read.py",
    ]
