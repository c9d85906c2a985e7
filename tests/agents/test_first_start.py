"""A new user's first session, with a set-up that outlasts the client's patience."""

import fcntl
import json
import sysconfig
import time

from launcher.dependencies import environment_folder
from tests.agents.mod import compactions, lines_shown, only_on_path
from tests.agents.shapes import varied
from tests.packaging.tools import bare_python
from tests.support.client import MockApi, converse

SERVER_TOOL = "sessions__get_compaction_stats"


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
            assert SERVER_TOOL not in json.dumps(api.requests[-1])
            folder.symlink_to(sysconfig.get_path("purelib"))
        deadline = time.monotonic() + 120
        while SERVER_TOOL not in json.dumps(api.requests[-1]):
            assert time.monotonic() < deadline
            time.sleep(1)
            yield "is it there?"
        yield "/compact"

    with MockApi() as api:
        env = only_on_path(home, python=python) | {"PIP_NO_INDEX": "1"}
        args = ("--resume", session.stem, "--plugin-dir", plugin)
        events = converse(home, api, prompts(), *args, env=env)

    assert compactions(session) == ["ours"] and len(lines_shown(events)) == 1
    assert sorted(folder.parent.iterdir()) == [folder, folder.with_suffix(".lock")]
