from tests.support.client import MockApi, Script, resume, tool_call
from tests.support.terminal import Terminal


def test_code_and_conversation_rewind_separately_and_together(home):
    notes, script = home.project / "notes.txt", Script()
    with MockApi(script) as api:
        with Terminal(home, api) as terminal:
            for word in ("alpha", "bravo", "charlie", "delta"):
                script.add(tool_call("Write", file_path=str(notes), content=word), "written")
                terminal.send(f"write {word}")
            assert notes.read_text() == "delta"
            terminal.rewind("write delta", code=True, conversation=False)
            assert notes.read_text() == "charlie"
            terminal.exit()

        with Terminal(home, api, resume=terminal.session_id) as terminal:
            terminal.rewind("write charlie", code=True)
            assert notes.read_text() == "bravo"
            terminal.rewind("write bravo")
            terminal.send("carry on")
            terminal.exit()

    assert notes.read_text() == "bravo"
    sent = resume(terminal.session).text
    assert "write alpha" in sent and "carry on" in sent
    assert not any(f"write {word}" in sent for word in ("bravo", "charlie", "delta"))
