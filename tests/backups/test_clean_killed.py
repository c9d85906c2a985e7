"""The fault sweep over `clean --delete`, and over bringing a session back."""

import os
import shutil

import pytest

from claude_jsonl_compressor.cli import main
from tests.backups.test_clean import unreachable_rounds
from tests.backups.work import backups_under, grow, snapshot, start, trim
from tests.support.marks import needs_fork
from tests.transaction.sweep import Change, sweep

pytestmark = needs_fork
STRIDE = int(os.environ.get("SWEEP_STRIDE", "37"))


def copied(home, folder):
    """The recorded paths then lead nowhere, so sources are found by their bytes."""
    return shutil.copytree(home.path / "model", folder / "projects" / "p")


@pytest.mark.parametrize("fault", ["kill", "sigterm", "eio"])
def test_each_step_of_clean_can_fail(home, tmp_path, fault):
    live, gone = start(home, 1), start(home, 1)
    spare = [snapshot(live)]
    grow(live), trim(live), snapshot(live)
    spare += [trim(gone), (grow(gone), trim(gone))[1], snapshot(gone)]
    gone.unlink()
    model = home.sessions.rename(home.path / "model")
    before = {path.name: path.read_bytes() for path in model.iterdir()}
    after = before.keys() - {path.name for path in spare}

    def scenario(folder):
        project = copied(home, folder)

        def state():
            now = {path.name: path.read_bytes() for path in project.glob("[!.]*")}
            assert now.items() <= before.items() and now.keys() >= after
            assert all(unreachable_rounds(path) == [] for path in backups_under(project))
            return "old" if now == before else "new"

        def settled():
            assert {path.name for path in project.iterdir()} == after

        def run():
            os.environ["CLAUDE_CONFIG_DIR"] = str(folder)
            return main(["clean", "--delete", "--orphans"])

        return Change(run, state, settled, rerun_when=("old", "new"))

    result = sweep(tmp_path, scenario, fault, STRIDE)

    print(fault, len(result.steps), "steps:", dict(result.outcomes))
    assert {state for _, state in result.outcomes} == {"old", "new"}
    assert fault != "eio" or result.outcomes[4, "new"] == len(spare)


@pytest.mark.parametrize("fault", ["kill", "sigterm", "enospc"])
def test_each_step_of_bringing_a_session_back_can_fail(home, tmp_path, fault):
    session = start(home, 1)
    old, backup = session.read_bytes(), snapshot(session)
    session.unlink()
    home.sessions.rename(home.path / "model")

    def scenario(folder):
        project = copied(home, folder)

        def state():
            assert {path.read_bytes() for path in project.glob("[!.]*")} == {old}
            assert (project / backup.name).stat().st_nlink == 1
            return "new" if (project / session.name).exists() else "old"

        arguments = ["restore", session.stem, "--root", str(project.parent)]
        return Change(lambda: main(arguments), state, state)

    result = sweep(tmp_path, scenario, fault, STRIDE)

    print(fault, len(result.steps), "steps:", dict(result.outcomes))
    assert {state for _, state in result.outcomes} == {"old", "new"}
