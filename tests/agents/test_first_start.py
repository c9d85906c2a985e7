"""A new user's first session, with a set-up that outlasts the client's patience."""

import fcntl
import sysconfig
import time

from launcher.dependencies import environment_folder
from tests.agents.mod import compactions, lines_shown, only_on_path
from tests.agents.shapes import varied
from tests.packaging.tools import bare_python
from tests.support.client import MockApi, converse
from tests.support.headless import Headless


def test_no_prompt_waits_and_all_works_once_it_is_done(plugin, home, tmp_path):
    session = home.install(varied().data())
    python = tmp_path / "starts python"  # As on Windows, there is no `python3`.
    python.write_text(f'#!/bin/sh\nexec "{bare_python(tmp_path / "bare")}" "$@"\n')
    python.chmod(0o755)
    folder = environment_folder()
    folder.parent.mkdir(parents=True)

    def prompts():
        with folder.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # This test is the slow set-up.
            yield "first"
            assert api.requests
            folder.symlink_to(sysconfig.get_path("purelib"))
        yield "/compact"

    with MockApi() as api:
        env = only_on_path(home, python=python) | {"PIP_NO_INDEX": "1"}
        args = ("--resume", session.stem, "--plugin-dir", plugin)
        events = converse(home, api, prompts(), *args, env=env)

    assert compactions(session) == ["ours"] and len(lines_shown(events)) == 1
    assert sorted(folder.parent.iterdir()) == [folder, folder.with_suffix(".lock")]


def test_the_set_up_begins_with_the_session_and_its_failure_is_told(plugin, home, tmp_path):
    env = only_on_path(home, python3=bare_python(tmp_path / "bare")) | {"PIP_NO_INDEX": "1"}

    with Headless(home, "--plugin-dir", str(plugin), env=env) as client:
        client.say("hello")
        deadline = time.monotonic() + 120
        while not client.shown and time.monotonic() < deadline:
            time.sleep(0.2)

    (line,) = client.shown
    assert line.startswith("The set-up failed") and line.endswith('cjc" --version')
