"""The fault sweep over the whole command line, from reading the session to printing."""

import os

import pytest

from claude_jsonl_compressor.cli import main
from tests.support.builder import OTHER_SESSION, SESSION, Builder
from tests.support.cli import EXAMPLE, REPLACE, cjc
from tests.support.cli import run as run_quietly
from tests.support.scratch import Home
from tests.transaction.sweep import FAULTS, Change, Scenario, sweep

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the sweep forks")
# The transaction's own sweep takes every step on every run; this one does with SWEEP_STRIDE=1.
STRIDE = int(os.environ.get("SWEEP_STRIDE", "17"))


def is_new(content):
    last = content.splitlines()[-1]
    return b"compact_boundary" in content and b"last-prompt" in last and content.endswith(b"}\n")


def forking(folder):
    home = Home.create(folder / "home")
    old = Builder().turns(2, size=9000).data()
    session, history = home.install(old), home.config / "file-history"
    fork = session.with_stem(OTHER_SESSION)
    twin = home.sessions / "earlier.jsonl.backup"
    twin.touch(0o600)
    twin.write_bytes(old)
    (history / SESSION).mkdir(parents=True)
    (history / SESSION / "a@v1").write_bytes(b"checkpoint")

    def run():
        os.environ.update(home.env)
        flags = ("--deterministic-summary", "--fork", "--target-session-id", OTHER_SESSION)
        return main(["compress", str(session), *flags])

    def state():
        backups = list(home.sessions.glob(f"{fork.name}.backup*"))
        assert {path.read_bytes() for path in [session, twin, *backups]} == {old}
        assert session.stat().st_nlink == 1
        assert (history / SESSION / "a@v1").read_bytes() == b"checkpoint"
        if not fork.exists():
            return "old"
        assert backups and is_new(fork.read_bytes())
        return "new"

    def settled():
        assert main_in(home, "clean", "--delete") == 0 and state() == "new"
        assert not list(home.sessions.glob(".*"))

    return Change(run, state, settled)


def main_in(home, *arguments):
    return run_quietly(*arguments, "--root", home.config / "projects").status


def scenario(folder):
    home = Home.create(folder / "home")
    session = home.install(Builder().turns(2, size=9000).data())

    def run():
        os.environ.update(home.env)
        return main(["compress", str(session), "--deterministic-summary", *REPLACE])

    return Scenario(session, run, is_new, rerun_statuses_once_replaced=(0, 1))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("destination", [scenario, forking], ids=["replace", "fork"])
def test_each_step_of_compress_can_fail(destination, fault, tmp_path):
    cjc("compress", EXAMPLE, "--deterministic-summary", "--dry-run")  # Imports, once for all forks.
    result = sweep(tmp_path, destination, fault, STRIDE)

    print(fault, len(result.steps), "steps:", dict(result.outcomes))
    assert {state for _, state in result.outcomes} == {"old", "new"}
