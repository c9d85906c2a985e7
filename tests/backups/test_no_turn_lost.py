import random

import pytest

from tests.backups.work import grow, removable, restore, snapshot, start, trim
from tests.support.cli import REPLACE, cjc, records

STEPS = ["work", "work", "trim", "compress", "snapshot", "restore", "restore", "clean"]


def said_in(folder):
    """The uuid of every message in any file."""
    everything = (record for path in folder.glob("*.jsonl*") for record in records(path))
    return {r["uuid"] for r in everything if "message" in r and not r.get("isCompactSummary")}


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_leaves_a_turn_in_no_file(home, seed):
    chance, session = random.Random(seed), start(home, turns=20)
    ever, deleted = said_in(home.sessions), 0
    for step in [*chance.choices(STEPS, k=24), "snapshot", "snapshot", "clean"]:
        backups = sorted(home.sessions.glob("*.backup*"))
        match step:
            case "work":
                grow(session)
            case "trim":
                grow(session), trim(session)
            case "compress":
                for _ in range(8):
                    grow(session)
                cjc("compress", session, "--deterministic-summary", *REPLACE)
            case "snapshot":
                snapshot(session)
            case "restore" if backups:
                restore(session, "--backup", chance.choice(backups))
            case "clean":
                deleted += len(removable("--delete", *["--orphans"] * chance.randrange(2)))
        assert ever <= (ever := said_in(home.sessions)), step
    assert deleted, "this seed tests nothing"


def test_restore_goes_back_one_step_though_that_backup_was_put_elsewhere(home, tmp_path):
    session = start(home)
    trim(session), grow(session)
    before = session.read_bytes()
    trim(session, "--backup-dir", tmp_path / "elsewhere")
    after = session.read_bytes()

    restore(session)
    assert session.read_bytes() == before
    restore(session)
    assert session.read_bytes() == after


def test_an_older_backup_elsewhere_is_not_taken_for_its_later_time(home, tmp_path):
    session = start(home)
    copy = trim(session, "--backup-dir", tmp_path / "elsewhere")
    grow(session)
    before = session.read_bytes()
    trim(session)
    copy.touch()

    restore(session)
    assert session.read_bytes() == before
