"""Makes the dependencies importable: this Python's own, or a private copy of the locked ones.

A private environment is a folder of packages that takes the place of site-packages in this
process. It gets its name by one rename, so one that exists is complete.
"""

import hashlib
import itertools
import operator
import os
import re
import site
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from launcher.start import NAME, ROOT

# Each holds the runtime's packages too. One environment has them all, so it is set up once.
LOCKS = [ROOT / "requirements" / f"{extra}.txt" for extra in ("mcp", "anthropic")]
COMPARISONS = {">=": operator.ge, "<": operator.lt, "==": operator.eq}


def extra_for(arguments: Sequence[str]) -> str | None:
    if list(arguments[:1]) == ["mcp"]:
        return "mcp"
    spaced = ("--summarize-with", "anthropic") in itertools.pairwise(arguments)
    return "anthropic" if spaced or "--summarize-with=anthropic" in arguments else None


def provide(extra: str | None) -> list[str]:
    """Use what is there already. Returns the requirements that nothing meets."""
    if (folder := environment_folder()).is_dir():
        activate(folder)
        return []
    return [each for each in requirements(extra) if not is_installed(each)]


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


def environment_folder() -> Path:
    """One folder for each state of the locks and each kind of interpreter, whose wheels differ."""
    interpreter = f"{sysconfig.get_config_var('EXT_SUFFIX')} {sysconfig.get_platform()}"
    locked = b"".join(lock.read_bytes() for lock in LOCKS)
    digest = hashlib.sha256(interpreter.encode() + locked).hexdigest()
    return cache_folder() / NAME / "environments" / digest[:16]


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
