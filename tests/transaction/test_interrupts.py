import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from claude_jsonl_compressor.transaction.create import write_file
from claude_jsonl_compressor.transaction.interrupts import (
    deferred_interrupts,
    interruptible_until_commit,
)
from tests.transaction.cases import NEW, OLD, contents, refused, replace


def test_a_long_write_stops_at_the_next_chunk(session):
    produced = []

    def chunks():
        for n in range(100):
            produced.append(n)
            signal.raise_signal(signal.SIGTERM)
            yield NEW

    with refused("interrupted"), deferred_interrupts():
        replace(session, chunks=chunks())
    assert (produced, contents(session.parent)) == ([0], {"s.jsonl": OLD})


def test_a_block_whose_first_write_is_published_runs_to_its_end(tmp_path):
    with deferred_interrupts():
        write_file(tmp_path / "output", [NEW])
        signal.raise_signal(signal.SIGINT)
        write_file(tmp_path / "report", [NEW])
    assert set(contents(tmp_path)) == {"output", "report"}


def test_a_command_stays_interruptible_after_saving_a_work_file(tmp_path):
    with interruptible_until_commit():
        write_file(tmp_path / "part", [NEW])
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)


def test_a_command_that_has_committed_gets_to_finish(session):
    with interruptible_until_commit():
        replace(session)
        signal.raise_signal(signal.SIGTERM)
    assert session.read_bytes() == NEW


def test_handlers_are_put_back(session):
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.getsignal(number) for number in numbers]
    replace(session)
    assert [signal.getsignal(number) for number in numbers] == before


def test_another_thread_is_unaffected(session):
    def work():
        with interruptible_until_commit(), deferred_interrupts():
            replace(session)

    with refused("interrupted"), deferred_interrupts(), ThreadPoolExecutor() as pool:
        signal.raise_signal(signal.SIGINT)
        pool.submit(work).result()
    assert session.read_bytes() == NEW
