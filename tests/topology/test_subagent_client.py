"""A subagent's file, as the real client writes it, loads like any conversation."""

from claude_jsonl_compressor.claude.topology import analyze, load
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.claude.transcript.record import Flag, Thread
from claude_jsonl_compressor.claude.transcript.speech import Kind
from tests.support.client import tool_call
from tests.support.headless import Headless, bulk, full

BRIEF = "pin: find the bug"


def test_a_subagent_that_compacted_loads_what_the_client_sent_last(home):
    script = [*bulk(4), full(), tool_call("Bash", command="echo after"), "Reported"]
    agent = tool_call("Agent", description="look", prompt=BRIEF, run_in_background=False)
    with Headless(home, subagent=lambda sent: script.pop(0)) as client:
        client.say("go", agent, "done")
    (path,) = home.config.glob("projects/*/*/subagents/agent-*.jsonl")

    with open_transcript(path, thread=Thread.SUBAGENT) as transcript:
        live = analyze(transcript).records
        assert transcript.speech(transcript.records[0]) == (Kind.BRIEF, BRIEF)
    assert live[0].flags & Flag.BOUNDARY
    assert any(record.flags & Flag.SUMMARY for record in live)
    calls = [call for record in live for call in record.calls]
    assert calls == client.sent_by_subagents[-1].tool_calls
    assert not any(record.flags & (Flag.PERSON | Flag.PIN) for record in transcript.records)

    with open_transcript(path) as transcript:
        assert load(transcript).records == []
