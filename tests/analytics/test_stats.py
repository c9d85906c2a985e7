import json
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from claude_jsonl_compressor import Environment
from tests.analytics.shapes import chat, timed
from tests.support.builder import Builder
from tests.support.cli import ROOT, cjc, refused, run


def built(number, compactions, days_ago=1.0, messages=4):
    """Each record is a minute after the last."""
    session = Builder(f"{number:08}-0000-4000-8000-000000000000", start=number * 1000)
    for _ in range(compactions):
        chat(session, *[100_000] * (messages // 2)).compact("So far")
    return timed(chat(session, 30_000), days_ago)


def counts(*flags):
    return {int(s["session_id"][:8]): s["count"] for s in cjc("stats", *flags)["by_session"]}


@pytest.fixture
def index():
    return Environment.current().cache_dir / "stats.sqlite3"


def test_no_sessions():
    found = cjc("stats")
    assert (found["total_compactions"], found["avg_per_hour"]) == (0, 0)
    assert (found["median_messages_between"], found["by_session"]) == (None, [])


def test_totals_rates_and_median(home):
    for session in (built(1, 1, messages=8), built(2, 2), built(3, 0)):
        home.install(session.data())
    found = cjc("stats")
    assert (found["total_compactions"], found["sessions_with_compactions"]) == (3, 2)
    assert (found["sessions"], found["median_messages_between"]) == (3, 4)
    assert found["avg_per_hour"] == pytest.approx(3 * 60 / (11 + 13 + 1), abs=0.001)
    rates = [session["rate_per_hour"] for session in found["by_session"]]
    assert rates == pytest.approx([2 * 60 / 13, 60 / 11], abs=0.001)
    assert max(map(len, run("stats").out.splitlines())) <= 80


def test_a_long_pause_is_not_active_time(home):
    session = built(1, 1, days_ago=3)
    earlier = list(session.lines)
    session.lines = []
    timed(chat(session, 31_000, 32_000), days_ago=1)
    session.lines = earlier + session.lines
    home.install(session.data())
    assert cjc("stats")["avg_per_hour"] == pytest.approx(60 / (7 + 3))


def test_days_go_by_the_events_own_time(home):
    home.install(built(1, 1, days_ago=6).data())
    home.install(built(2, 1, days_ago=8).data())
    assert counts() == {1: 1}
    assert counts("--days", 9) == counts("--days", 0) == {1: 1, 2: 1}
    assert refused("stats", "--days", -1, status=2)["code"] == "usage"


def test_one_project(home):
    home.install(built(1, 1).data())
    other = home.sessions.with_name("-srv-shop")
    other.mkdir()
    session = built(2, 1)
    session.write(other / f"{session.session}.jsonl")
    assert counts() == {1: 1, 2: 1}
    assert counts("--project", "shop") == {2: 1}
    assert counts("--project", home.project) == {1: 1}
    assert cjc("stats")["files_read"] == 0


@pytest.mark.parametrize("marked", [True, False])
def test_a_forks_copied_history_counts_once(home, marked):
    original = built(2, 2)
    path = home.install(original.data())
    alone = cjc("stats")["active_hours"]
    fork = Builder("00000001-0000-4000-8000-000000000000", start=9000)
    fork.leaf = original.leaf
    chat(fork, 100_000).compact("So far")
    mark = {"forkedFrom": {"sessionId": original.session}} if marked else {}
    copies = [{**line, "sessionId": fork.session, **mark} for line in original.lines]
    fork.lines = copies + timed(fork, days_ago=0.5).lines
    copy = home.install(fork.data())
    # Only a mark can tell the original once that is the newer file.
    os.utime(copy if marked else path, (0, path.stat().st_mtime - 60))
    assert counts() == {2: 2, 1: 1}
    assert cjc("stats")["active_hours"] == pytest.approx(alone + 3 / 60, abs=0.011)
    path.unlink()
    assert counts() == {1: 3}


def test_damaged_files_among_good_ones(home):
    home.install(built(1, 1).data() + b'{"type": "assis')
    torn = built(2, 2)
    torn.lines.insert(3, b'{"type": "user", "mess\0\0')
    torn = home.install(torn.data())
    noise = home.install(b"\x89PNG\xff\x00\n" * 5000, "noise")
    home.install(b"", "empty")
    for _ in ("read", "cached"):
        found = cjc("stats")
        assert found["total_compactions"] == 3
        assert {file["path"]: file["code"] for file in found["damaged"]} == {
            str(torn): "unreadable-lines",
            str(noise): "not-a-session",
        }


def test_only_changed_files_are_read_again(home, index):
    first, second = built(1, 1), built(2, 1)
    grows, replaced = home.install(first.data()), home.install(second.data())
    assert [cjc("stats")["files_read"] for _ in range(2)] == [2, 0]

    first.compact("Again")
    timed(first).write(grows)
    assert (cjc("stats")["files_read"], counts()) == (1, {1: 2, 2: 1})

    before = replaced.stat()
    same_size = second.data().replace(b"compact_boundary", b"something_else__")
    same_size = same_size.replace(b"isCompactS", b"isAnotherS").replace(b":30000", b":90000")
    replaced.write_bytes(same_size)
    os.utime(replaced, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (replaced.stat().st_size, counts()) == (before.st_size, {1: 2})

    grows.unlink()
    assert counts() == {}
    with closing(sqlite3.connect(index)) as db:
        assert db.execute("SELECT count(*) FROM files").fetchone() == (1,)


def execute(statement):
    def damage(index):
        with closing(sqlite3.connect(index)) as db, db:
            db.execute(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda index: index.write_bytes(b"not a database" * 500),
        lambda index: index.write_bytes(index.read_bytes()[:5000]),
        lambda index: index.write_bytes(b""),
        lambda index: index.write_bytes(index.read_bytes().replace(b'"native"', b'"nativE"')),
        execute("PRAGMA user_version = 0"),
        execute("PRAGMA user_version = 99"),
        execute("DROP TABLE files"),
        execute("ALTER TABLE files DROP COLUMN crc"),
    ],
    ids=["noise", "cut", "empty", "flipped", "older", "newer", "no-table", "no-column"],
)
def test_a_corrupt_or_older_index_is_rebuilt(home, index, damage):
    home.install(built(1, 2).data())
    first = cjc("stats")
    damage(index)
    assert cjc("stats") == first
    assert cjc("stats") == {**first, "files_read": 0}


def test_a_cache_that_cannot_be_made_only_costs_time(home):
    home.install(built(1, 2).data())
    (home.path / ".cache").write_text("a file is in the way")
    assert counts() == counts() == {1: 2}


def test_the_index_is_private_and_holds_no_text(home, index):
    session = built(1, 1)
    session.add({"type": "summary", "summary": "SECRET\nSECRET", "leafUuid": "x"})
    home.install(chat(session, 9000, label="SECRET").data())
    assert counts("--days", 0) == {1: 2}
    assert stat.S_IMODE(index.stat().st_mode) == 0o600
    assert b"SECRET" not in index.read_bytes()


@pytest.mark.slow
def test_runs_at_once_agree_even_over_a_corrupt_index(home, index):
    for number in range(1, 251):
        home.install(built(number, 1).data())
    index.parent.mkdir(parents=True)
    index.write_bytes(b"not a database" * 500)
    command = [sys.executable, "-m", "claude_jsonl_compressor", "stats", "--json"]
    runs = [subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) for _ in range(3)]
    assert [json.loads(each.communicate()[0])["total_compactions"] for each in runs] == [250] * 3
    assert cjc("stats")["files_read"] == 0


def test_a_few_seconds_give_no_rate_and_the_project_has_its_real_name(home):
    session = chat(Builder(), 150_000)
    session.compact("So far")
    for line in chat(session, 9000).lines:
        line["cwd"] = str(home.project / "after a cd")
    home.install(timed(session, minutes_apart=0.1).data())
    for _ in ("read", "from the index"):
        found = cjc("stats")
        (entry,) = found["by_session"]
        assert (found["avg_per_hour"], entry["rate_per_hour"]) == (None, None)
        assert entry["directory"] == str(home.project)
    out = run("stats").out
    assert "too little active time" in out and "<0.1" in out and "0.0" not in out
    assert f"{home.path.name}/project" in out


def test_active_time_is_the_same_however_times_are_spelled(home):
    session = timed(Builder().turns(50), minutes_apart=0.7)
    session.lines[40]["timestamp"] = session.lines[38]["timestamp"]  # A little out of order.
    hours = []
    for zone in ("+00:00", "Z"):
        home.install(session.data().replace(b"+00:00", zone.encode()))
        hours.append(cjc("stats")["active_hours"])
    assert hours == [round(199 * 0.7 / 60, 2)] * 2
