"""Drives the interactive client in a tmux server of its own, against the mock API.

with MockApi(script) as api, Terminal(home, api, resume=session_id) as terminal:
    terminal.send("edit the file")
    terminal.rewind("edit the file", code=True, conversation=False)
    terminal.exit()
"""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import psutil
import pytest

from tests.support.client import client_env, client_path
from tests.support.mock_api import API_KEY, MockApi
from tests.support.scratch import Home

TIMEOUT = 90
POLL = 0.05


class Terminal:
    """One run of the client, with edits accepted. Skips the test where tmux is absent."""

    def __init__(self, home: Home, api: MockApi, *args: str, resume: str | None = None) -> None:
        self.tmux = shutil.which("tmux") or pytest.skip("tmux is not installed")
        self.home, self.api = home, api
        self.session_id = resume or str(uuid.uuid4())
        self.args = ["--resume" if resume else "--session-id", self.session_id, *args]
        self.env = client_env(home, api) | {"LANG": "C.UTF-8", "SHELL": "/bin/sh"}

    def __enter__(self) -> "Terminal":
        self._skip_first_run_dialogs()
        # Not under the scratch home: a socket's path is limited to about 100 bytes.
        self.socket = Path(tempfile.mkdtemp(prefix="tmux-")) / "socket"
        command = shlex.join([str(client_path()), "--permission-mode", "acceptEdits", *self.args])
        window = ("-x", "160", "-y", "60", "-c", str(self.home.project))
        try:
            keep_last_screen = ("set-option", "-g", "remain-on-exit", "on", ";")
            start = ("new-session", "-d", *window, "-P", "-F", "#{pane_pid}", f"exec {command}")
            self.process = psutil.Process(int(self._tmux(*keep_last_screen, *start)))
            self.wait_until(lambda: self.typed() is not None, "the input box")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """End the client, as a crash would if it is still running."""
        if hasattr(self, "process") and self._running():
            self.process.kill()
        self._tmux("kill-server", check=False)
        shutil.rmtree(self.socket.parent)

    @property
    def session(self) -> Path:
        return self.home.sessions / f"{self.session_id}.jsonl"

    def screen(self, *, colors: bool = False) -> str:
        return self._tmux("capture-pane", "-pe" if colors else "-p").replace(
            "\N{NO-BREAK SPACE}", " "
        )

    def resize(self, width: int) -> None:
        self._tmux("resize-window", "-x", str(width))

    def press(self, *keys: str) -> None:
        self._tmux("send-keys", *keys)

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{self.screen()}"
            time.sleep(POLL)

    def wait_for(self, words: str) -> None:
        self.wait_until(lambda: words in self.screen(), repr(words))

    def submit(self, line: str) -> None:
        """Enter one short line, a slash command for example, without waiting for its effect."""
        self.press("C-e", "C-u")  # A rewind leaves the old prompt in the box.
        self.press("-l", "--", line)
        self.wait_until(lambda: self.typed() == line, f"{line!r} in the input box")
        self.press("Enter")

    def send(self, prompt: str) -> None:
        """Enter a prompt, and wait until its turn has ended and is on disk."""
        before = self._turns_ended()
        self.submit(prompt)
        self.wait_until(lambda: self._turns_ended() > before, "the end of the turn")

    def rewind(self, prompt: str, *, conversation: bool = True, code: bool = False) -> None:
        """Go back to just before the newest prompt whose first line holds `prompt`."""
        what = " and ".join(["code"] * code + ["conversation"] * conversation)
        self.submit("/rewind")
        self.wait_for("(current)")
        self._choose(lambda row: prompt in row, "Up")
        self.wait_for("Restore conversation")
        self._choose(lambda row: row.endswith(f". Restore {what}"), "Down")
        self.wait_until(
            lambda: "Restore conversation" not in self.screen() and self.typed() is not None,
            "the end of the rewind",
        )

    def summarize_up_to(self, prompt: str) -> None:
        self.submit("/rewind")
        self.wait_for("(current)")
        self._choose(lambda row: prompt in row, "Up")
        self.wait_for("Restore conversation")
        self._choose(lambda row: "Summarize up to here" in row, "Down")

    def exit(self) -> None:
        self.submit("/exit")
        self.wait_until(lambda: not self._running(), "the client to exit")

    def _choose(self, wanted: Callable[[str], bool], key: str) -> None:
        for _ in range(200):
            row = self._selected(self._menu())
            if wanted(row):
                return self.press("Enter")
            self.press(key)
            # Not any change: the menu fills in its details while it is shown.
            self.wait_until(
                lambda row=row: self._selected(self._menu()) not in (row, ""), "another row"
            )
        raise AssertionError(f"the menu has no such row:\n{self.screen()}")

    def _menu(self) -> str:
        return self.screen().rpartition("Rewind\n")[2]

    @staticmethod
    def _selected(menu: str) -> str:
        row = re.search(r"^ *❯ (.*)$", menu, re.MULTILINE)
        return row[1].strip() if row else ""

    def typed(self) -> str | None:
        """What the input box holds, or None while it is not shown."""
        boxes = re.findall(r"^─.*\n❯(.*(?:\n  .*)*)\n─", self.screen(), re.MULTILINE)
        return " ".join(boxes[-1].split()) if boxes else None

    def _turns_ended(self) -> int:
        # The screen cannot tell a finished turn from one that has yet to start; the file can.
        files = self.home.sessions.glob("*.jsonl")
        return sum(file.read_bytes().count(b'"subtype":"turn_duration"') for file in files)

    def _running(self) -> bool:
        try:
            return self.process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def _skip_first_run_dialogs(self) -> None:
        path = self.home.config / ".claude.json"
        settings = json.loads(path.read_bytes()) if path.exists() else {}
        settings["hasCompletedOnboarding"] = True
        settings["customApiKeyResponses"] = {"approved": [API_KEY], "rejected": []}
        settings["projects"] = {str(self.home.project): {"hasTrustDialogAccepted": True}}
        path.write_text(json.dumps(settings))

    def _tmux(self, *args: str, check: bool = True) -> str:
        command = [self.tmux, "-u", "-f", "/dev/null", "-S", self.socket, *args]
        done = subprocess.run(command, env=self.env, capture_output=True, encoding="utf-8")
        assert not (check and done.returncode), f"tmux failed: {done.stderr}"
        return done.stdout
