import fcntl
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.packaging.tools import (
    NAME,
    REPAIR,
    SETTING_UP,
    bare_python,
    find_python,
    preinstall,
    report,
    run,
    run_main_job,
    site_packages,
)
from tests.support.isolation import ROOT

EXTRAS = ["for_mcp", "for_anthropic"]


@pytest.fixture
def launcher(stand_in):
    return stand_in / "bin" / NAME


def environments(home):
    return [path for path in home.path.glob(f".cache/{NAME}/environments/*") if path.is_dir()]


def test_concurrent_first_starts_set_up_once_and_run_the_main_job(tmp_path, home):
    link = tmp_path / "link"
    link.symlink_to(ROOT / "bin" / NAME)
    python = bare_python(tmp_path / "python")
    decoy, *rest = os.get_exec_path()
    env = {"PATH": os.pathsep.join([decoy, str(python.parent), *rest])}
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda name: run_main_job(tmp_path / name, link, env=env), "abc"))
    assert sum(SETTING_UP in done.stderr for done in runs) == 1
    assert len(environments(home)) == 1

    later = run_main_job(tmp_path / "later", link, env=env | {"PIP_NO_INDEX": "1"})
    assert SETTING_UP not in later.stderr


def test_nothing_in_bin_has_a_generic_name():
    assert {path.name for path in (ROOT / "bin").iterdir()} == {NAME, "cjc", REPAIR}


@pytest.mark.parametrize(
    ("name", "entry"), [(NAME, "main"), ("cjc", "main"), (REPAIR, "repair_read_pages")]
)
def test_a_python_that_has_the_dependencies_is_used_as_it_is(stand_in, tmp_path, home, name, entry):
    python = bare_python(tmp_path / "python")
    preinstall(python, "base", "1.10")
    link = tmp_path / "link"
    link.symlink_to(stand_in / "bin" / name)
    arguments = ["exit", "3", "two words", "", "é$*"]
    done = run(link, *arguments, env={"PATH": python.parent}, cwd=home.project, status=3)
    seen = report(done)
    assert (seen["entry"], seen["arguments"], seen["base"]) == (entry, arguments, "1.10")
    assert seen["command"] == str(stand_in / "bin" / NAME)
    assert (done.stderr, environments(home)) == ("", [])


@pytest.mark.parametrize("version", ["1.9", "2.0"])
def test_a_dependency_out_of_range_gives_way_to_the_locked_one(launcher, tmp_path, version):
    python = bare_python(tmp_path / "python")
    preinstall(python, "base", version)
    env = {"PYTHONPATH": site_packages(python)}
    done = run(sys.executable, launcher, env=env, stdin="meant for the command")
    assert "base>=1.10" in done.stderr
    assert (report(done)["base"], report(done)["input"]) == ("1.12", "meant for the command")


def test_modules_in_the_working_directory_are_never_imported(launcher, home):
    for name in ("pip", "venv", "json", "base", "launcher", "claude_jsonl_compressor"):
        (home.project / f"{name}.py").write_text("raise SystemExit('imported from the cwd')")
    seen = report(run(sys.executable, launcher, cwd=home.project))
    assert not {"", ".", str(home.project)} & set(seen["path"])


@pytest.mark.parametrize(
    ("arguments", "extras"),
    [
        (["mcp"], EXTRAS),
        (["compress", "x", "--summarize-with", "anthropic"], EXTRAS),
        (["--summarize-with=anthropic"], EXTRAS),
        (["recall", "mcp", "anthropic"], []),
    ],
)
def test_a_missing_extra_is_set_up_when_it_is_asked_for(launcher, tmp_path, arguments, extras):
    python = bare_python(tmp_path / "python")
    preinstall(python, "base", "1.10")
    env = {"PYTHONPATH": site_packages(python)}
    assert report(run(sys.executable, launcher, *arguments, env=env))["extras"] == extras


def test_one_set_up_serves_everything(launcher, home):
    assert SETTING_UP in run(sys.executable, launcher, "list").stderr
    for arguments in (["mcp"], ["--summarize-with=anthropic"], ["hook"], ["hook", "--mod"]):
        done = run(sys.executable, launcher, *arguments)
        assert (report(done)["extras"], done.stderr) == (EXTRAS, "")
    assert len(environments(home)) == 1


def test_the_set_up_survives_the_end_of_the_server_and_its_children(launcher, home):
    with subprocess.Popen(
        [sys.executable, launcher, "mcp"], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        assert any(SETTING_UP in line for line in server.stderr)
        for child in psutil.Process(server.pid).children(recursive=True):
            child.kill()
        os.killpg(server.pid, signal.SIGKILL)

    assert SETTING_UP not in run(sys.executable, launcher).stderr
    assert len(environments(home)) == 1  # And no stage.


@pytest.mark.parametrize("flag", ["--prepare", "--mod"])
def test_the_mod_begins_the_set_up_and_does_not_wait(launcher, home, flag):
    run(sys.executable, launcher, env={"PIP_FIND_LINKS": home.project}, status=1)
    with next(home.path.glob(f".cache/{NAME}/environments/*.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # No set-up can end while this is held.
        assert run(sys.executable, launcher, "hook", flag, status=75).stdout == ""

    deadline = time.monotonic() + 120
    while not Path(lock.name).with_suffix("").is_dir():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_hook_never_sets_up_and_never_fails(launcher, stand_in, home):
    done = run(sys.executable, launcher, "hook")
    assert (done.stdout, done.stderr) == ("", "")
    assert not (home.path / ".cache" / NAME).exists()

    (stand_in / "pyproject.toml").write_text("[project]\ndependencies = []")  # An import fails.
    done = run(sys.executable, launcher, "hook")
    assert (done.stdout, done.stderr) == ("", "")


def test_a_failed_set_up_says_why_and_the_next_start_recovers(launcher, tmp_path, home):
    failed = run(sys.executable, launcher, env={"PIP_FIND_LINKS": tmp_path}, status=1)
    assert "base==1.12" in failed.stderr and "Traceback" not in failed.stderr
    assert (failed.stdout, environments(home)) == ("", [])

    lock = next(home.path.glob(f".cache/{NAME}/environments/*.lock"))
    lock.with_suffix(".stage-killed").mkdir()
    assert report(run(sys.executable, launcher))["base"] == "1.12"
    assert environments(home) == [lock.with_suffix("")]


def test_an_unusable_cache_folder_is_named(launcher, tmp_path):
    (tmp_path / "file").touch()
    failed = run(sys.executable, launcher, env={"XDG_CACHE_HOME": tmp_path / "file"}, status=1)
    assert str(tmp_path / "file") in failed.stderr and "Traceback" not in failed.stderr


def test_a_changed_lock_gets_a_new_environment(launcher, stand_in):
    run(sys.executable, launcher)
    (stand_in / "requirements" / "anthropic.txt").write_text("base==1.12\n")
    assert report(run(sys.executable, launcher))["extras"] == ["for_mcp"]


@pytest.mark.parametrize("version", ["3.6", "3.10"])
def test_an_old_python_hands_over_to_a_newer_one_or_says_so(launcher, tmp_path, version):
    old, env = find_python(version), {"PATH": tmp_path}
    failed = run(old, launcher, env=env, status=1)
    assert "3.11" in failed.stderr and len(failed.stderr.splitlines()) == 1
    assert run(old, launcher, "hook", env=env).stderr == ""

    python = bare_python(tmp_path / "python")
    preinstall(python, "base", "1.10")
    assert report(run(old, launcher, "x", env={"PATH": python.parent}))["arguments"] == ["x"]
