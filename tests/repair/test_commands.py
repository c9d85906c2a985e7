"""`validate` and `repair` as a user meets them."""

import json
from dataclasses import replace

import pytest

from claude_jsonl_compressor.checks.output import OutputRejected, check_output
from claude_jsonl_compressor.claude.transcript.spans import DELETE, Edit
from claude_jsonl_compressor.plan import Fate, Plan, Step, render
from claude_jsonl_compressor.repairs import Repairs, promise_of
from tests.repair import damage as d
from tests.repair.running import around, found, repaired
from tests.support import shared
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc, conforming, records, refused, run, tree
from tests.support.client import continue_session
from tests.support.loading import codes, compressed, loaded


@pytest.mark.parametrize("path", shared.ALL)
def test_real_sessions_have_no_error_and_keep_their_calls_and_thinking(path, tmp_path):
    assert cjc("validate", path)["errors"] == 0

    report, output = repaired(path.read_bytes(), tmp_path)

    assert {match["code"] for match in report["matches"]} <= {"blank-text-blocks"}
    calls = {call for record in loaded(output.read_bytes()).records for call in record.calls}
    assert calls >= set(shared.expected(path).tool_calls)


def test_validate_reports_every_finding_and_exits_1(tmp_path):
    b = around(d.orphaned_result)
    d.lone_surrogate(b)
    d.unsigned_thinking(b)
    path = b.write(tmp_path / "s.jsonl")

    report, shown = cjc("validate", path, status=1), run("validate", path)

    assert (report["ok"], report["errors"], report["warnings"]) == (False, 2, 1)
    assert [(f["code"], f["line"]) for f in report["findings"][:3]] == [
        ("tool-result-orphaned", 9),
        ("thinking-unsigned", 22),
        ("lone-surrogate", 20),
    ]
    assert "M_" not in shown.out and shown.out.rstrip().endswith("--dry-run")
    routed = run("--validate-only", path)
    assert (routed.status, conforming(json.loads(routed.out), "validate")) == (1, report)


def test_validate_takes_the_selection_flags(tmp_path):
    b = Builder().turns(1)
    b.pointer(d.ABSENT)
    path = b.write(tmp_path / "s.jsonl")

    assert cjc("validate", path, status=1)["candidate_leaves"][0]["uuid"] == b.leaf
    assert cjc("validate", path, "--resume-leaf", b.leaf)["manualOverride"]


def test_what_looks_odd_but_is_normal(tmp_path):
    b = Builder()
    b.snapshot(b.user("Think"))
    b.assistant(d.thinking(""), {"type": "redacted_thinking", "data": "abc"}, "Done")
    b.user([d.text("Look"), *[d.image(3000)] * 20])
    b.call()

    assert found(b.write(tmp_path / "s.jsonl")) == {}


@pytest.mark.parametrize(
    ("add", "code"),
    [
        (lambda b: b.node("user", message=None), "message-malformed"),
        (lambda b: b.node("system", None, subtype="compact_boundary"), "summary-missing"),
        (lambda b: b.user([d.image(3000)] * 21), "too-many-images"),
    ],
)
def test_other_findings(tmp_path, add, code):
    b = Builder().turns(1)
    add(b)

    assert code in found(b.write(tmp_path / "s.jsonl"))


def thinks(b, word):
    b.user("Think")
    b.assistant(d.thinking(word), "Thought")


def thoughts(path):
    content = [r["message"]["content"] for r in records(path) if r["type"] == "assistant"]
    return [block["thinking"] for each in content for block in each if "thinking" in block]


@pytest.mark.parametrize(
    ("damage", "flags", "kept"),
    [
        (d.cut_signature, (), ["before"]),
        (d.orphaned_result, (), ["before"]),
        (d.lone_surrogate, (), ["before"]),
        (d.glued_record, (), ["before"]),
        (d.orphaned_result, ("--rule", "tool-pairing"), ["before", "after"]),
        (d.blank_block, (), ["before", "after"]),
        (d.repeated_record, (), ["before", "after"]),
        (d.torn_line, (), ["before", "after"]),
    ],
)
def test_thinking_goes_from_the_first_change_in_what_is_sent(tmp_path, damage, flags, kept):
    b = Builder()
    thinks(b, "before")
    damage(b)
    thinks(b, "after")

    report, output = repaired(b, tmp_path, *flags)

    assert report["match_count"] and thoughts(output) == kept
    assert ("thinking-stale" in codes(report)) == bool(flags)


def test_thinking_that_a_compression_kept_is_stale(tmp_path):
    b = Builder().turns(30)
    thinks(b, "kept")
    _, candidate = compressed(b, tmp_path)

    _, output = repaired(candidate.read_bytes(), candidate.parent)

    assert found(candidate) == {"thinking-stale": "thinking"}
    assert found(output) == {} and thoughts(output) == []


def test_dead_branches_are_left_unless_the_scope_is_all(tmp_path):
    b = Builder().turns(1)
    fork = b.leaf
    for damage in (d.lone_surrogate, d.cut_signature, d.orphaned_result, d.unanswered_call):
        damage(b)
    dead = b.leaf
    b.user("Again", parent=fork)

    assert repaired(b, tmp_path)[1].read_bytes() == b.data()
    _, output = repaired(b, tmp_path, "--scope", "all")
    left = cjc("validate", output, "--resume-leaf", dead)
    assert (left["errors"], left["warnings"]) == (0, 0)


def test_a_persons_huge_paste_is_not_stubbed(tmp_path):
    b = around(lambda b: b.user("my words " * 700_000))

    report, output = repaired(b, tmp_path, "--rule", "stub-oversized")

    assert output.read_bytes() == b.data() and "line-huge-left" in codes(report)


def test_the_copy_that_is_never_sent_is_stubbed_first(tmp_path):
    b = around(
        lambda b: b.exchange(output="a" * (3 << 20), toolUseResult={"rows": ["b" * 1000] * 3200})
    )

    report, _ = repaired(b, tmp_path, "--rule", "stub-oversized")

    assert report["after"]["estimated_tokens"] == report["before"]["estimated_tokens"]
    assert report["after"]["bytes"] < 4 << 20


def test_replacing_keeps_a_backup_and_the_client_goes_on(home):
    data = around(d.glued_record).data()
    session = home.install(data)

    report = cjc("repair", session, *REPLACE)

    assert report["operation_state"] == "committed"
    assert session.with_name(f"{session.name}.backup").read_bytes() == data
    assert "M_GLUED" in continue_session(home, session.stem, "And now?").text
    assert found(session) == {}


def test_a_fork_leaves_the_original(home):
    data = around(d.glued_record).data()
    session = home.install(data)

    written = cjc("repair", session, "--fork")["written"]

    assert session.read_bytes() == data
    assert {record["sessionId"] for record in records(written["path"])} == {written["session_id"]}
    assert "M_GLUED" in continue_session(home, written["session_id"], "And now?").text


@pytest.mark.parametrize("destination", [REPLACE, ("--fork",), ("--dry-run",), ("--scan-only",)])
def test_nothing_to_repair_writes_nothing(home, destination):
    session = home.install(Builder().turns(2).data())
    before = tree(home.path)

    assert cjc("repair", session, *destination)["operation_state"] == "unchanged"
    assert tree(home.path) == before


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--scan-only", "--fork"),
        ("--dry-run", "--rule", "everything"),
        ("--dry-run", "--only-invalid"),
        ("--dry-run", "--resume-leaf", d.ABSENT),
        ("--dry-run", "--expect-matches", "-1"),
    ],
)
def test_wrong_usage(tmp_path, flags):
    path = Builder().turns(1).write(tmp_path / "s.jsonl")

    assert refused("repair", path, *flags, status=2)["code"] == "usage"


def test_an_output_with_one_more_fault_of_a_known_kind_is_rejected():
    b = Builder()
    thinks(b, "sound")
    d.unsigned_thinking(b)
    source = loaded(b.data())
    steps = [Step(record) for record in source.transcript.records]
    copy = Plan(source.transcript, steps, [Fate.KEPT] * len(steps), None)
    unsign = Step(steps[1].source, [Edit(("message", "content", 0, "signature"), DELETE)])
    worse = replace(copy, steps=[steps[0], unsign, *steps[2:]])

    check_output(copy, source, loaded(b"".join(render(copy))), promise_of(Repairs()))
    with pytest.raises(OutputRejected):
        check_output(worse, source, loaded(b"".join(render(worse))), promise_of(Repairs()))
