"""History that the client loses is reported with its size, and the named rule brings it back."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.builder import OTHER_SESSION, ZERO, Builder
from tests.support.cli import REPLACE, cjc, run
from tests.support.client import resume
from tests.support.loading import codes, loaded
from tests.topology.shapes import mod_compaction, since


def turn(b, number):
    prompt = b.user(f"ASK{number}")
    b.exchange()
    b.assistant(f"DONE{number}")
    return prompt


def turns(b, *numbers):
    for number in numbers:
        turn(b, number)
    return b


def said(text):
    return " ".join(re.findall(r"(?:ASK|DONE)\d|SUMMARY", text))


def story(*parts):
    return " ".join(f"ASK{part} DONE{part}" if isinstance(part, int) else part for part in parts)


def faults(path):
    report = json.loads(run("validate", path, "--json").out)
    return {f["code"]: f for f in report["findings"] if f["severity"] != "note"}


def forked(b):
    """As the SDK forks: every uuid is new, but for those in a boundary's metadata."""
    for line in b.lines:
        line["forkedFrom"] = {"sessionId": OTHER_SESSION, "messageUuid": line["uuid"]}
        for name in ("uuid", "parentUuid", "logicalParentUuid"):
            if line.get(name):
                line[name] = f"f{line[name][1:]}"


def fork_goes_on_from_the_preserved(b):
    kept = since(b, turn(turns(b, 1, 2), 3))
    b.compact("SUMMARY", kept)
    b.leaf = kept[-1]
    turn(b, 4)
    forked(b)


def fork_goes_on_from_the_summary(b):
    kept = since(b, turn(turns(b, 1, 2), 3))
    ends = {"anchorUuid": b.compact("SUMMARY"), "headUuid": kept[0], "tailUuid": kept[-1]}
    b.lines[-2]["compactMetadata"]["preservedSegment"] = ends
    turn(b, 4)
    forked(b)


def boundary_bypassed(b):
    end = turns(b, 1, 2).leaf
    b.compact("SUMMARY")
    turn(b, 3)
    b.leaf = end
    turn(b, 4)


def copied_results_lead_back(b):
    mod_compaction(b, "SUMMARY", *since(b, turn(turns(b, 1), 2)))
    del b.lines[-2]["sourceToolAssistantUUID"]
    turn(b, 3)


def prompt_under_late_progress(b):
    call = since(b, turn(b, 1))[1]
    turn(b, 2)
    b.node("progress", call, data={"type": "bash_progress"})
    turn(b, 3)


def notice_under_late_progress(b):
    call = since(b, turn(turns(b, 1), 2))[1]
    b.node("progress", call, data={"type": "agent_progress"})
    b.node("progress", data={"type": "agent_progress"})
    b.node("system", subtype="turn_duration")
    turn(b, 3)


def context_saved_under_one_uuid(b, kind="saved_hook_context", **fields):
    for number in (1, 2, 3):
        turn(b, number)
        b.node(kind, uuid="5a7ed000-0000-4000-8000-000000000000", **fields)
    turn(b, 4)


def attachment_under_one_uuid(b):
    context_saved_under_one_uuid(b, "attachment", attachment={"type": "command_permissions"})


def summary_unwritten(b):
    turns(b, 1, 2).compact("SUMMARY")
    b.lines.pop()
    turn(b, 3)


def summary_unwritten_above_preserved(b):
    b.compact("SUMMARY", since(b, turn(turns(b, 1), 2)))
    b.lines.pop()
    turn(b, 3)


def summary_unwritten_after_an_earlier_compaction(b):
    b.compact("SUMMARY", since(b, turn(turns(b, 1), 2)))
    turn(b, 3)
    b.compact("SUMMARY")
    b.lines.pop()
    turn(b, 4)


def killed_before_the_summary(b):
    turns(b, 1, 2).compact("SUMMARY")
    b.lines.pop()
    b.leaf = b.lines[-1]["uuid"]


def went_on_without_a_summary(b):
    killed_before_the_summary(b)
    turn(b, 3)


def one_id_on_every_reply(b):
    fork = turns(b, 1).leaf
    turn(b, 9)
    b.leaf = fork
    b.user("ASK2")
    b.parallel("one", "two")
    b.assistant("DONE2")
    turn(b, 3)
    for line in b.lines:
        if line["type"] == "assistant":
            line["message"]["id"] = "chatcmpl-0"


LOSSES = [
    (fork_goes_on_from_the_preserved, "preserved-list-stale", "no summary", ("SUMMARY", 3, 4)),
    (fork_goes_on_from_the_summary, "preserved-list-stale", "stranded: 1.", ("SUMMARY", 3, 4)),
    (boundary_bypassed, "boundary-bypassed", "stranded: 1.", ("SUMMARY", 3, 4)),
    (copied_results_lead_back, "boundary-bypassed", "No turn is stranded.", ("SUMMARY", 2, 3)),
    (prompt_under_late_progress, "progress-fork", "stranded: 1.", (1, 2, 3)),
    (notice_under_late_progress, "progress-fork", "Replies: 1.", (1, 2, 3)),
    (context_saved_under_one_uuid, "parent-missing", "stranded: 3.", (1, 2, 3, 4)),
    (attachment_under_one_uuid, "parent-loop", "stranded: 2.", (1, 2, 3, 4)),
    (summary_unwritten, "parent-missing", "stranded: 2.", (1, 2, 3)),
    (summary_unwritten_above_preserved, "parent-missing", "stranded:", (1, 2, 3)),
    (summary_unwritten_after_an_earlier_compaction, "parent-missing", "", ("SUMMARY", 2, 3, 4)),
    (killed_before_the_summary, "summary-unwritten", "stranded: 2.", (1, 2)),
    (went_on_without_a_summary, "summary-unwritten", "stranded: 2.", (1, 2, 3)),
    (one_id_on_every_reply, "message-id-reused", "affected: 3.", (1, 2, 3)),
]


@pytest.mark.parametrize(("loss", "code", "size", "whole"), LOSSES)
def test_the_named_rule_brings_it_back(loss, code, size, whole, tmp_path):
    b = Builder()
    loss(b)
    source, output = b.write(tmp_path / "s.jsonl"), tmp_path / "out" / "s.jsonl"
    if loss is not killed_before_the_summary:  # The client does not resume that at all.
        assert said(resume(source).text) != story(*whole)

    finding = faults(source)[code]
    assert size in finding["message"]
    assert cjc("repair", source, "--dry-run")["matches"] == []
    cjc("repair", source, "--rule", finding["rule"], "--output", output)

    assert said(resume(output).text) == story(*whole)
    assert faults(output) == {}
    assert cjc("repair", output, "--rule", finding["rule"], "--dry-run")["matches"] == []


def two_writers(b):
    leaves = [turns(b, 1).leaf] * 2
    for number in (2, 3, 4, 5):
        b.leaf = leaves[number % 2]
        leaves[number % 2] = turns(b, number).leaf
        b.pointer()
    return leaves


def two_writers_and_a_compaction(b):
    two_writers(b)
    b.compact("SUMMARY")
    turns(b, 6).pointer()


@pytest.mark.parametrize(
    "loss", [two_writers, two_writers_and_a_compaction, *(row[0] for row in LOSSES)]
)
def test_a_trim_in_place_refuses_or_leaves_every_turn_within_reach(loss, home):
    b = Builder()
    loss(b)
    b.lines.append({"type": "api-request", "copy": "x" * 50_000})
    session = home.install(b.data())
    asked = set(re.findall(r"ASK[1-8]", session.read_text()))

    if run("trim", session, *REPLACE).status:
        assert session.read_bytes() == b.data()
    else:
        found = cjc("recall", session, "--speaker", "user")
        assert {hit["text"] for hit in found["hits"] + found["in_session"]} == asked


@pytest.mark.parametrize("command", [("trim",), ("compress", "--deterministic-summary")])
def test_stranded_turns_are_given_up_only_on_request(command, home):
    b = Builder()
    b.user("ASK0")
    for _ in range(5):
        b.exchange(output="long " * 20_000)
    two_writers(b)
    session = home.install(b.data())

    refusal = json.loads(run(*command, session, *REPLACE, "--json").out)
    assert refusal["code"] == "two-writers"
    assert [path.name for path in home.sessions.iterdir()] == [session.name]

    cjc(*command, session, *REPLACE, "--resume-leaf", b.leaf)
    assert f"--resume-leaf {b.leaf}" in refusal["message"]


def test_two_writers_and_the_way_to_the_other_branch(home):
    b = Builder()
    leaves = two_writers(b)
    session = home.install(b.data())
    assert said(resume(session).text) == story(1, 3, 5)

    finding = faults(session)["two-writers"]
    assert "Turns stranded: 2." in finding["message"] and leaves[0] in finding["message"]
    assert "two-writers" in codes(cjc("trim", session, "--dry-run"))

    command = shlex.split(finding["remedy"].split("`")[1])[1:]
    other = Path(
        cjc(*(session if word == "SESSION" else word for word in command))["written"]["path"]
    )
    assert said(resume(other).text) == story(1, 2, 4)


def rewind(b):
    fork = turns(b, 1).leaf
    turns(b, 2, 3).leaf = fork


def rewinds_one_behind_the_other(b):
    first = turns(b, 1).leaf
    rewind(b)
    turns(b, 4).leaf = first


def rewind_to_a_reply_written_before_its_prompt(b):
    b.user("ASK1")
    fork = b.assistant("DONE1")
    b.lines.reverse()
    turns(b, 2).leaf = fork


def rewind_to_below_a_stop_hook(b):
    turn(b, 1)
    fork = b.node("progress", data={"type": "hook_progress"})
    turns(b, 2).leaf = fork


def rewind_and_then_a_prompt_hook(b):
    rewind(b)
    b.node("progress", data={"type": "hook_progress"})


def rewind_to_before_a_compaction(b):
    fork = turns(b, 1).leaf
    turns(b, 2).compact("SUMMARY")
    turns(b, 3).leaf = fork


def marked_rewind_to_just_before_a_compaction(b):
    fork = turns(b, 1).leaf
    b.compact("SUMMARY")
    b.pointer(ZERO, explicit=True)
    b.leaf = fork


def rewind_to_an_original_of_a_mods_copy(b):
    fork = turns(b, 1).leaf
    mod_compaction(b, "SUMMARY", *since(b, turn(b, 2)))
    b.leaf = fork


def notice_above_the_summary(b):
    turns(b, 1).compact("SUMMARY")
    summary = b.lines.pop()
    summary["parentUuid"] = b.user("A hook ran", parent=summary["parentUuid"], isMeta=True)
    b.add(summary)
    b.leaf = summary["uuid"]


def command_within_a_reply(b):
    b.user("ASK1")
    b.assistant("One moment", response="r")
    b.user("<command-name>/cost</command-name>\n<command-args>all</command-args>")
    b.assistant("DONE1", response="r")


@pytest.mark.parametrize(
    "shape",
    [
        rewind,
        rewinds_one_behind_the_other,
        rewind_to_a_reply_written_before_its_prompt,
        rewind_to_below_a_stop_hook,
        rewind_and_then_a_prompt_hook,
        rewind_to_before_a_compaction,
        marked_rewind_to_just_before_a_compaction,
        rewind_to_an_original_of_a_mods_copy,
        notice_above_the_summary,
        command_within_a_reply,
    ],
)
def test_the_ordinary_is_no_finding(shape, tmp_path):
    b = Builder()
    shape(b)
    turns(b, 8).pointer()

    assert faults(b.write(tmp_path / "s.jsonl")) == {}


def test_no_rule_is_named_where_it_would_lose_the_preserved_records():
    b = Builder()
    kept = since(b, turn(turns(b, 1), 2))
    b.compact("SUMMARY", [*kept, ZERO])
    b.leaf = kept[-2]
    b.assistant("DONE2")
    b.lines[-1]["parentUuid"] = kept[-1]

    (finding,) = [f for f in loaded(b.data()).findings if f.severity != "note"]

    assert (finding.code, finding.rule) == ("boundary-bypassed", None)


@pytest.mark.parametrize("is_compacted_again", [False, True])
def test_rewinds_among_preserved_turns_are_no_second_writer(is_compacted_again, home):
    b = Builder().turns(5)
    kept = [b.user("First"), b.assistant("One"), b.user("Second"), b.assistant("Two")]
    summary = b.compact("SUMMARY", kept)
    for fork in (kept[1], summary):
        b.leaf = fork
        b.user("Otherwise")
        b.pointer("00000000-0000-0000-0000-000000000000", explicit=True)
        b.assistant("Done")
    if is_compacted_again:
        b.compact("SUMMARY")
    b.turns(60, "later").pointer()

    assert "two-writers" not in codes(cjc("trim", home.install(b.data()), *REPLACE))
