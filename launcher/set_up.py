"""Installs the private environment, in a process that outlives whoever asked for it.

Claude Code ends an MCP server that takes 30 seconds to start, and a slow network takes longer.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from launcher.dependencies import LOCKS, environment_folder
from launcher.start import NAME, ROOT

ISOLATED = ("-E", "-P")  # Keeps the working directory off sys.path.
FAILED = "could not set up its dependencies"


class SetupError(Exception):
    """The dependencies could not be installed."""


def begin() -> None:
    spawn("detach", subprocess.DEVNULL).wait()


def begin_and_wait() -> None:
    """Its messages come through a pipe: our own streams may close, or be carrying a protocol."""
    with spawn("detach", subprocess.PIPE) as process:
        for line in process.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)


def spawn(step: str, output: int) -> "subprocess.Popen[str]":
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r}); import {__name__} as m; m.{step}()"
    return subprocess.Popen(
        [sys.executable, *ISOLATED, "-X", "utf8", "-c", program],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def detach() -> None:
    """With this parent gone, ending the caller's tree of processes leaves the set-up running."""
    spawn("run", sys.stdout.fileno())


def run() -> None:
    try:
        set_up(environment_folder())
    except SetupError as error:
        say(str(error))
    except OSError as error:
        remedy = f"Make the cache folder writable, or install the tool with: pip install {ROOT}"
        say(f"{FAILED}: {error}\n{remedy}")


def say(message: str) -> None:
    with suppress(OSError):  # Nobody may be listening any more.
        os.write(1, f"{NAME}: {message}\n".encode(errors="replace"))


def set_up(folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with exclusively(folder.with_suffix(".lock")):
        if folder.is_dir():
            return
        say(f"Setting up a private environment in {folder} (once; needs the network).")
        prefix = f"{folder.name}.stage-"
        for left_by_a_kill in folder.parent.glob(f"{prefix}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as stage:
            install(Path(stage)).rename(folder)


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """The system drops this lock when its holder dies, so it is never stale."""
    with path.open("ab") as file:
        if sys.platform == "win32":
            import msvcrt

            while True:
                with suppress(OSError):  # Each attempt gives up after ten seconds.
                    msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    break
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def install(stage: Path) -> Path:
    from importlib.util import find_spec

    python, packages = Path(sys.executable), stage / "packages"
    if find_spec("pip") is None:
        remedy = "Install pip or venv for this Python (on Debian and Ubuntu: python3-venv)."
        run_module(python, ["venv", str(stage / "pip")], remedy)
        python = stage / "pip" / ("Scripts" if os.name == "nt" else "bin") / "python"
    options = ["--quiet", "--no-input", "--no-deps", "--disable-pip-version-check"]
    options += [f"--target={packages}", *(f"-r{lock}" for lock in LOCKS)]
    if not os.environ.get("PYTHONDONTWRITEBYTECODE"):
        options.append("--no-compile")  # Python compiles the few modules that we use.
    remedy = "Check the network and pip's settings, then run the command again."
    run_module(python, ["pip", "install", *options], remedy)
    return packages


def run_module(python: Path, arguments: Sequence[str], remedy: str) -> None:
    done = subprocess.run(
        [python, *ISOLATED, "-m", *arguments],
        env={**os.environ, "PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    if done.returncode:
        said = "".join(f"  {line}\n" for line in done.stdout.strip().splitlines()[-10:])
        raise SetupError(f"{FAILED}; {arguments[0]} said:\n{said}{remedy}")
