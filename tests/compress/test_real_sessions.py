"""The judge is what the real client sends when it resumes our output."""

import re
import statistics

import pytest

from claude_jsonl_compressor import CompressorError, DeterministicSummary, Output, compress
from claude_jsonl_compressor.claude.transcript.content import message_text
from claude_jsonl_compressor.claude.transcript.record import Flag
from tests.support import shared
from tests.support.cli import EXAMPLE, EXAMPLE_SUMMARY, cjc, records
from tests.support.client import resume
from tests.support.loading import loaded, summary_text


def test_the_example_resumes_as_summary_and_tail(tmp_path):
    output = tmp_path / "out" / "session.jsonl"
    cjc("compress", EXAMPLE, "--model-summary", EXAMPLE_SUMMARY, "--output", output)

    sent = resume(output)

    assert summary_text(output) in sent.text
    assert "a 410 must never be retried. It means the customer has unsubscribed." in sent.text
    assert "[R1:L3]" in sent.text and "support_text_json" not in sent.text
    assert sent.characters < resume(EXAMPLE).characters * 0.4
    assert len(list(output.parent.iterdir())) == 3
    for path in output.parent.iterdir():
        assert b"zeppelin" not in path.read_bytes()
        assert path.stat().st_mode & 0o777 == 0o600


def typed_by_a_person(body):
    """Found without the product's own rules: plain prompts, feedback, answers, queued messages."""
    attachment, outcome = body.get("attachment", {}), body.get("toolUseResult")
    if attachment.get("commandMode") == "prompt":
        return [attachment["prompt"]]
    if isinstance(outcome, dict) and "answers" in outcome:
        return list(outcome["answers"].values())
    if isinstance(outcome, str) and "the user said:\n" in outcome:
        return [outcome.partition("the user said:\n")[2]]
    if body["type"] != "user" or body.get("isMeta") or body.get("isCompactSummary"):
        return []
    content = body["message"]["content"]
    texts = [content] if isinstance(content, str) else [b.get("text", "") for b in content]
    return [text for text in texts if text and not text.lstrip().startswith(("<", "[Request"))]


def compress_and_judge(path, output):
    """The share by which the request falls."""
    expected = shared.expected(path)
    try:
        compress(path, DeterministicSummary(), Output(output))
    except CompressorError as error:
        assert (error.code, expected.characters < 100_000) == ("nothing-to-gain", True), path
        return 0
    sent, source, result = resume(output), loaded(path.read_bytes()), loaded(output.read_bytes())

    assert not sent.compacted_first, path
    assert summary_text(output) in sent.text, path
    answered = {call for record in result.records for call in record.results}
    tail_calls = [call for record in result.records for call in record.calls if call in answered]
    assert (
        sent.tool_calls
        == tail_calls
        == expected.tool_calls[len(expected.tool_calls) - len(tail_calls) :]
    ), path
    assert set(sent.tool_results) == answered, path
    for record in source.records:
        for words in typed_by_a_person(source.transcript.body(record)):
            marked = words[:200] in sent.text and f"recall R1:L{record.line} …]" in sent.text
            assert words.strip() in sent.text or marked, (path, record.line)
    replies = [r for r in source.records if r.response and r.flags & Flag.TEXT]
    if replies and not replies[-1].flags & Flag.SYNTHETIC:
        assert message_text(source.transcript.body(replies[-1])).strip()[:60] in sent.text, path
    written = set(re.findall(r"[A-Z]+\d+", output.read_text()))
    assert written.isdisjoint(m for m in expected.markers_not_sent if "DEAD" in m), path
    # What the client's compaction forgot comes back. Nothing else that it left out may.
    before = path.read_text().rpartition('"compact_boundary"')[0]
    stays_out = [marker for marker in expected.markers_not_sent if marker not in before]
    assert set(re.findall(r"[A-Z]+\d+", sent.text)).isdisjoint(stays_out), path
    assert sum(record.get("subtype") == "compact_boundary" for record in records(output)) == 1
    return 1 - sent.characters / expected.characters


@shared.needs_sessions
def test_public_sessions_shrink_by_a_median_of_60_percent(tmp_path):
    falls = [compress_and_judge(path, tmp_path / path.name) for path in shared.paths("public")]

    assert statistics.median(falls) >= 0.6


@pytest.mark.parametrize("path", shared.RECORDED)
def test_recorded_scenarios_lose_nothing(path, tmp_path):
    compress_and_judge(path, tmp_path / path.name)


@shared.needs_sessions
def test_the_full_session_does_compact_when_untouched():
    assert resume(shared.SESSIONS / "public" / "2.1.215_493c22a8.jsonl").compacted_first
