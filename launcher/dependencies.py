"""Makes the dependencies importable: this Python's own, or a private copy of the locked ones.

A private environment is a folder of packages that takes the place of site-packages in this
process. It gets its name by one rename, so one that exists is complete.
"""

import hashlib
import itertools
import operator
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from launcher.start import NAME, ROOT

# Each has a lock in requirements/ that holds the runtime's packages too.
EXTRAS = ("mcp", "anthropic")
COMPARISONS = {">=": operator.ge, "<": operator.lt, "==": operator.eq}


class SetupError(Exception):
    """The dependencies are not there and could not be installed."""


def extra_for(arguments: Sequence[str]) -> str | None:
    if list(arguments[:1]) == ["mcp"]:
        return "mcp"
    spaced = ("--summarize-with", "anthropic") in itertools.pairwise(arguments)
    return "anthropic" if spaced or "--summarize-with=anthropic" in arguments else None


def provide(extra: str | None, *, may_install: bool) -> None:
    locks = [extra] if extra else ["runtime", *EXTRAS]
    try:
        for folder in map(environment_folder, locks):
            if folder.is_dir():
                return activate(folder)
        missing = [each for each in requirements(extra) if not is_installed(each)]
        if not missing:
            return None
        if not may_install:
            raise SetupError(f"{', '.join(missing)} not installed")
        return activate(set_up(locks[0], missing))
    except OSError as error:
        raise SetupError(
            f"could not set up its dependencies: {error}\n"
            f"Make the cache folder writable, or install the tool with: pip install {ROOT}"
        ) from error


def requirements(extra: str | None) -> list[str]:
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return [*project["dependencies"], *(project["optional-dependencies"][extra] if extra else [])]


def is_installed(requirement: str) -> bool:
    """Judge a plain requirement such as `name>=1.2,<2`, for which `packaging` may be absent."""
    from importlib import metadata

    try:
        installed = release(metadata.version(re.split(r"[^\w.-]", requirement)[0]) or "")
    except metadata.PackageNotFoundError:
        return False
    bounds = re.findall(r"(>=|<|==)\s*([\d.]+)", requirement)
    return all(COMPARISONS[sign](installed, release(bound)) for sign, bound in bounds)


def release(version: str) -> list[int]:
    numbers = re.findall(r"\d+", re.split(r"[^\d.]", version)[0])
    return [*map(int, numbers), 0, 0, 0, 0][:4]


def lock_file(lock: str) -> Path:
    return ROOT / "requirements" / f"{lock}.txt"


def environment_folder(lock: str) -> Path:
    """One folder for each lock and each kind of interpreter, whose wheels differ."""
    interpreter = f"{sysconfig.get_config_var('EXT_SUFFIX')} {sysconfig.get_platform()}"
    digest = hashlib.sha256(interpreter.encode() + lock_file(lock).read_bytes()).hexdigest()
    return cache_folder() / NAME / "environments" / f"{lock}-{digest[:16]}"


def cache_folder() -> Path:
    chosen = Path(os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME", ""))
    if chosen.is_absolute():
        return chosen
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")


def activate(folder: Path) -> None:
    shared = {*site.getsitepackages(), site.getusersitepackages()}
    sys.path[:] = [entry for entry in sys.path if entry not in shared]
    sys.path.insert(1, str(folder))  # After the checkout, before PYTHONPATH.
    site.addsitedir(str(folder))


def set_up(lock: str, missing: Sequence[str]) -> Path:
    folder = environment_folder(lock)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with exclusively(folder.with_suffix(".lock")):
        if folder.is_dir():
            return folder
        print(
            f"{NAME}: this Python lacks {', '.join(missing)}.\n"
            f"Setting up a private environment in {folder} (once; needs the network).",
            file=sys.stderr,
        )
        prefix = f"{folder.name}.stage-"
        for left_by_a_kill in folder.parent.glob(f"{prefix}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as stage:
            install(lock_file(lock), Path(stage)).rename(folder)
    return folder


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


def install(lock: Path, stage: Path) -> Path:
    from importlib.util import find_spec

    python, packages = Path(sys.executable), stage / "packages"
    if find_spec("pip") is None:
        remedy = "Install pip or venv for this Python (on Debian and Ubuntu: python3-venv)."
        run_module(python, ["venv", str(stage / "pip")], remedy)
        python = stage / "pip" / ("Scripts" if os.name == "nt" else "bin") / "python"
    options = ["--quiet", "--no-input", "--no-deps", "--disable-pip-version-check"]
    remedy = "Check the network and pip's settings, then run the command again."
    run_module(python, ["pip", "install", *options, f"--target={packages}", f"-r{lock}"], remedy)
    return packages


def run_module(python: Path, arguments: Sequence[str], remedy: str) -> None:
    # -E and -P keep the working directory off sys.path. Our own standard input and output
    # may be carrying a protocol, so the child gets neither.
    done = subprocess.run(
        [python, "-E", "-P", "-m", *arguments],
        env={**os.environ, "PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        said = "".join(f"  {line}\n" for line in done.stdout.strip().splitlines()[-10:])
        raise SetupError(f"could not set up its dependencies; {arguments[0]} said:\n{said}{remedy}")
