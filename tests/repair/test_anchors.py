"""An anchor from before a repair leads to the same record after it."""

from pathlib import Path

import pytest

from tests.repair import damage as d
from tests.repair.running import around, repaired, without_round
from tests.support.cli import REPLACE, cjc, records, run
from tests.support.client import continue_session

MOVING = [d.orphaned_result, d.repeated_record, d.glued_record, d.torn_line]
STEPS = {
    "fork": ("trim", "--fork", "--keep-recent", 0),
    "trim": ("trim", *REPLACE, "--keep-recent", 0),
    "compress": ("compress", *REPLACE, "--deterministic-summary", "--min-recent-records", 4),
}


def recalled(session, anchor):
    done = run("recall", session, "--anchor", anchor)
    assert done.status == 0, done.out + done.err
    return done.out


def anchored(home, damage):
    """A damaged session, and the line of a late result in it."""
    b = around(damage, turns=8)
    (line,) = [n for n, r in enumerate(b.lines, 1) if "late003 row" in str(r)]
    return home.install(b.data()), line


@pytest.mark.parametrize("damage", MOVING)
@pytest.mark.parametrize("destination", [REPLACE, ("--fork",)])
def test_an_earlier_anchor_recalls_the_same_record(home, damage, destination):
    session, line = anchored(home, damage)

    mended = cjc("repair", session, *destination)["written"]["path"]

    assert "late003 row" in recalled(mended, f"R1:L{line}")
    assert "late003 row" in recalled(mended, f"L{line}")
    assert cjc("repair", mended, *REPLACE)["operation_state"] == "unchanged"


@pytest.mark.parametrize("step", STEPS)
def test_the_round_outlives_a_later_one(home, step):
    session, line = anchored(home, d.orphaned_result)
    cjc("repair", session, *REPLACE)

    report = cjc(STEPS[step][0], session, *STEPS[step][1:])

    assert report["round"] == 2
    assert "late003 row" in recalled(report["written"]["path"], f"R1:L{line}")


def test_the_round_outlives_a_turn_in_the_real_client_and_is_not_sent(home):
    session, line = anchored(home, d.orphaned_result)
    cjc("repair", session, *REPLACE)

    sent = continue_session(home, session.stem, "M_GO_ON")

    assert "Finished late008" in sent.text and "jsonl" not in sent.text
    assert "M_GO_ON" in session.read_text()
    assert "late003 row" in recalled(session, f"R1:L{line}")


def test_earlier_rounds_outlive_the_record_that_carried_them(home):
    b = around(lambda _: None, turns=8)
    b.lines[0]["message"]["content"] = "  "
    session = home.install(b.data())
    cjc("trim", session, *REPLACE)

    cjc("repair", session, *REPLACE)

    assert b.lines[0]["uuid"] not in [record.get("uuid") for record in records(session)]
    assert "early002 row" in recalled(session, "R1:L7")


def test_the_round_is_the_only_line_added(tmp_path):
    b = around(d.repeated_record)

    _, output = repaired(b, tmp_path)

    assert without_round(output).splitlines() == list(dict.fromkeys(b.data().splitlines()))
    assert records(output)[-1]["type"] == "last-prompt"


def test_no_round_is_recorded_where_no_line_moves(tmp_path):
    report, output = repaired(around(d.lone_surrogate), tmp_path)

    assert report["match_count"] == 1
    assert b"jsonlCompressor" not in Path(output).read_bytes()
