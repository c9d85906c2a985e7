import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.packaging.tools import (
    NAME,
    REPAIR,
    bare_python,
    copy_project,
    preinstall,
    program,
    report,
    run,
    run_main_job,
)

OFFLINE = ("--offline", "--no-audit", "--no-fund", "--no-update-notifier")


@pytest.fixture
def node(stand_in, tmp_path, monkeypatch):
    """The command that starts the stand-in's Node launcher, with PYTHON set."""
    python = bare_python(tmp_path / "python")
    preinstall(python, "base", "1.10")
    monkeypatch.setenv("PYTHON", str(python))
    return [program("node"), stand_in / "npm" / f"{NAME}.js"]


def test_the_packed_package_installs_and_runs_both_commands(tmp_path):
    npm, source, prefix = program("npm"), copy_project(tmp_path / "source"), tmp_path / "prefix"
    (source / "launcher" / "__pycache__").mkdir()
    (source / "launcher" / "__pycache__" / "stale.pyc").touch()
    [packed] = json.loads(run(npm, "pack", "--json", *OFFLINE, cwd=source).stdout)
    files = {file["path"] for file in packed["files"]}
    assert {"SKILL.md", "requirements/mcp.txt", "requirements/anthropic.txt"} <= files
    assert not [path for path in files if path.startswith("tests/") or "__pycache__" in path]
    run(npm, "install", "--global", "--prefix", prefix, *OFFLINE, source / packed["filename"])

    command, env = prefix / "bin" / NAME, {"PYTHON": sys.executable}
    run_main_job(tmp_path / "job", command, env=env)
    assert packed["version"] in run(command, "--version", env=env).stdout
    run(command, "--no-such-flag", env=env, status=2)
    scan = ("--input", "examples/session.jsonl", "--scan-only")
    assert json.loads(run(prefix / "bin" / REPAIR, *scan, cwd=tmp_path / "job", env=env).stdout)


@pytest.mark.parametrize(("name", "entry"), [(NAME, "main"), (REPAIR, "repair_read_pages")])
def test_python_arguments_input_and_status_pass_through(node, tmp_path, name, entry):
    arguments = ["exit", "4", "two words", "", "--version", "é$*;"]
    seen = report(run(node[0], node[1].with_stem(name), *arguments, stdin="piped", status=4))
    assert (seen["entry"], seen["arguments"], seen["input"]) == (entry, arguments, "piped")
    assert seen["python"] == str(tmp_path / "python" / "bin" / "python")


@pytest.mark.parametrize(
    ("sent", "status"),
    [(signal.SIGINT, 42), (signal.SIGHUP, 41), (signal.SIGTERM, -signal.SIGTERM)],
)
def test_a_signal_reaches_python_and_its_end_comes_back(node, sent, status):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*node, "wait"], **pipes) as process:
        python = psutil.Process(int(process.stdout.readline()))
        process.send_signal(sent)
        assert process.wait(timeout=60) == status
        assert not python.is_running()


def test_without_python3_a_versioned_name_serves(node, tmp_path):
    folder = tmp_path / "python" / "bin"
    for link in list(folder.glob("python*")):
        link.unlink()
    (folder / "python3.12").symlink_to(sys.executable)
    assert report(run(*node, env={"PYTHON": "", "PATH": folder}))["base"] == "1.10"


@pytest.mark.parametrize("env", [{"PYTHON": "no-such-python"}, {"PYTHON": "", "PATH": "/absent"}])
def test_no_python_exits_127_with_one_line(node, env):
    done = run(*node, env=env, status=127)
    assert "PYTHON" in done.stderr and len(done.stderr.splitlines()) == 1
