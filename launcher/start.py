"""The way from a script in bin/ to the command line. Keep to syntax that Python 3.6 reads."""

import os
import sys
from pathlib import Path

NAME = "claude-jsonl-compressor"
ROOT = Path(__file__).resolve().parent.parent
OLDEST_PYTHON = (3, 11)
NEWER_PYTHONS = [f"python3.{minor}" for minor in range(11, 20)]
# The two calls that hooks/python.ts makes, and the status by which it knows to try later.
PREPARE, ASK = ["hook", "--prepare"], ["hook", "--mod"]
NOT_READY = 75


def start(entry_point: str) -> int:
    """Run the named function of the command line, and return its exit status."""
    arguments = sys.argv[1:]
    # A hook runs inside somebody's session, which it must never fail or hold up.
    is_hook = entry_point == "main" and arguments == ["hook"]
    if sys.version_info < OLDEST_PYTHON:
        restart_with_newer_python()
        found = sys.version.split()[0]
        problem = f"needs Python 3.11 or newer, and {sys.executable} is {found}."
        return 0 if is_hook else fail(f"{problem} Install a newer one and put it on PATH.")

    try:
        if not provide(arguments):
            return 0 if is_hook else NOT_READY if arguments in (PREPARE, ASK) else 1
        if arguments == PREPARE:
            return 0
        import claude_jsonl_compressor.cli as cli
    except KeyboardInterrupt:
        return 130
    except Exception:
        if is_hook:
            return 0
        raise
    os.environ["CLAUDE_JSONL_COMPRESSOR_COMMAND"] = str(ROOT / "bin" / NAME)
    status: int = getattr(cli, entry_point)()
    return status


def provide(arguments: "list[str]") -> bool:
    """Whether the dependencies can be imported now. Only a command waits for their set-up."""
    from launcher import dependencies

    extra = dependencies.extra_for(arguments)
    missing = dependencies.provide(extra)
    if not missing or arguments == ["hook"]:
        return not missing

    from launcher import set_up

    if arguments in (PREPARE, ASK):
        set_up.begin()
        return False
    fail(f"this Python lacks {', '.join(missing)}.")
    set_up.begin_and_wait()
    return not dependencies.provide(extra)


def restart_with_newer_python() -> None:
    """Many systems keep an old `python3` beside a newer one. Return only if there is none."""
    import shutil
    import subprocess

    probe = f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    quiet = subprocess.DEVNULL
    for python in filter(None, map(shutil.which, NEWER_PYTHONS)):
        # A version manager's shim is on PATH even when its Python is not selected.
        if not subprocess.call([python, "-I", "-c", probe], stdin=quiet, stderr=quiet):
            os.execv(python, [python, *sys.argv])


def fail(message: str) -> int:
    print(f"{NAME}: {message}", file=sys.stderr)
    return 1
