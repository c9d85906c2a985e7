"""The history as typed messages: their order, their kinds, and what a trim leaves of them."""

from contextlib import contextmanager

from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.claude.transcript.speech import Kind
from claude_jsonl_compressor.history import Notice, Places, ToolCall, UserMessage, open_history
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc

OUTPUT = "a line of the file\n" * 2000


@contextmanager
def history_of(path):
    with (
        open_transcript(path) as transcript,
        open_history(load(transcript), Places(path, path.parent)) as history,
    ):
        yield history


def session():
    b = Builder()
    b.user("Fix the tax")
    b.exchange("Read", {"file_path": "/work/tax.py", "offset": 10, "limit": 5}, OUTPUT)
    b.compact("A forgetful summary")
    edits = [
        {"old_string": "a", "new_string": "b"},
        {"old_string": "c", "new_string": "", "replace_all": True},
    ]
    b.exchange("MultiEdit", {"file_path": "/work/tax.py", "edits": edits})
    b.user("<task-notification><task-id>b1</task-id><status>killed</status></task-notification>")
    b.assistant("Fixed")
    return b


def test_messages_come_in_order_through_a_compaction(home):
    with history_of(home.install(session().data())) as history:
        messages = list(history.messages())
        backwards = list(history.messages(newest_first=True))

        prompt, read, _boundary, summary, edit, notice, reply = messages
        assert isinstance(prompt, UserMessage) and prompt.starts_turn
        assert (prompt.words, prompt.anchor, prompt.speaker) == ("Fix the tax", "R1:L1", "user")
        assert (read.offset, read.limit, read.output) == (10, 5, OUTPUT)
        assert "A forgetful summary" in summary.text
        assert edit.edits == [("a", "b", False), ("c", "", True)]
        assert isinstance(notice, Notice) and notice.kind is Kind.TASK_NOTICE
        assert (reply.text, reply.speaker) == ("Fixed", "assistant")
        assert [m.anchor for m in backwards] == [m.anchor for m in reversed(messages)]


def test_kept_records_are_left_out_and_can_be_had_again(home):
    with history_of(home.install(session().data())) as history:
        told = history.without(history.conversation.records)

        assert [call.tool for call in told.calls()] == ["Read"]
        assert [call.tool for call in told.whole().calls()] == ["Read", "MultiEdit"]


def test_a_trimmed_call_reads_as_it_was_under_its_newest_anchor(home):
    b = session()
    b.exchange("Bash", {"command": "cat log"}, OUTPUT)
    path = home.install(b.turns(10).data())
    cjc("trim", path, "--keep-recent", 0, *REPLACE)

    with history_of(path) as history:
        newest = next(c for c in history.messages_of(ToolCall) if c.command == "cat log")
        first = next(history.as_first_written().calls({"Bash"}))

        assert (newest.output, newest.round) == (OUTPUT, 2)
        assert (first.output, first.round) == (OUTPUT, 1)
