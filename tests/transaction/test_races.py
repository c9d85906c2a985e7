import multiprocessing
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from claude_jsonl_compressor.errors import CompressorError
from claude_jsonl_compressor.transaction.backups import list_backups, make_backup
from tests.transaction.cases import NEW, OLD, append, contents, make_session, refused, replace

# Opens, appends and closes with no lock, as the client does.
APPENDER = """
import sys, time
for order in sys.stdin:
    delay, hold, path = order.rstrip("\\n").split(" ", 2)
    time.sleep(float(delay))
    for n in range(3):
        with open(path, "ab", buffering=0) as file:
            time.sleep(float(hold))
            file.write(b'{"appended":%d}\\n' % n)
    print(flush=True)
"""
APPENDED = [b'{"appended":%d}\n' % n for n in range(3)]


def race(session, appender, chance):
    def start_appender():
        delay, hold = chance.choice([0, 0.001, 0.01]), chance.choice([0, 0.002, 0.03])
        print(delay * chance.random(), hold, session, file=appender.stdin, flush=True)
        time.sleep(chance.random() * 0.002)

    try:
        replace(session, precondition=start_appender)
        status = 0
    except CompressorError as error:
        status = error.exit_status
    appender.stdout.readline()

    live = session.read_bytes()
    backup = b"".join(path.read_bytes() for path in list_backups(session))
    assert [(live + backup).count(line) for line in APPENDED] == [1, 1, 1]
    assert live.startswith(OLD if status == 1 else NEW)
    assert backup.startswith(OLD) if status != 1 else not backup
    assert (len(backup) > len(OLD)) == (status == 4)
    return status


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can wait for a writer")
@pytest.mark.sweep
def test_an_appender_loses_no_line_in_500_races(tmp_path, backup_kind):
    def lane(seed):
        chance, pipes = random.Random(seed), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-Sc", APPENDER], text=True, **pipes) as appender:
            sessions = (make_session(tmp_path / f"{seed}-{n}") for n in range(50))
            return Counter(race(session, appender, chance) for session in sessions)

    with ThreadPoolExecutor(10) as pool:
        statuses = sum(pool.map(lane, range(10)), Counter())

    print(backup_kind, dict(statuses))
    assert statuses.total() == 500
    assert set(statuses) == {0, 1, 4}, "the appender must arrive before, during and after"


def contend(session, number, barrier):
    barrier.wait()
    try:
        replace(session, new=b"%d\n" % number, lock_dir=session.parent.parent / f"state{number}")
    except CompressorError as error:
        sys.exit(1 if error.code in ("session-locked", "source-changed") else 70)


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_of_runs_that_start_together_exactly_one_commits(tmp_path, backup_kind):
    context = multiprocessing.get_context("fork")
    for attempt in range(10):
        session, barrier = make_session(tmp_path / str(attempt)), context.Barrier(3)
        runs = [context.Process(target=contend, args=(session, n, barrier)) for n in range(3)]
        for run in runs:
            run.start()
        for run in runs:
            run.join()

        statuses = [run.exitcode for run in runs]
        assert sorted(statuses) == [0, 1, 1]
        winner = b"%d\n" % statuses.index(0)
        assert contents(session.parent) == {"s.jsonl": winner, "s.jsonl.backup": OLD}


def test_a_second_run_is_refused_and_leaves_the_first_alone(session, tmp_path, backup_kind):
    lock_dir = tmp_path / ("locks" if sys.platform == "win32" else "other-state")

    def second_run():
        with refused("session-locked"):
            replace(session, lock_dir=lock_dir)
        with refused("session-locked"):
            make_backup(session, lock_dir=lock_dir)

    replace(session, precondition=second_run)

    assert contents(session.parent) == {"s.jsonl": NEW, "s.jsonl.backup": OLD}


def test_two_sessions_of_one_project_do_not_block_each_other(session):
    other = session.with_name("other.jsonl")
    append(other, OLD)

    def meanwhile():
        thread = threading.Thread(target=replace, args=[other])
        thread.start()
        thread.join()

    replace(session, precondition=meanwhile)

    assert session.read_bytes() == other.read_bytes() == NEW
