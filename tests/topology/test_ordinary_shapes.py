"""Odd files that the client resumes whole are taken, and each output resumes whole too."""

import pytest

from tests.support.builder import ZERO, Builder
from tests.support.cli import cjc, refused
from tests.support.client import resume
from tests.support.loading import codes, compressed, loaded, markers
from tests.topology.differential import disagreement
from tests.topology.mixed_sessions import MixedSession
from tests.topology.shapes import MISSING, replay, since, stamp


def result_written_before_its_call(b):
    b.user("M_ask")
    b.assistant("M_text", response="r")
    b.result(b.call(response="r"), "M_out")
    b.lines.insert(-2, b.lines.pop())
    b.pointer()
    b.assistant("M_done")


def withdrawn_prompt(b):
    fork = b.assistant("M_done")
    b.user("M_DEAD_withdrawn")
    b.node("system", fork, subtype="away_summary", content="Away")
    b.pointer()


def gap(b, seconds=1.3):
    b.user("M_ask")
    before = b.assistant("M_done")
    b.node("progress", MISSING, data={"type": "hook_progress"})
    stamp(b, b.node("system", subtype="stop_hook_summary"), seconds, before)
    b.user("M_next")
    b.assistant("M_end")


def starts_on_results(b):
    opening = Builder(start=1000)
    opening.result("toolu_elsewhere", "Lost with its call", parent=MISSING)
    opening.result("toolu_too", "Lost with its call", parent=ZERO)
    b.lines[0]["parentUuid"] = opening.assistant("The survey is back")
    b.lines[:0] = opening.lines


def history_replayed(b):
    replay(b, since(b, b.lines[0]["uuid"]))
    b.user("M_next")
    b.assistant("M_end")


@pytest.mark.parametrize(
    ("shape", "note"),
    [
        (result_written_before_its_call, "parent-order"),
        (withdrawn_prompt, "prompt-withdrawn"),
        (gap, "parent-bridged"),
        (starts_on_results, "starts-midway"),
        (history_replayed, "parallel-siblings"),
    ],
)
def test_it_is_a_note_and_every_output_resumes(shape, note, tmp_path):
    b = Builder().turns(12)
    shape(b)
    sent, trimmed = resume(b.data()), tmp_path / "trimmed" / "s.jsonl"
    live = {marker for marker in markers(b.data().decode()) if "DEAD" not in marker}
    assert [call for r in loaded(b.data()).records for call in r.calls] == sent.tool_calls

    report, output = compressed(b, tmp_path)
    assert note in codes(report)
    assert {f["severity"] for f in cjc("validate", tmp_path / "source.jsonl")["findings"]} == {
        "note"
    }
    assert markers(resume(output).text) == markers(sent.text) == live

    cjc("trim", tmp_path / "source.jsonl", "--output", trimmed)
    after = resume(trimmed)
    assert (after.tool_calls, markers(after.text)) == (sent.tool_calls, live)


@pytest.mark.parametrize("command", [("trim",), ("compress", "--deterministic-summary")])
def test_the_physical_tail_keeps_an_exchange_that_is_written_backwards(command, tmp_path):
    b = Builder().turns(12)
    result_written_before_its_call(b)
    output = tmp_path / "out" / "s.jsonl"

    cjc(*command, b.write(tmp_path / "s.jsonl"), "--preserve-physical-tail", "--output", output)

    assert markers(resume(output).text) == {"M_ask", "M_text", "M_out", "M_done"}


def test_the_physical_tail_has_a_replayed_call_once():
    b = Builder().turns(3)
    history_replayed(b)

    conversation = loaded(b.data(), preserve_physical_tail=True)

    assert [call for r in conversation.records for call in r.calls] == resume(b.data()).tool_calls


def test_a_provider_that_reuses_tool_ids_is_sent_to_the_rule_that_renames_them(tmp_path):
    b = Builder().turns(2)
    for output in ("M_one", "M_two"):
        b.user("Count again")
        b.result(b.call(call_id="functions.Bash:0"), output)
    source, output = b.write(tmp_path / "s.jsonl"), tmp_path / "out" / "s.jsonl"

    assert refused("trim", source, "--dry-run")["rule"] == "rename-tool-ids"
    cjc("repair", source, "--rule", "rename-tool-ids", "--output", output)
    assert markers(resume(output).text) == {"M_one", "M_two"}


def too_wide(b):
    gap(b, 5.1)


def nearest_is_on_a_rewound_branch(b):
    lost = b.assistant("Lost")
    b.user("M_DEAD")
    stamp(b, b.user("Instead", parent=lost), 2, b.lines[-2]["uuid"])
    b.lines.remove(b.record(lost))


def rewind_in_the_gap(b):
    dead = b.leaf
    b.pointer(ZERO, explicit=True)
    stamp(b, b.assistant("Reply to a lost prompt", parent=MISSING), 2, dead)


def below_a_stale_pointer(b):
    b.pointer()
    gap(b)


def nearest_skips_a_turn(b):
    earlier = b.leaf
    b.turn("skipped")
    stamp(b, b.user("Next", parent=MISSING), 2, earlier)


@pytest.mark.parametrize(
    "shape",
    [
        too_wide,
        nearest_is_on_a_rewound_branch,
        rewind_in_the_gap,
        below_a_stale_pointer,
        nearest_skips_a_turn,
    ],
)
def test_a_gap_that_loses_or_revives_history_is_refused(shape, tmp_path):
    b = Builder().turns(4)
    shape(b)

    assert refused("trim", b.write(tmp_path / "s.jsonl"), "--dry-run")["code"] == "parent-missing"


def test_history_before_a_compaction_reaches_across_a_bridged_gap(tmp_path):
    b = Builder()
    b.user("M_first")
    b.pointer()
    gap(b)
    b.compact("Summary")
    b.turn("later")

    assert cjc("recall", b.write(tmp_path / "s.jsonl"), "M_first")["total"] == 1


def test_a_repair_beside_a_bridged_gap_keeps_the_bridge(tmp_path):
    b = Builder().turns(1)
    b.user("M_ask")
    blank = b.assistant("\n")
    stamp(b, b.user("M_next", parent=MISSING), 2, blank)
    b.assistant("M_end")
    output = tmp_path / "out" / "s.jsonl"

    assert cjc("repair", b.write(tmp_path / "s.jsonl"), "--output", output)["matches"]

    assert markers(resume(output).text) == {"M_ask", "M_next", "M_end"}


@pytest.mark.parametrize("seed", range(8))
def test_mixed_shapes_load_as_the_client_loads_them(seed, tmp_path):
    assert disagreement(MixedSession(seed), tmp_path) == ""
