"""Repairs that touch what is live: no dead branch comes back, and no live record is lost."""

import pytest

from tests.repair import damage as d
from tests.repair.running import found, repaired, without_round
from tests.support.builder import OTHER_SESSION, ZERO, Builder, encode
from tests.support.cli import cjc, records, refused
from tests.support.client import resume
from tests.support.loading import codes, live_text, loaded, markers

RELINK = ("--rule", "relink-parent")


def live(path):
    return markers(live_text(loaded(path.read_bytes())))


def rewound():
    """M_KEPT, then a dead turn; the leaf is back at M_KEPT."""
    b = Builder()
    b.user("Start")
    fork = b.assistant("M_KEPT")
    b.user("M_DEAD")
    b.assistant("M_DEAD")
    b.leaf = fork
    return b


def lose(b, uuid):
    b.lines.remove(b.record(uuid))


@pytest.mark.parametrize("has_pointer", [False, True])
def test_removing_the_leaf_does_not_revive_a_rewound_turn(tmp_path, has_pointer):
    b = rewound()
    d.orphaned_result(b)
    if has_pointer:
        b.pointer()

    _, output = repaired(b, tmp_path)

    assert found(output) == {}
    assert markers(resume(output).text) == {"M_KEPT"}


@pytest.mark.parametrize("form", ["preservedMessages", "preservedSegment"])
@pytest.mark.parametrize("blank_at", [0, 1, 2])
def test_a_removed_record_leaves_the_preserved_list_whole(tmp_path, form, blank_at):
    b = Builder()
    b.user("M_SUMMARIZED")
    words = ["M_ONE", "M_TWO"]
    words.insert(blank_at, "\n")
    kept = [b.assistant(word) for word in words]
    summary = b.compact("M_SUMMARY", kept)
    if form == "preservedSegment":
        ends = {"anchorUuid": summary, "headUuid": kept[0], "tailUuid": kept[-1]}
        b.lines[-2]["compactMetadata"] = {form: ends}
    b.user("M_AFTER", parent=kept[-1])
    b.assistant("Fine")

    _, output = repaired(b, tmp_path)

    assert kept[blank_at].encode() not in output.read_bytes()
    assert markers(resume(output).text) == {"M_SUMMARY", "M_ONE", "M_TWO", "M_AFTER"}


def test_parallel_results_off_the_chain_are_no_damage(tmp_path):
    b = Builder()
    b.user("Go")
    b.parallel("one", "two", None, "four")
    b.assistant("Done")

    assert repaired(b, tmp_path)[1].read_bytes() == b.data()


def test_a_result_waits_for_its_stranded_call(tmp_path):
    b = Builder().turns(1)
    b.user("Go")
    call = b.call()
    lost = b.attachment("hook_success")
    b.result(call, "M_RESULT")
    b.assistant("Done")
    lose(b, lost)

    assert repaired(b, tmp_path)[1].read_bytes() == b.data()
    _, output = repaired(b, tmp_path, *RELINK, "--rule", "tool-pairing")
    assert found(output) == {} and live(output) == {"M_RESULT"}


def test_a_torn_record_says_where_its_branch_began(tmp_path):
    b = rewound()
    d.torn_parent(b)
    b.user("M_LATER")

    _, output = repaired(b, tmp_path, *RELINK, "--rule", "salvage-lines")

    assert found(output) == {} and live(output) == {"M_KEPT", "M_LATER"}


def test_relinking_passes_over_sidechains_and_the_lost_records_dead_children(tmp_path):
    b = Builder()
    b.user("M_KEPT")
    main = b.leaf
    b.user("M_SIDE", parent=None, isSidechain=True)
    lost = b.assistant("Lost", parent=main)
    b.user("M_DEAD")
    b.user("M_LATER", parent=lost)
    lose(b, lost)

    assert live(repaired(b, tmp_path, *RELINK)[1]) == {"M_KEPT", "M_LATER"}


def lost_summary(b):
    return [b.compact("Summary")]


def lost_compaction(b):
    b.assistant("Nearly full", context=170_000)
    return [b.compact("Summary"), b.lines[-2]["uuid"]]


def lost_rewind(b):
    b.pointer(ZERO, explicit=True)
    return [b.user("Again", parent=None)]


def other_session(b):
    b.session = OTHER_SESSION
    return [b.user("Elsewhere")]


@pytest.mark.parametrize("gap", [lost_summary, lost_compaction, lost_rewind, other_session])
def test_a_doubtful_gap_is_not_bridged(tmp_path, gap):
    b = Builder().turns(2)
    lost = gap(b)
    b.turns(1, "later")
    for uuid in lost:
        lose(b, uuid)

    report, output = repaired(b, tmp_path, *RELINK)

    assert output.read_bytes() == b.data() and "relink-declined" in codes(report)
    assert [finding["code"] for finding in report["remaining"]] == ["parent-missing"]


def test_a_summary_without_its_boundary_becomes_the_root(tmp_path):
    b = Builder()
    b.user("M_OLD")
    b.compact("M_SUMMARY")
    del b.lines[-2]

    _, output = repaired(b, tmp_path, *RELINK)

    assert found(output) == {} and live(output) == {"M_SUMMARY"}


POINTERS = {
    "malformed": lambda b: b.pointer(17, note="mine"),
    "dangling": lambda b: b.pointer(d.ABSENT, note="mine"),
    "diverged": lambda b: b.pointer(b.lines[3]["uuid"], note="mine"),
    "session-mismatch": lambda b: b.add(
        {"type": "last-prompt", "leafUuid": b.leaf, "sessionId": OTHER_SESSION, "note": "mine"}
    ),
}


@pytest.mark.parametrize("fault", POINTERS)
@pytest.mark.parametrize(("line", "marker"), [(6, "M_NEW"), (4, "M_DEAD")])
def test_the_pointer_is_rewritten_to_the_chosen_leaf(tmp_path, fault, line, marker):
    b = rewound()
    b.user("M_NEW")
    b.assistant("Fine")
    POINTERS[fault](b)
    leaf = b.lines[line - 1]["uuid"]

    _, output = repaired(b, tmp_path, "--rule", "rewrite-pointer", "--resume-leaf", leaf)

    assert found(tmp_path / "source.jsonl") == {f"pointer-{fault}": "rewrite-pointer"}
    assert found(output) == {} and records(output)[-1]["note"] == "mine"
    assert markers(resume(output).text) == {"M_KEPT", marker}


def test_a_repaired_pointer_lets_the_session_compress(tmp_path):
    b = Builder().turns(20)
    b.add(b'{"type":"last-prompt","leafUu')
    b.side("custom-title", customTitle="Mine")

    _, output = repaired(b, tmp_path, "--rule", "rewrite-pointer", "--resume-leaf", b.leaf)

    assert found(tmp_path / "source.jsonl")["pointer-malformed"] == "rewrite-pointer"
    assert cjc("compress", output, "--deterministic-summary", "--dry-run")["fates"]["summarized"]


def test_the_leaf_is_never_guessed(tmp_path):
    b = rewound()
    b.pointer(d.ABSENT)
    command = ("repair", b.write(tmp_path / "s.jsonl"), "--rule", "rewrite-pointer", "--dry-run")

    assert [x["line"] for x in refused(*command, status=2)["candidate_leaves"]] == [4]
    assert refused(*command, "--resume-leaf", d.ABSENT)["code"] == "leaf-unknown"


@pytest.mark.parametrize("rubbish", [bytes(40), b",", b'{"type":"us'], ids=range(3))
def test_a_message_buried_in_the_last_line_stops_compress_until_it_is_salvaged(tmp_path, rubbish):
    b = Builder().turns(20)
    b.user("M_LAST")
    b.lines[-1] = encode(b.lines[-1]) + rubbish

    _, output = repaired(b, tmp_path)

    failure = refused("compress", tmp_path / "source.jsonl", "--deterministic-summary", "--dry-run")
    assert (failure["code"], failure["rule"]) == ("record-buried", "salvage-lines")
    assert found(output) == {} and live(output) == {"M_LAST"}


def test_each_whole_record_of_a_line_is_salvaged_and_no_nested_one(tmp_path):
    b = Builder().turns(2)
    whole = b.data().replace(b"\n", b"\r\n")
    one, two, three = (encode(line) for line in b.lines[2:5])
    nested = b'{"type":"progress","data":{"message":{"type":"user","uuid":"u","message":{}}'
    b.lines[2:5] = [one + two + b"\0\0" + nested + three + nested]

    report, output = repaired(b.data().replace(b"\n", b"\r\n"), tmp_path)

    assert without_round(output) == whole
    assert (report["fates"], report["match_count"]) == ({"kept": 5, "edited": 1}, 1)


def test_a_file_written_twice_over_comes_back_once(tmp_path):
    b = Builder().turns(1)
    b.compact("Summary")
    b.turns(1, "later")

    _, output = repaired(b.data() * 2, tmp_path, "--scope", "all")

    assert without_round(output) == b.data()


def test_mending_one_error_does_not_hide_a_stranded_message(tmp_path):
    b = Builder().turns(1)
    d.orphaned_result(b)
    fork = b.assistant("Fine")
    b.user("M_STRANDED")
    b.attachment("date", parent=fork)

    assert found(repaired(b, tmp_path)[1]) == {"pointer-diverged": "rewrite-pointer"}


def test_a_gap_that_changes_its_name_is_no_new_fault(tmp_path):
    b = Builder().turns(1)
    b.result("toolu_gone", parent=d.ABSENT)
    d.torn_line(b)
    b.user("Go on")

    report, _ = repaired(b, tmp_path)

    assert [finding["code"] for finding in report["remaining"]] == ["chain-unreadable"]


def test_the_pointer_follows_when_the_newest_session_id_leaves(tmp_path):
    b = Builder().turns(2)
    b.user("M_KEPT")
    b.assistant("Done")
    b.session = OTHER_SESSION
    d.blank_prompt(b)
    b.pointer()

    _, output = repaired(b, tmp_path)

    assert {record["sessionId"] for record in records(output)} == {b.lines[0]["sessionId"]}
    assert found(output) == {}
    assert "M_KEPT" in resume(output).text
