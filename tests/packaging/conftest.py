import os
from pathlib import Path

import pytest

from tests.packaging.tools import make_stand_in
from tests.support.isolation import OUTER_HOME

PIP_SETTINGS = (".config/pip/pip.conf", "Library/Application Support/pip/pip.conf", ".pip/pip.conf")


@pytest.fixture(autouse=True)
def pip_settings(monkeypatch, tmp_path_factory):
    """A scratch HOME hides the pip settings that name a user's index and certificates."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTHON", raising=False)
    monkeypatch.setenv("PIP_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pip-cache"))
    for path in (Path(os.environ[OUTER_HOME], name) for name in PIP_SETTINGS):
        if path.is_file() and "PIP_CONFIG_FILE" not in os.environ:
            monkeypatch.setenv("PIP_CONFIG_FILE", str(path))


@pytest.fixture
def stand_in(tmp_path, monkeypatch, pip_settings):
    """A stand-in checkout, whose wheels are all that pip can see."""
    root = make_stand_in(tmp_path.resolve() / "a checkout")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", (root / "wheels").as_uri())
    return root
