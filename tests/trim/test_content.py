"""What a trim takes out, and what it never touches."""

import json

import pytest

from claude_jsonl_compressor.claude.topology import analyze
from claude_jsonl_compressor.claude.transcript.content import message_text
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.claude.transcript.speech import person_words
from claude_jsonl_compressor.history import open_history
from claude_jsonl_compressor.history.sources import Places
from claude_jsonl_compressor.recaps.ledger import ledger_of
from tests.support import shared
from tests.support.builder import filler
from tests.support.cli import cjc, run
from tests.trim.cases import STUB, block, image, is_stubbed, started, trimmed

LONG = filler("long", 9000)


def test_speech_and_summaries_stay_whole_however_long(tmp_path):
    session = started()
    kept = [
        session.compact(LONG),
        session.user(LONG),
        session.assistant(LONG),
        session.queued(LONG),
    ]
    kept.append(session.user(f"Base directory for this skill: /s\n{LONG}", isMeta=True))
    session.turns(3)
    output, _ = trimmed(session, tmp_path)
    for uuid in kept:
        assert LONG in json.dumps(output[uuid]).replace("\\n", "\n")


@pytest.mark.parametrize(
    ("output", "fields"),
    [
        (LONG, {"toolUseResult": {"answers": {"Which?": LONG}}}),
        (f"The user doesn't want to proceed. To go on, the user said:\n{LONG}", {"error": True}),
        (LONG, {"userFeedback": LONG, "error": True}),
        (f"{LONG}\n<system-reminder>\nThe user sent the following message:\nstop\n{LONG}", {}),
        ([{"type": "tool_reference", "tool_name": "X"}, {"type": "text", "text": LONG}], {}),
    ],
    ids=["answer", "refusal", "feedback", "interjection", "loaded tool"],
)
def test_a_result_that_holds_a_persons_words_or_a_loaded_tool_stays(tmp_path, output, fields):
    session = started()
    tool = "AskUserQuestion" if "toolUseResult" in fields else "Edit"
    session.exchange(tool, {"file_path": "a"}, output, **fields)
    uuid = session.leaf
    assert trimmed(session.turns(3), tmp_path)[0][uuid] == session.record(uuid)


def test_feedback_beside_a_result_stays_while_the_result_goes(tmp_path):
    session = started()
    result = {"type": "tool_result", "tool_use_id": session.call(), "content": LONG}
    uuid = session.user([result, {"type": "text", "text": "and mind the tests"}])
    record = trimmed(session, tmp_path)[0][uuid]
    assert is_stubbed(record)
    assert person_words(record) == "and mind the tests"


def test_an_edit_loses_both_strings_and_keeps_its_path(tmp_path):
    session = started()
    call = session.call("Edit", {"file_path": "/a.py", "old_string": "x", "new_string": LONG})
    caller = session.leaf
    result = session.result(call, "done", toolUseResult={"originalFile": LONG})
    output, _ = trimmed(session, tmp_path)
    assert block(output[caller])["input"] == {
        "file_path": "/a.py",
        "_trimmed": "[trimmed: old_string, new_string; cjc recall --anchor R1:L2]",
    }
    assert "toolUseResult" not in output[result]


def test_images_become_stubs_wherever_they_are(tmp_path):
    session = started()
    pasted = session.user([{"type": "text", "text": "see this"}, image()])
    session.exchange("Read", {"file_path": "shot.png"}, [image()])
    session.queued([image(), {"type": "text", "text": "and this"}])
    output, _ = trimmed(session, tmp_path)
    text = json.dumps(output)
    assert text.count("[trimmed: image 800x600;") == 3
    assert "base64" not in text
    assert "and this" in text
    assert block(output[pasted])["text"] == "see this"


def test_errors_and_reports_keep_their_ends_and_the_newest_plan_and_todos_stay(tmp_path):
    session, marks = started(), {}
    notice = f"<task-notification>\n<result>{LONG}</result>\n</task-notification>"
    for name in ("old", "new", "refused"):
        for tool, key in (("ExitPlanMode", "plan"), ("TodoWrite", "todos")):
            call = session.call(tool, {key: LONG})
            marks[name, tool] = session.leaf
            session.result(call, error=name == "refused")
    short = session.result(session.call(), LONG[:900], error=True)
    error = session.result(session.call(), f"FIRST {LONG} LAST", error=True)
    report = session.result(session.call("Agent"), f"FIRST {LONG} LAST")
    notified = session.user(notice)
    output, _ = trimmed(session, tmp_path)
    assert {key for key, uuid in marks.items() if is_stubbed(output[uuid])} == {
        ("old", "ExitPlanMode"),
        ("old", "TodoWrite"),
    }
    assert not is_stubbed(output[short])
    for uuid in (error, report):
        text = block(output[uuid])["content"]
        assert (text[:5], text[-4:], len(STUB.findall(text))) == ("FIRST", "LAST", 1)
    assert is_stubbed(output[notified])
    assert person_words(output[notified]) == ""


def test_only_attachments_that_a_later_one_replaces_are_dropped(tmp_path):
    session = started()

    def add():
        return [
            session.attachment("task_reminder", content=[]),
            session.attachment("edited_text_file", filename="a.py", snippet=LONG),
            session.attachment("hook_additional_context", content=["be brief"]),
        ]

    stale = add()
    others = [
        session.attachment("hook_additional_context", content=["said once"]),
        session.attachment("skill_listing", content="- a: the only listing"),
        session.attachment("invoked_skills", skills=[{"name": "s", "content": LONG}]),
        session.attachment("never_seen_before", content=LONG),
    ]
    current = add()
    output, _ = trimmed(session.turns(1), tmp_path)
    assert not set(stale) & set(output)
    assert all(output[uuid]["attachment"] == session.record(uuid)["attachment"] for uuid in others)
    assert [is_stubbed(output[uuid]) for uuid in current] == [False, True, False]


def _facts(path):
    """The ledger, the spoken words and the pairing, which a trim must leave alone."""
    with open_transcript(path) as transcript:
        live = (conversation := analyze(transcript)).records
        with open_history(conversation, Places(path, path.parent)) as timeline:
            ledger = ledger_of(timeline)
        bodies = [transcript.body(record) for record in live]
    said = [message_text(b) if b["type"] == "assistant" else person_words(b) for b in bodies]
    said = [STUB.sub("[image]", words) for words in said if words.strip()]
    lists = {name: [text for text, _ in found] for name, found in ledger.lists.items()}
    return lists, said, [(r.calls, r.results) for r in live if r.calls or r.results]


def test_a_later_summarys_ledger_reads_the_same(tmp_path):
    session = started()
    flaky, broken = f"pytest -k '{LONG}'", f"make '{LONG}'"
    session.exchange("Write", {"file_path": "/a.py", "content": LONG})
    session.exchange("Read", {"file_path": "/b.py"}, LONG)
    session.exchange("Bash", {"command": f"git commit -m '{LONG}'"}, f"[main 12ab34c] Fix\n{LONG}")
    session.exchange("Bash", {"command": flaky}, LONG, error=True)
    session.exchange("Bash", {"command": broken}, LONG, error=True)
    session.exchange("Bash", {"command": flaky}, LONG)
    for task in ("b1", "b2"):
        started_ = f"Command running in background with ID: {task}. {'x' * 400}"
        session.exchange("Bash", {"command": "serve", "description": "Serve"}, started_)
    ended = f"{LONG}\n<task_id>b1</task_id>\n<status>completed</status>\n{LONG}"
    session.exchange("TaskOutput", {"task_id": "b1"}, ended)
    launched = f"Async agent launched successfully.\n{LONG}\nagentId: a7\n{LONG}"
    session.exchange("Agent", {"description": "Survey", "prompt": LONG}, launched)
    session.exchange("TodoWrite", {"todos": [{"content": LONG, "status": "pending"}]})
    trimmed(session, tmp_path)
    before = _facts(tmp_path / "in.jsonl")
    assert [len(entries) for entries in before[0].values()] == [1, 2, 1, 1, 1, 1]
    assert _facts(tmp_path / "out.jsonl") == before


@pytest.mark.parametrize("path", shared.ALL)
def test_real_sessions_keep_their_words_pairing_and_ledger(path, tmp_path):
    output = tmp_path / "out.jsonl"
    done = run("trim", path, "--output", output, "--keep-recent", 0)
    assert done.status == 0, done.err
    assert _facts(output) == _facts(path)
    for marker in shared.expected(path).markers_not_sent:
        if marker.startswith("DEAD"):
            assert marker not in output.read_text()
            assert cjc("recall", output, marker)["total"] == 0


@pytest.mark.parametrize(("length", "stubbed"), [(79, False), (200, True)])
def test_a_one_line_result_stays_and_inspect_foresees_it(tmp_path, length, stubbed):
    session = started()
    session.exchange(output=[{"type": "text", "text": "x" * length}])
    result = session.leaf
    session.turns(40)
    output, _ = trimmed(session, tmp_path)
    assert is_stubbed(output[result]) is stubbed

    source = tmp_path / "in.jsonl"
    foreseen = cjc("inspect", source)["savings"]["after_trim"]
    assert cjc("trim", source, "--dry-run")["after"]["estimated_tokens"] == foreseen
