"""The real client resumes the example: parallel calls, mid-turn message, rewind and all."""

import json

from tests.support.client import resume
from tests.support.isolation import ROOT

EXAMPLE = ROOT / "examples" / "session.jsonl"


def test_the_client_resumes_the_live_branch_of_the_example():
    lines = EXAMPLE.read_bytes().splitlines()
    results = [record for record in map(json.loads, lines) if "toolUseResult" in record]
    calls = [record["message"]["content"][0]["tool_use_id"] for record in results]
    sent = resume(EXAMPLE)
    assert sent.tool_calls == sent.tool_results == calls
    assert "a 410 must never be retried" in sent.text
    assert any(b"zeppelin" in line for line in lines) and "zeppelin" not in sent.text
    assert not sent.compacted_first
