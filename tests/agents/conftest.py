import os
import sys
from pathlib import Path

import pytest

from tests.agents.mod import copy_plugin, option, using


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    return copy_plugin(tmp_path_factory.mktemp("plugin with space"))


@pytest.fixture
def hooks_only(plugin):
    """The client's arguments for a plugin that leaves the compaction to it."""
    return (*using(plugin), *option("client"))


@pytest.fixture(autouse=True)
def python_with_the_dependencies(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
