"""Which sessions are open, from the `<config>/sessions/<pid>.json` files of running clients."""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...errors import FileAccessError
from ..transcript.parsing import Json, as_text
from .environment import Environment, config_folders, spellings
from .errors import SessionOpen
from .head_and_tail import read_object

# Process start times are computed from the boot time, which moves when the clock is set.
_CLOCK_SLACK_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Holder:
    pid: int
    entry: Path
    is_elsewhere: bool
    """In a container or on a machine that shares the folder, so it cannot be seen from here."""


class Registry:
    """The client's list of open sessions. Each config folder's entries are read once."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._entries: dict[Path, dict[Path, Json]] = {}

    def holder(self, session: Path) -> Holder | None:
        ids = [path.stem.lower() for path in spellings(self._env.absolute(session))]
        for config in config_folders(session, self._env):
            for path, entry in self._entries_in(config).items():
                pid = entry.get("pid")
                if str(entry.get("sessionId")).lower() not in ids or type(pid) is not int:
                    continue
                if (is_elsewhere := _is_elsewhere(entry)) or _is_running(pid, entry):
                    return Holder(pid, path, is_elsewhere)
        return None

    def _entries_in(self, config: Path) -> dict[Path, Json]:
        if config not in self._entries:
            try:
                files = list((config / "sessions").iterdir())
            except (FileNotFoundError, NotADirectoryError):
                files = []
            except OSError as error:
                raise FileAccessError(
                    f"Could not tell which sessions are open: {error}.",
                    remedy="Make that folder readable, or use --fork.",
                ) from error
            self._entries[config] = {f: read_object(f) for f in files if f.suffix == ".json"}
        return self._entries[config]


def callers_session(env: Environment) -> str | None:
    """Return the id of the session that the client which started this process has open now.

    A long-lived process cannot go by its environment, which /clear and /resume leave as it was.
    """
    import psutil

    with suppress(psutil.Error, OSError):
        for parent in psutil.Process().parents():
            entry = read_object(env.config_dir / "sessions" / f"{parent.pid}.json")
            if entry and not _is_elsewhere(entry) and _is_running(parent.pid, entry):
                return as_text(entry.get("sessionId")) or None
    return None


def require_closed(session: Path, env: Environment) -> None:
    holder = Registry(env).holder(session)
    if holder is None:
        return
    cause = f"Session {session.stem} is open in Claude Code (process {holder.pid})."
    if holder.is_elsewhere:
        cause += (
            " That process is in another container or on another machine;"
            f" if you know that it has ended, delete {holder.entry}."
        )
    raise SessionOpen(
        cause,
        remedy="Exit Claude Code or type /clear there, run this again, and come back with "
        f"/resume {session.stem}. Or use --fork, which leaves the open session alone "
        "and writes the result under a new id.",
        pid=holder.pid,
    )


def _is_elsewhere(entry: Json) -> bool:
    """On Linux the client records `linux:<machine id>:<pid namespace>`."""
    domain = re.fullmatch(r"linux:([0-9a-f]*):(pid:\[\d+\])", str(entry.get("pidDomain")))
    if not domain or sys.platform != "linux":
        return domain is not None
    with suppress(OSError):
        if domain[2] != str(Path("/proc/self/ns/pid").readlink()):
            return True
        machine = Path("/etc/machine-id").read_text("ascii", "replace").strip()
        return bool(machine and domain[1]) and machine != domain[1]
    return False


def _is_running(pid: int, entry: Json) -> bool:
    """A killed client leaves its entry behind, and its pid may since have been given out again."""
    import psutil  # Slow to import, and needed only where an entry matches.

    if not 0 < pid < 2**31:
        return False
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        if sys.platform == "linux" and (recorded := str(entry.get("procStart"))).isdecimal():
            # Field 22; the name in field 2 may hold spaces and brackets.
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return fields[19].decode() == recorded
        started = entry.get("startedAt")
        if isinstance(started, int | float):
            return (process.create_time() - _CLOCK_SLACK_SECONDS) * 1000 <= started
    except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
        return False
    except (psutil.Error, OSError):
        pass  # It exists but cannot be examined: doubt counts as open.
    return True
