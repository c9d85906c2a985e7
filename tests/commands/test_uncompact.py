"""`cjc uncompact`, on files."""

from pathlib import Path

import pytest

from claude_jsonl_compressor import DryRun, Fork, recall, recap, uncompact
from claude_jsonl_compressor.checks.output import OutputRejected
from claude_jsonl_compressor.operations.mod import answer
from claude_jsonl_compressor.rewrite import uncompact as planner
from tests.agents.mod import has_sound_pairs
from tests.support.builder import Builder
from tests.support.cli import cjc, records, refused, run
from tests.support.client import resume

STORED = Path(__file__).parents[1] / "compatibility"


def with_turns_since(size=3000):
    b = Builder()
    b.turns(12, "early", size)
    b.compact("SUMMARY")
    b.turns(2, "late")
    return b


def test_every_anchor_names_the_same_record_in_the_fork(home):
    session = home.install(with_turns_since().data())
    hits = [h for who in ("user", "tool-result") for h in listed(session, who)]

    fork = uncompact(session, Fork()).written.path

    assert len(hits) > 20
    for hit in hits:
        there, here = (recall(each, anchor=hit.anchor).hits[0].text for each in (session, fork))
        assert here == there
    assert "SUMMARY" not in resume(fork).text


def listed(session, speaker):
    found = recall(session, speaker=speaker, limit=50)
    return found.hits + found.in_session


def test_a_rewind_in_the_fork_takes_back_what_the_summary_had_covered(home):
    b = Builder()
    b.turns(3, "early")
    end = b.assistant("The first part is done.")
    b.user("pin: use tabs")
    b.assistant("Noted.")
    b.compact("SUMMARY")
    fork = uncompact(home.install(b.data()), Fork()).written.path
    assert "pin: use tabs" in recap(fork).text

    later = Builder.continuing(fork)
    later.user("Another way.", parent=end)
    later.assistant("Very well.")
    later.pointer()
    fork.write_bytes(fork.read_bytes() + later.data())

    assert "use tabs" not in recap(fork).text
    assert "early" in recall(fork, anchor="R1:L1").hits[0].text


def test_it_joins_an_earlier_context_that_has_a_gap(home):
    b = Builder()
    b.turns(2, "early")
    b.node("system", parent="never-written", subtype="stop_hook_summary")
    b.turns(2, "middle")
    b.compact("SUMMARY")

    sent = resume(uncompact(home.install(b.data()), Fork()).written.path)

    assert "early" in sent.text and "middle" in sent.text and "SUMMARY" not in sent.text


def test_it_replaces_a_closed_session_and_restore_undoes_that(home):
    session = home.install(original := with_turns_since().data())

    assert (
        "Undo:" in run("uncompact", session, "--replace-original", "--confirm-session-closed").out
    )
    assert b"SUMMARY" not in session.read_bytes()
    cjc("restore", session, "--confirm-session-closed")
    assert session.read_bytes() == original


def test_it_steps_back_through_the_rows_of_the_last_release(home):
    session = home.install(STORED / "format-mod-1" / "session.jsonl")
    for _ in range(2):
        session = uncompact(session, Fork()).written.path
        sent = resume(session)
        assert has_sound_pairs(sent) and "REWOUND" not in sent.text and "Going on" in sent.text

    assert "claude-jsonl-compressor v1" not in sent.text and "[trimmed:" not in sent.text
    assert sent.text.count("Do the first part") == 1
    assert refused("uncompact", session, "--dry-run")["code"] == "nothing-to-undo"


def test_it_warns_where_the_window_is_too_small(home):
    large, small = (home.install(with_turns_since(n).data(), f"s{n}") for n in (300_000, 3000))

    assert "over-window" in [finding.code for finding in uncompact(large, DryRun()).findings]
    assert "over-window" not in [finding.code for finding in uncompact(small, DryRun()).findings]


@pytest.mark.parametrize(
    ("window", "threshold", "said", "forks"),
    [(5000, 4000, "would not fit", 0), (200_000, 4000, "compacts again", 1)],
)
def test_the_slash_command_says_what_would_not_fit(home, window, threshold, said, forks):
    session = home.install((b := with_turns_since()).data())
    context = {"window": window, "breakdown": {"autoCompactThreshold": threshold}}
    held = [record["uuid"] for record in records(session) if record["type"] == "assistant"][-1:]

    told = answer({"ask": "uncompact", "session": str(session), "held": held, "context": context})

    assert said in (told.get("declined") or told["text"])
    assert (
        len(list(home.sessions.glob("*.jsonl"))) == 1 + forks and session.read_bytes() == b.data()
    )


def test_for_a_compression_it_names_restore(home):
    session = home.install(STORED / "format-1" / "compressed.jsonl")

    assert "restore" in refused("uncompact", session, "--fork")["remedy"]


def test_the_check_stops_a_plan_that_loses_a_turn(home, monkeypatch):
    monkeypatch.setattr(planner, "_without_repeats", lambda _, records, __: records[1:])

    with pytest.raises(OutputRejected, match="lost or changed"):
        uncompact(home.install(with_turns_since().data()), DryRun())
