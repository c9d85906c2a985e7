import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.cli import ROOT

PLUGIN_FILES = (
    ".claude-plugin",
    "SKILL.md",
    "bin",
    "claude_jsonl_compressor",
    "hooks",
    "launcher",
    "pyproject.toml",
    "requirements",
    "schemas",
)


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    """The checkout, less the test environment that an install would copy too."""
    folder = tmp_path_factory.mktemp("plugin with space")
    for name in PLUGIN_FILES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


@pytest.fixture(autouse=True)
def python_with_the_dependencies(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
