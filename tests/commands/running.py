"""Runs the program as a process of its own, as a user who has not installed it would."""

import os
import subprocess
import sys

from tests.support.cli import ROOT
from tests.support.marks import WINDOWS

PROGRAM = [sys.executable, "-m", "claude_jsonl_compressor"]


def environment(**more):
    inherited = {k: v for k, v in os.environ.items() if k != "CLAUDE_JSONL_COMPRESSOR_COMMAND"}
    return inherited | {"PYTHONPATH": str(ROOT)} | more


def spawn(*arguments, program=PROGRAM, cwd=None, **variables):
    command, env = [*program, *map(str, arguments)], environment(**variables)
    return subprocess.run(command, capture_output=True, env=env, cwd=cwd, stdin=subprocess.DEVNULL)


def paste(line, cwd=None):
    """Into sh, or on Windows into cmd."""
    command = f'cmd /s /c "{line}"' if WINDOWS else ["sh", "-c", line]
    done = subprocess.run(
        command, capture_output=True, env=environment(), cwd=cwd, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, (line, done.stdout, done.stderr)
    return done.stdout.decode()
