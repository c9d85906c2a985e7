"""Interpreters, copies of the project and the main job, for the tests of each way to install."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import pytest

from tests.support.isolation import OUTER_HOME, ROOT

NAME = "claude-jsonl-compressor"
REPAIR = "claude-jsonl-repair-read-pages"
SETTING_UP = "Setting up"
MAIN_JOB = [
    *("compress", "examples/session.jsonl"),
    *("--model-summary", "examples/summary.md"),
    *("--output", "out/session.jsonl"),
]
STAND_IN_CLI = """
import json, os, signal, sys
import base

def main(entry="main"):
    arguments = sys.argv[1:]
    if arguments == ["wait"]:
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, _: sys.exit(40 + number))
        print(os.getpid(), flush=True)
        sys.stdin.read()
    extras = [name for name in ("for_mcp", "for_anthropic") if importable(name)]
    print(json.dumps({
        "entry": entry, "arguments": arguments, "base": base.VERSION, "extras": extras,
        "input": sys.stdin.read(), "path": sys.path, "python": sys.executable,
        "command": os.environ["CLAUDE_JSONL_COMPRESSOR_COMMAND"],
    }))
    return int(arguments[1]) if arguments[:1] == ["exit"] else 0

def repair_read_pages():
    return main("repair_read_pages")

def importable(name):
    from importlib.util import find_spec
    return find_spec(name) is not None
"""
STAND_IN_PROJECT = """
[project]
dependencies = ["base>=1.10,<2"]
optional-dependencies = { mcp = ["for_mcp>=1"], anthropic = ["for_anthropic>=1"] }
"""


def run(*command, cwd=None, env=None, stdin="", status=0):
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=400,
    )
    assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
    return done


def report(done):
    """What the stand-in command line saw."""
    return json.loads(done.stdout)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@cache
def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path(os.environ[OUTER_HOME], ".pyenv"))
    on_path = (Path(folder, f"python{version}") for folder in os.get_exec_path())
    probe = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    for python in (*pyenv.glob(f"versions/{version}.*/bin/python"), *on_path, sys.executable):
        if os.access(python, os.X_OK):
            said = subprocess.run([python, "-c", probe], capture_output=True, text=True).stdout
            if said.startswith(f"{version} "):
                return Path(said.strip().split(" ", 1)[1])
    pytest.skip(f"Python {version} is neither on PATH nor under pyenv")


def bare_python(folder, python=sys.executable):
    """An interpreter with no package at all, pip included."""
    run(python, "-m", "venv", "--without-pip", folder)
    return folder / "bin" / "python"


def site_packages(python):
    return next(python.parent.parent.glob("lib/*/site-packages"))


def copy_project(target):
    """The working tree as a clone would have it, uncommitted changes included."""
    clutter = (".git", ".venv", ".*_cache", ".hypothesis", "__pycache__", "out", "node_modules")
    return shutil.copytree(ROOT, target, ignore=shutil.ignore_patterns(*clutter))


def write_wheel(folder, name, version):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in files.items():
            wheel.writestr(member, content)
    return path


def preinstall(python, name, version):
    with zipfile.ZipFile(write_wheel(python.parent.parent, name, version)) as wheel:
        wheel.extractall(site_packages(python))


def make_stand_in(root):
    """The real launchers around a command line that reports what it got, with tiny dependencies."""
    for folder in ("bin", "launcher", "npm"):
        shutil.copytree(ROOT / folder, root / folder)
    for folder in ("claude_jsonl_compressor", "requirements", "wheels"):
        (root / folder).mkdir()
    (root / "claude_jsonl_compressor" / "__init__.py").touch()
    (root / "claude_jsonl_compressor" / "cli.py").write_text(STAND_IN_CLI)
    (root / "pyproject.toml").write_text(STAND_IN_PROJECT)
    write_wheel(root / "wheels", "base", "1.12")
    for extra in ("mcp", "anthropic"):
        write_wheel(root / "wheels", f"for_{extra}", "1.0")
        (root / "requirements" / f"{extra}.txt").write_text(f"base==1.12\nfor_{extra}==1.0\n")
    return root


def run_main_job(folder, *command, env=None):
    """Compress the example in `folder`, outside the checkout, and check what came out."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    done = run(*command, *MAIN_JOB, cwd=folder, env=env)
    output = (folder / "out" / "session.jsonl").read_bytes()
    records = [json.loads(line) for line in output.splitlines()]
    assert sum(bool(record.get("isCompactSummary")) for record in records) == 1
    assert len(output) < (ROOT / "examples" / "session.jsonl").stat().st_size
    return done
