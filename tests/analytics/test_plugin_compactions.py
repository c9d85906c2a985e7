"""Compactions that a plugin made inside the client."""

import pytest

from tests.analytics.shapes import chat, timed
from tests.support.builder import Builder
from tests.support.cli import cjc, run
from tests.topology.shapes import mod_compaction, since

OURS = "<!-- claude-jsonl-compressor v1 recap {} -->\nWhat happened so far"


def work(session):
    """Three turns of four messages each. Returns the uuids of the last."""
    session.turns(2)
    return since(session, session.turn("newest"))


def compacted_by_all(keeps):
    session = Builder()
    for opening in (OURS, "Another plugin's summary", OURS):
        tail = work(session)
        mod_compaction(session, opening, *tail * keeps)
    work(session)
    session.compact("The client's summary")
    return chat(session, 2000)


def test_each_is_told_by_its_maker_and_copies_count_once(tmp_path):
    path = compacted_by_all(keeps=True).write(tmp_path / "s.jsonl")
    events = cjc("compactions", path)["events"]
    assert [(e["kind"], e["turn_index"], e["messages_since_previous"]) for e in events] == [
        ("in-session", 3, 12),
        ("other-plugin", 6, 12),
        ("in-session", 9, 12),
        ("native", 12, 12),
    ]
    assert [event["tokens_after"] for event in events] == [3000, 3000, 3000, 2000]
    out = run("compactions", path).out
    assert "in-session manual" in out and "…" not in out
    assert cjc("inspect", path)["compaction_count"] == 4


def test_a_pasted_label_is_not_ours(session, saved):
    chat(session, 9000).compact(OURS)
    assert [event["kind"] for event in cjc("compactions", saved())["events"]] == ["native"]


def test_copies_add_no_active_time(home):
    session = Builder()
    tail = work(session)
    timed(session, minutes_apart=20)
    last = session.lines[-1]["timestamp"]
    mod_compaction(session, OURS, *tail)
    for line in session.lines[12:14]:
        line["timestamp"] = last
    home.install(session.data())
    found = cjc("stats")
    assert found["by_kind"] == {"in-session": 1}
    assert found["active_hours"] == pytest.approx(11 * 20 / 60, abs=0.01)
