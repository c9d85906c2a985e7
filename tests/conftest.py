import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import client, slow
from tests.support.isolation import isolate
from tests.support.scratch import Home

isolate()
# A run started in the background ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The pinned client, and the terminal that drives it, are run on Linux only.
collect_ignore_glob = ["*_client.py"] if sys.platform == "win32" else []

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # Before -m selects by the markers.
def pytest_collection_modifyitems(items):
    for item in items:
        for marker in slow.markers_for(item):
            item.add_marker(marker)


@pytest.hookimpl(tryfirst=True)  # Before the test's fixtures.
def pytest_runtest_setup(item):
    client.may_start = any(marker.name in slow.MARKERS for marker in item.iter_markers())


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """A fresh home for each test, outside its `tmp_path`. Hypothesis examples share one."""
    scratch = Home.create(Path(tempfile.mkdtemp(prefix="h", dir=tmp_path_factory.getbasetemp())))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in scratch.env.items():
            patch.setenv(name, value)
        yield scratch
