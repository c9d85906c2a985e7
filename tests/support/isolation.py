"""Keeps the suite away from the Claude Code of whoever runs it: config, login and program."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.scratch import Home

ROOT = Path(__file__).resolve().parents[2]
# Parallel workers start with the scratch HOME already set, and learn the real one from these.
OUTER_HOME = "TESTS_OUTER_HOME"
OUTER_CONFIG = "TESTS_OUTER_CONFIG"
STRIPPED = ("ANTHROPIC_", "CLAUDE", "CODEX_")
DECOY_STATUS = 97
DECOY = f"#!/bin/sh\necho 'Tests must not run the claude on PATH.' >&2\nexit {DECOY_STATUS}\n"
PATH_EVENTS = ("open", "os.", "shutil.", "glob.", "pathlib.", "sqlite3.connect", "subprocess.Popen")


def isolate() -> None:
    outer_home = os.environ.setdefault(OUTER_HOME, str(Path.home()))
    outer_config = os.environ.setdefault(OUTER_CONFIG, os.environ.get("CLAUDE_CONFIG_DIR", ""))
    for name in [name for name in os.environ if name.startswith(STRIPPED)]:
        del os.environ[name]
    # Printed commands are then the same whether or not the tool is installed.
    os.environ["CLAUDE_JSONL_COMPRESSOR_COMMAND"] = "cjc"

    scratch = Path(tempfile.mkdtemp(prefix="suite-"))
    owner = os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(scratch, ignore_errors=True))
    os.environ.update(Home.create(scratch / "home").env)
    decoy = scratch / "decoy" / "claude"
    decoy.parent.mkdir()
    decoy.write_text(DECOY)
    decoy.chmod(0o755)
    os.environ["PATH"] = f"{decoy.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"

    homes = {Path(outer_home), Path(outer_home).resolve()}
    private = [home / name for home in homes for name in (".claude", ".claude.json")]
    forbid([*private, Path(outer_config)] if outer_config else private)


def forbid(paths: list[Path]) -> None:
    """Fail the test that opens, lists or changes anything at or under `paths` in this process."""
    forbidden = tuple(map(as_prefix, paths))
    checkout = as_prefix(ROOT)  # A checkout installed as a skill lies inside the config folder.

    def audit(event, arguments):
        if not event.startswith(PATH_EVENTS) or event in ("os.putenv", "os.unsetenv"):
            return
        for argument in arguments:
            # A relative name may belong to a directory descriptor, which the event leaves out.
            if isinstance(argument, str | bytes | os.PathLike):
                name = os.fsdecode(argument)
                if not Path(name).is_absolute():
                    continue
                path = as_prefix(name)
                if path.startswith(forbidden) and not path.startswith(checkout):
                    # Not an Exception, so the code under test cannot swallow it.
                    pytest.fail(f"{event} reached the real Claude Code config: {name}")

    sys.addaudithook(audit)


def as_prefix(path: str | Path) -> str:
    # By name alone: resolving links would itself look inside the forbidden folder.
    return os.path.abspath(path) + os.sep  # noqa: PTH100
