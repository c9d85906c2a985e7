"""Makes each filesystem step of a command fail in turn, in a real process.

    def scenario(folder):
        session = ...  # build a fresh session somewhere under `folder`
        return Scenario(session, run=lambda: main([...]), is_new=lambda content: ...)

    result = sweep(tmp_path, scenario, "kill")

A step is any call from Python into the system about a file, found by the profiler, so new code
is swept without being listed here. Each point runs in a forked child, as does its rerun.
"""

import errno
import io
import os
import re
import shutil
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

SIGNALS = {"kill": "SIGKILL", "sigint": "SIGINT", "sigterm": "SIGTERM"}
ERRORS = {"enospc": errno.ENOSPC, "eio": errno.EIO}
FAULTS = [*SIGNALS, *ERRORS]
SYSTEM_CALLS = {
    *("open", "close", "read", "pread", "write", "stat", "lstat", "fstat", "statvfs", "readlink"),
    *("listdir", "scandir", "mkdir", "rmdir", "link", "unlink", "remove", "rename", "replace"),
    *("chmod", "fchmod", "chown", "fchown", "utime", "fsync", "ftruncate", "sendfile"),
    *("flock", "fcntl"),
}
FILE_METHODS = {"read", "readinto", "readline", "readall", "write", "flush", "truncate", "close"}
FILES = (io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
CRASHED = 70
AT_ONCE = 8


@dataclass(frozen=True)
class Scenario:
    """`run` is called in a child, so it may set the environment. It returns an exit status."""

    session: Path
    run: Callable[[], int]
    is_new: Callable[[bytes], bool]
    backup_dir: Path | None = None
    rerun_statuses_once_replaced: tuple[int, ...] = (0,)
    """A second trim, say, finds nothing to gain."""


@dataclass(frozen=True)
class Change:
    """For a command that replaces no session, such as a fork.

    `state` asserts that all is whole, and says "old" or "new". `settled` asserts what must hold
    after a rerun, which is made only in the states of `rerun_when`.
    """

    run: Callable[[], int]
    state: Callable[[], str]
    settled: Callable[[], None]
    rerun_when: tuple[str, ...] = ("old",)


@dataclass(frozen=True)
class Result:
    steps: list[str]
    outcomes: Counter
    """How often each (exit status, "old" or "new") was seen. A signal's status is negative."""


def sweep(
    folder: Path, scenario: Callable[[Path], Scenario | Change], fault: str, stride=1
) -> Result:
    steps = _steps(folder / "survey", scenario)
    # Whatever the stride, those that change a name, and the last.
    naming = [
        n for n, step in enumerate(steps) if step.startswith(("link ", "unlink ", "replace "))
    ]
    numbers = sorted({*range(0, len(steps), stride), *naming, len(steps) - 1})
    outcomes = Counter()
    for start in range(0, len(numbers), AT_ONCE):
        batch = numbers[start : start + AT_ONCE]
        points = [_point(folder / str(n), scenario, f"{fault} at {n}, {steps[n]}") for n in batch]
        children = [p.start(_injector(fault, n, p)) for n, p in zip(batch, points, strict=True)]
        for point, status in zip(points, list(map(_wait, children)), strict=True):
            outcomes[status, point.judge(fault, status)] += 1
        reruns = [point.rerun() for point in points]
        for point, status in zip(points, list(map(_wait, reruns)), strict=True):
            point.judge_rerun(status)
            shutil.rmtree(point.folder)
    return Result(steps, outcomes)


def _point(folder, scenario, label):
    folder.mkdir(parents=True)
    built = scenario(folder)
    return (_Point if isinstance(built, Change) else _Replacing)(folder, built, label)


class _Point:
    def __init__(self, folder, scenario, label):
        self.folder, self.scenario, self.label = folder, scenario, label
        self.log, self.fired = folder / "child.log", folder / "fired"

    def start(self, profiler, afterwards=lambda: None):
        if child := os.fork():
            return child
        status = CRASHED
        try:
            sys.stdout = sys.stderr = self.log.open("a", buffering=1)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            sys.setprofile(profiler)
            status = self.scenario.run()
            sys.setprofile(None)
            afterwards()
        except SystemExit as stop:
            status = stop.code or 0
        except BaseException:
            sys.setprofile(None)
            traceback.print_exc()
        finally:
            os._exit(status if isinstance(status, int) else CRASHED)

    def judge(self, fault, status):
        self._require(self.fired.exists(), "the fault was never reached")
        self.state = self._state()
        truthful = {"old": (1, 4), "new": (0, 3, 4)}[self.state]
        if fault in SIGNALS:
            truthful = (-signal.SIGKILL,) if fault == "kill" else set(truthful) - {4}
        self._require(status in truthful, f"exit {status} with the {self.state} file in place")
        return self.state

    def rerun(self):
        return self.start(None) if self.state in self.scenario.rerun_when else None

    def judge_rerun(self, status):
        self._require(not status and self._state() == "new", f"the rerun exited {status}")
        self._labelled(self.scenario.settled)

    def _state(self):
        return self._labelled(self.scenario.state)

    def _labelled(self, check):
        try:
            return check()
        except AssertionError as error:
            error.add_note(f"{self.label}\n{self.log.read_text()}")
            raise

    def _require(self, condition, problem):
        assert condition, f"{self.label}: {problem}\n{self.log.read_text()}"


class _Replacing(_Point):
    def __init__(self, folder, scenario, label):
        super().__init__(folder, scenario, label)
        self.session = scenario.session
        self.old, self.mode = self.session.read_bytes(), self.session.stat().st_mode
        self.neighbours = self._files()

    def judge(self, fault, status):
        state = super().judge(fault, status)
        if status == 1:
            self._require(not self._linked_backups(), "a refusal left a link to the live file")
        return state

    def rerun(self):
        return self.start(None)

    def judge_rerun(self, status):
        allowed = self.scenario.rerun_statuses_once_replaced if self.state == "new" else (0,)
        self._require(status in allowed, f"the rerun exited {status}")
        self._require(self._state() == "new", "the rerun did not replace the session")
        debris = self._files() - self.neighbours - set(self._backups())
        self._require(not debris and not self._linked_backups(), f"debris: {debris}")

    def _state(self):
        self._require(self.session.exists(), "the session is gone")
        self._require(self.session.stat().st_mode == self.mode, "the mode changed")
        backups = [path.read_bytes() for path in self._backups()]
        whole = all(content == self.old or self.scenario.is_new(content) for content in backups)
        self._require(whole, "a backup is torn")
        if (content := self.session.read_bytes()) == self.old:
            return "old"
        self._require(self.scenario.is_new(content), "the session is neither old nor new")
        self._require(self.old in backups, "the old bytes are gone")
        return "new"

    def _files(self):
        folders = {self.session.parent, self.scenario.backup_dir or self.session.parent}
        return {path for folder in folders if folder.exists() for path in folder.iterdir()}

    def _backups(self):
        name = re.escape(self.session.name) + r"\.backup\d*"
        return [path for path in self._files() - self.neighbours if re.fullmatch(name, path.name)]

    def _linked_backups(self):
        return [path for path in self._backups() if path.samefile(self.session)]


def _steps(folder, scenario):
    point, steps = _point(folder, scenario, "survey"), []
    listing = folder / "steps"
    status = _wait(
        point.start(_on_step(steps.append), lambda: listing.write_text("\n".join(steps)))
    )
    assert status == 0, f"the command fails with no fault:\n{point.log.read_text()}"
    return listing.read_text().split("\n")


def _injector(fault, number, point):
    seen = count()

    def step(_):
        if next(seen) == number:
            point.fired.touch()
            if fault in ERRORS:
                raise OSError(ERRORS[fault], os.strerror(ERRORS[fault]))
            os.kill(os.getpid(), getattr(signal, SIGNALS[fault]))

    return _on_step(step)


def _on_step(action):
    def profiler(frame, event, function):
        if event == "c_call" and _is_step(function) and not _is_importing(frame):
            place = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
            action(f"{function.__name__} in {place}")

    return profiler


def _is_step(function):
    if isinstance(function.__self__, FILES):
        return function.__name__ in FILE_METHODS
    return function.__name__ in SYSTEM_CALLS and function.__module__ in (
        "posix",
        "fcntl",
        "io",
        "_io",
    )


def _is_importing(frame):
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _wait(child):
    return child and os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
