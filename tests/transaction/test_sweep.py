import os
import signal
import tempfile
from pathlib import Path

import pytest

from claude_jsonl_compressor.errors import CompressorError
from claude_jsonl_compressor.transaction.create import write_file
from claude_jsonl_compressor.transaction.interrupts import (
    deferred_interrupts,
    interruptible_until_commit,
)
from tests.transaction.cases import NEW, OLD, make_session, replace
from tests.transaction.sweep import FAULTS, Scenario, sweep

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the sweep forks")


def command(session, report, backup_dir=None):
    with interruptible_until_commit():
        try:
            old = session.read_bytes()
            with deferred_interrupts():
                replace(session, old, backup_dir=backup_dir)
                try:
                    write_file(report, [b"report"])
                except CompressorError:
                    return 3
        except CompressorError as error:
            return error.exit_status
        except (KeyboardInterrupt, OSError):
            return 1
        return 0


def scenario(folder):
    session = make_session(folder)
    return Scenario(session, lambda: command(session, folder / "report.md"), NEW.__eq__)


@pytest.fixture
def fast_path(tmp_path):
    """The sweep kills processes, not the machine, so it need not wait for a real disk."""
    memory = Path("/dev/shm")
    with tempfile.TemporaryDirectory(
        dir=memory if os.access(memory, os.W_OK) else tmp_path
    ) as path:
        yield Path(path)


@pytest.mark.parametrize("fault", FAULTS)
def test_every_step_can_fail(fast_path, backup_kind, fault):
    result = sweep(fast_path, scenario, fault)

    print(backup_kind, fault, len(result.steps), "points:", dict(result.outcomes))
    calls = {step.split()[0] for step in result.steps}
    assert calls >= {"open", "write", "fsync", "replace", "read", "flock"}
    expected = {
        "kill": {(-signal.SIGKILL, "old"), (-signal.SIGKILL, "new")},
        "sigint": {(1, "old"), (0, "new")},
        "sigterm": {(1, "old"), (0, "new")},
    }.get(fault, {(1, "old"), (0, "new"), (3, "new"), (4, "new")})
    assert set(result.outcomes) == expected


def renames_away(session):
    if not session.with_name("s.jsonl.backup").exists():
        session.rename(session.with_name("s.jsonl.backup"))
    os.close(os.open(session, os.O_CREAT, 0o600))
    session.write_bytes(NEW)
    return 0


def lies_after_the_commit(session):
    try:
        replace(session, NEW if session.stat().st_size != len(OLD) else OLD)
        session.stat()
    except (CompressorError, OSError) as error:
        return getattr(error, "exit_status", 1)
    return 0


@pytest.mark.parametrize(
    ("careless", "fault", "finding"),
    [
        (renames_away, "kill", "session is gone"),
        (lies_after_the_commit, "eio", "exit 1 with the new"),
    ],
)
def test_the_sweep_catches_a_careless_command(fast_path, careless, fault, finding):
    def careless_scenario(folder):
        session = make_session(folder)
        return Scenario(session, lambda: careless(session), NEW.__eq__)

    with pytest.raises(AssertionError, match=finding):
        sweep(fast_path, careless_scenario, fault)
