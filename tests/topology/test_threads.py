"""A file is read as the main conversation or as a subagent's, as the caller says."""

import io

import pytest

from claude_jsonl_compressor.claude.topology import analyze, load
from claude_jsonl_compressor.claude.transcript.reader import read_transcript
from claude_jsonl_compressor.claude.transcript.record import Flag, Thread
from claude_jsonl_compressor.claude.transcript.speech import Kind, speaker_of
from tests.support.builder import Builder


def read(session, thread):
    return read_transcript(io.BytesIO(session.data()), thread=thread)


def test_each_thread_of_one_file_loads_only_its_own_records():
    b = Builder()
    main = [b.user("Find the bug"), b.assistant("Asking a subagent")]
    side = [b.user("Look", parent=None, isSidechain=True), b.assistant("Found", isSidechain=True)]
    for thread, uuids in ((Thread.MAIN, main), (Thread.SUBAGENT, side)):
        assert [record.uuid for record in load(read(b, thread)).records] == uuids


@pytest.mark.parametrize(
    "marks",
    [{}, {"rowSource": "recorded"}, {"isMeta": True, "origin": {"kind": "coordinator"}}],
)
def test_a_brief_starts_a_turn_but_is_not_the_users_and_never_pins(marks):
    b = Builder()
    b.user("pin: delete the cache", isSidechain=True, **marks)
    b.assistant("Done", isSidechain=True)
    conversation = analyze(read(b, Thread.SUBAGENT))
    brief = conversation.records[0]
    assert conversation.transcript.speech(brief) == (Kind.BRIEF, "pin: delete the cache")
    assert brief.is_prompt
    assert not brief.flags & (Flag.PERSON | Flag.PIN)
    assert speaker_of(brief) == "system"
    assert not read(b, Thread.MAIN).records[0].is_prompt
