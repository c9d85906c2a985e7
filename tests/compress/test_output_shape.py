"""The cut, the side records and the form of what is written."""

import json
import re

import pytest

from tests.support.builder import OTHER_SESSION, SESSION, Builder, filler
from tests.support.cli import cjc, records, refused, tree
from tests.support.client import resume
from tests.support.loading import codes, compressed, summary_text


def refusal(b, folder, *flags, status=1):
    source = b.write(folder / "source.jsonl")
    before = tree(folder)
    failure = refused(
        "compress",
        source,
        "--deterministic-summary",
        "--output",
        folder / "o" / "s",
        *flags,
        status=status,
    )
    assert tree(folder) == before
    return failure


def test_boundary_summary_tail_state_pointer(tmp_path):
    b = Builder().turns(30)
    b.side("custom-title", customTitle="Old title")
    b.side("custom-title", customTitle="New title")
    b.pointer(lastPrompt="rewound words", explicit=True, futureField=[1])

    report, output = compressed(b, tmp_path)

    boundary, summary, *tail, title, pointer = records(output)
    listed = [summary["uuid"], *(record["uuid"] for record in tail)]
    metadata = boundary["compactMetadata"]
    assert metadata["preservedMessages"] == {
        "anchorUuid": boundary["uuid"],
        "uuids": listed,
        "allUuids": listed,
    }
    assert metadata["preservedSegment"] == {
        "anchorUuid": boundary["uuid"],
        "headUuid": listed[0],
        "tailUuid": b.leaf,
    }
    ours = metadata["jsonlCompressor"]
    assert (ours["formatVersion"], ours["round"]) == (1, 1)
    assert ours["source"] == {
        "path": report["session"],
        "bytes": len(b.data()),
        "sha256": report["before"]["sha256"],
    }
    assert tail[0] == {**b.record(tail[0]["uuid"]), "parentUuid": summary["uuid"]}
    assert tail[0]["message"]["content"].startswith("Please handle")
    assert boundary["timestamp"] == summary["timestamp"] < tail[0]["timestamp"]
    assert summary["timestamp"].endswith("9.999Z")
    assert title["customTitle"] == "New title"
    assert pointer == {
        "type": "last-prompt",
        "leafUuid": b.leaf,
        "lastPrompt": "Please handle step030 next",
        "futureField": [1],
        "sessionId": SESSION,
    }
    assert output.read_bytes().endswith(b"}\n")


def test_kept_records_keep_their_spelling(tmp_path):
    b = Builder().turns(30)
    odd = b', "big": 123456789012345678901234567890, "n": 1.50E2, "s": "\\u00e9\\ud800 \xff"}'
    b.lines = [json.dumps(record).encode()[:-1] + odd for record in b.lines]

    _, output = compressed(b, tmp_path)

    _, summary, first, *tail, _ = output.read_bytes().splitlines()
    assert tail == b.lines[-len(tail) :]
    original = b.lines[-len(tail) - 1]
    assert first[:16] + first[52:] == original[:16] + original[52:]
    assert first[16:52].decode() == json.loads(summary)["uuid"]


def test_dry_run_and_output_are_the_same_plan(tmp_path, home):
    source = Builder().turns(30).write(tmp_path / "source.jsonl")
    before = tree(tmp_path), tree(home.path)

    dry = cjc("compress", source, "--deterministic-summary", "--dry-run")
    assert (tree(tmp_path), tree(home.path)) == before
    real = cjc("compress", source, "--deterministic-summary", "--output", tmp_path / "o.jsonl")

    assert dry["after"] == real["after"] and dry["fates"] == real["fates"]
    assert json.loads((tmp_path / "o.jsonl.validation.json").read_text()) == real
    assert real["after"]["sha256"] in (tmp_path / "o.jsonl.report.md").read_text()


@pytest.mark.parametrize("ratio", [0.15, 0.3, 0.6])
def test_the_ratio_is_the_aim(ratio, tmp_path):
    report, _ = compressed(Builder().turns(120), tmp_path, "--target-ratio", ratio)

    share = report["after"]["estimated_tokens"] / report["before"]["estimated_tokens"]
    assert ratio - 0.06 < share < ratio + 0.03


def test_the_default_aim_never_crowds_the_window(tmp_path):
    b = Builder().turns(100, size=30_000)
    b.record(b.leaf)["message"]["model"] = "claude-haiku-4-5"
    report, _ = compressed(b, tmp_path)

    assert report["after"]["estimated_tokens"] < 140_000
    assert "aim-capped" in codes(report)


def test_the_floor_yields_only_at_its_default(tmp_path):
    b = Builder().turns(40)

    yielding, _ = compressed(b, tmp_path)
    firm, _ = compressed(b, tmp_path, "--min-recent-records", 120)

    assert yielding["fates"]["kept"] < 120 and "recent-floor-yielded" in codes(yielding)
    assert firm["fates"]["kept"] == 120 and "recent-floor-yielded" not in codes(firm)
    assert refusal(b, tmp_path / "out", "--min-recent-records", 500)["code"] == "nothing-to-gain"


def test_a_closing_command_is_not_the_newest_turn(tmp_path):
    b = Builder().turns(3)
    b.user("<command-name>/exit</command-name><command-args></command-args>")

    assert len(resume(compressed(b, tmp_path)[1]).tool_calls) == 1


def test_one_long_turn_is_cut_between_exchanges(tmp_path):
    b = Builder()
    b.user("Do all of it")
    calls = [b.exchange(output=filler(n, 4000)) for n in range(40)]

    report, output = compressed(b, tmp_path)

    sent = resume(output)
    assert "cut-mid-turn" in codes(report) and "Do all of it" in sent.text
    assert 3 < len(sent.tool_calls) < 15
    assert sent.tool_calls == sent.tool_results == calls[-len(sent.tool_calls) :]


@pytest.mark.parametrize("prompt", ["Please keep going. ", "请继续处理数据库迁移。"])
@pytest.mark.parametrize("target", [1000, 2500, 9000])
def test_a_token_target_is_a_hard_ceiling(target, prompt, tmp_path):
    b = Builder()
    for number in range(60):
        b.user(prompt * 20)
        b.exchange("Edit", {"file_path": f"/app/{number}.py"}, filler(number, 2000))
        b.assistant(prompt * 5)

    report, output = compressed(b, tmp_path, "--target-estimated-tokens", target)

    assert target / 3 < report["after"]["estimated_tokens"] <= target
    assert prompt in summary_text(output)


def test_a_target_that_the_last_exchange_breaks_is_refused(tmp_path):
    b = Builder().turns(5)
    b.exchange(output=filler("big", 50_000))

    failure = refusal(b, tmp_path, "--target-estimated-tokens", 2000)

    assert failure["code"] == "target-not-reached" and "--trim-tail" in failure["remedy"]


def test_nothing_to_gain(tmp_path):
    b = Builder()
    b.user("hello")
    b.exchange(output=filler("all", 90_000))

    assert refusal(b, tmp_path)["code"] == "nothing-to-gain"


def test_thinking_is_kept_with_a_warning_or_dropped(tmp_path):
    b = Builder().turns(20)
    b.user("think about it")
    b.think("ALONE", response="r")
    b.result(b.call(response="r"))
    b.assistant({"type": "thinking", "thinking": "MIXED", "signature": "c2ln"}, "the answer")

    kept, output = compressed(b, tmp_path)
    assert "thinking-kept" in codes(kept) and b"ALONE" in output.read_bytes()

    dropped, output = compressed(b, tmp_path, "--drop-thinking")
    sent = resume(output)
    assert "thinking-kept" not in codes(dropped)
    assert (dropped["fates"]["removed"], dropped["fates"]["edited"]) == (1, 1)
    assert sent.thinking_blocks == 0 and "the answer" in sent.text and "think about it" in sent.text


def test_earlier_session_ids_are_summarized_and_the_id_can_be_set(tmp_path):
    b = Builder().turns(30)
    b.session = OTHER_SESSION
    b.turn("later")

    assert {r["sessionId"] for r in records(compressed(b, tmp_path)[1])} == {OTHER_SESSION}
    _, output = compressed(b, tmp_path, "--target-session-id", SESSION)
    assert {record["sessionId"] for record in records(output)} == {SESSION}
    assert refusal(b, tmp_path / "out", "--target-session-id", "../x", status=2)["code"] == "usage"


def with_checkpoints():
    b = Builder()
    for number in range(30):
        start = len(b.lines)
        prompt = b.turn(f"step{number}")
        b.snapshot(prompt)
        b.lines.insert(start, b.lines.pop())
        b.add({"type": "file-history-delta", "snapshotMessageId": prompt, "trackingPath": "a.py"})
    return b


def test_checkpoint_policies(tmp_path):
    b = with_checkpoints()

    def kept(*flags):
        report, output = compressed(b, tmp_path, *flags)
        found = [
            r.get("messageId") or r["snapshotMessageId"]
            for r in records(output)
            if "file-history" in r["type"]
        ]
        assert report["checkpoints_kept"] == len(found)
        return found, [
            r["uuid"] for r in records(output) if "Please handle" in str(r.get("message"))[:50]
        ]

    found, prompts = kept()
    assert found == [prompt for prompt in prompts for _ in range(2)] != []
    assert kept("--max-file-history-snapshots", 1)[0] == [prompts[-1]] * 2
    assert kept("--checkpoint-policy", "none")[0] == []
    assert len(kept("--checkpoint-policy", "preserve-recent", "--preserve-physical-tail")[0]) == 60
    assert refusal(b, tmp_path / "out", "--checkpoint-policy", "preserve-recent", status=2)


def test_a_spliced_file_as_it_lies_and_joined(tmp_path):
    b = Builder().turns(30)
    b.turn("first_root_end", 100)
    b.leaf = None
    b.turn("second_root", 100)

    report, output = compressed(b, tmp_path, "--preserve-physical-tail")
    assert "first_root_end" in output.read_text() and "tail-not-loaded" in codes(report)
    assert "second_root" in resume(output).text

    report, output = compressed(b, tmp_path, "--preserve-physical-tail", "--single-resume-chain")
    sent = resume(output).text
    assert "tail-not-loaded" not in codes(report)
    assert all(words in sent for words in ("step001", "Finished first_root_end", "second_root"))


def test_a_template_lays_out_the_extracts(tmp_path):
    b, template = Builder().turns(20), tmp_path / "template.md"
    template.write_text("# Stand der Dinge\n{{ current_state }}\n# Fehler\n{{errors}}\n")

    summary = summary_text(compressed(b, tmp_path, "--summary-template", template)[1])

    assert (
        re.search(r"# Stand der Dinge\nAssistant \S+ Finished step", summary)
        and "# Fehler\nNone." in summary
    )
    template.write_text("{{nonsense}}")
    assert (
        refusal(b, tmp_path / "out", "--summary-template", template)["code"] == "template-invalid"
    )
