"""Records that a mod wrote again, that only the queue holds, or that only look like the user's."""

import pytest

from claude_jsonl_compressor import recall, search
from tests.recall.test_context import in_order, lines
from tests.support.builder import Builder, filler
from tests.support.cli import REPLACE, cjc, records, run
from tests.topology.shapes import mod_compaction, since
from tests.trim.cases import STUB, whole


def turn(session, label):
    return since(session, session.turn(label))


@pytest.mark.parametrize("trimmed", [False, True])
def test_a_mods_copies_count_once(home, trimmed):
    session = Builder()
    turn(session, "old")
    rows = mod_compaction(session, "First", *turn(session, "kept"))
    mod_compaction(session, "Second", *rows[1:])
    path = home.install(session.turns(8).data())
    if trimmed:
        cjc("trim", path, "--keep-recent", 0, *REPLACE)
        assert whole(path, STUB.findall(path.read_text())[0]) == filler("kept", 3000)
    found = cjc("recall", path, "kept")
    assert sorted(lines(in_order(found))) == [5, 6, 7, 8]
    assert lines(found["hits"]) == [7] * trimmed
    copy = cjc("recall", path, "--anchor", f"R1:L{session.line_of(rows[3])}", "--around", 1)
    assert (lines(copy["before"]), copy["hits"][0]["tool"]) == ([5], "Bash")
    assert [hit.anchor for hit in search("handle kept").sessions[0].hits].count("R1:L5") == 1


def test_a_call_that_a_mod_rebuilt_is_listed_once(home):
    session = Builder()
    session.user("Read it")
    call = session.exchange("Read", {"file_path": "/a.py"}, "the content")
    mod_compaction(session, "Read it")
    block = {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": "/a.py"}}
    session.assistant(block, madeBy="other")
    session.result(call, "[left out]", rowSource="hook")
    session.assistant("Going on")
    assert lines(in_order(cjc("recall", home.install(session.data()), "--file", "a.py"))) == [2]


def test_a_stub_that_a_mod_copied_still_leads_to_the_original(home):
    path = home.install(Builder().turns(8).data())
    cjc("trim", path, "--keep-recent", 0, *REPLACE)
    more = Builder.continuing(path)
    rows = mod_compaction(more, "So far", *[r["uuid"] for r in records(path) if "uuid" in r][-4:])
    more.write(path)
    assert whole(path, f"R2:L{more.line_of(rows[3])}") == filler("step008", 3000)


def test_a_message_that_only_the_queue_holds(home):
    session = Builder()
    session.user("Start")
    call = session.call()
    session.side("queue-operation", operation="enqueue", content="use the quokka branch")
    session.result(call)
    session.side("queue-operation", operation="remove")
    session.assistant("Switching")
    path = home.install(session.data())
    for hit in (recall(path, "quokka").hits[0], search("quokka").sessions[0].hits[0]):
        assert (hit.anchor, hit.speaker, hit.text) == ("R1:L3", "user", "use the quokka branch")
    assert whole(path, "L3") == "use the quokka branch"


def test_a_file_that_changed_outside_the_conversation_says_so(home):
    session = Builder()
    session.user("Go on")
    session.attachment("edited_text_file", filename="/a.py", snippet="quokka = 2")
    session.assistant("Seen")
    path = home.install(session.data())
    for asked in (["recall", path, "--file", "a.py"], ["search", "quokka"]):
        assert "R1:L2  system (a file that the user or a program changed)" in run(*asked).out


def test_an_approved_plan_is_not_shown_plainly_as_the_users(home):
    session = Builder()
    session.user("Implement the following plan:\n\nMove the quokka", planContent="Move the quokka")
    session.assistant("On it")
    path = home.install(session.data())
    for asked in (["recall", path, "quokka"], ["search", "quokka"]):
        assert "R1:L1  user (a plan that the assistant wrote" in run(*asked).out
