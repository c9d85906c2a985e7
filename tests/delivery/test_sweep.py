"""The fault sweep over the whole command line, from reading the session to printing."""

import os

import pytest

from claude_jsonl_compressor.cli import main
from tests.support.builder import Builder
from tests.support.cli import EXAMPLE, REPLACE, cjc
from tests.support.scratch import Home
from tests.transaction.sweep import FAULTS, Scenario, sweep

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the sweep forks")
# The transaction's own sweep takes every step on every run; this one does with SWEEP_STRIDE=1.
STRIDE = int(os.environ.get("SWEEP_STRIDE", "7"))


def scenario(folder):
    home = Home.create(folder / "home")
    session = home.install(Builder().turns(2, size=9000).data())

    def run():
        os.environ.update(home.env)
        return main(["compress", str(session), "--deterministic-summary", *REPLACE])

    def is_new(content):
        last = content.splitlines()[-1]
        return (
            b"compact_boundary" in content and b"last-prompt" in last and content.endswith(b"}\n")
        )

    return Scenario(session, run, is_new, rerun_statuses_once_replaced=(0, 1))


@pytest.mark.parametrize("fault", FAULTS)
def test_each_step_of_compress_can_fail(fault, tmp_path):
    cjc("compress", EXAMPLE, "--deterministic-summary", "--dry-run")  # Imports, once for all forks.
    result = sweep(tmp_path, scenario, fault, STRIDE)

    print(fault, len(result.steps), "steps:", dict(result.outcomes))
    assert {state for _, state in result.outcomes} == {"old", "new"}
