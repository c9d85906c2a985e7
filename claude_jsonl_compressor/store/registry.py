"""Which sessions are open, from the `<config>/sessions/<pid>.json` files of running clients."""

import sys
from pathlib import Path

from ..errors import FileAccessError
from .ends import Json, read_object
from .environment import Environment, spellings
from .errors import SessionOpen

# Process start times are computed from the boot time, which moves when the clock is set.
_CLOCK_SLACK_SECONDS = 60


class Registry:
    """Reads each config folder's entries once."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._entries: dict[Path, list[Json]] = {}

    def holder(self, session: Path) -> int | None:
        """The id of a process that has the session open."""
        paths = spellings(self._env.absolute(session))
        ids = [path.stem.lower() for path in paths]
        for config in dict.fromkeys([self._env.config_dir, *map(_config_around, paths)]):
            for entry in self._entries_in(config) if config else []:
                if str(entry.get("sessionId")).lower() in ids and _is_running(entry):
                    return int(entry["pid"])
        return None

    def _entries_in(self, config: Path) -> list[Json]:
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
            self._entries[config] = [read_object(f) for f in files if f.suffix == ".json"]
        return self._entries[config]


def is_open(session: Path, env: Environment) -> bool:
    return Registry(env).holder(session) is not None


def require_closed(session: Path, env: Environment) -> None:
    if pid := Registry(env).holder(session):
        raise SessionOpen(
            f"Session {session.stem} is open in Claude Code (process {pid}).",
            remedy="Exit it or type /clear there, run this again, and come back with "
            f"/resume {session.stem}. Or use --fork, which leaves the open session alone "
            "and writes the result under a new id.",
            pid=pid,
        )


def _config_around(session: Path) -> Path | None:
    return next((p.parent for p in session.parents[1:] if p.name == "projects"), None)


def _is_running(entry: Json) -> bool:
    """A killed client leaves its entry behind, and its pid may since have been given out again."""
    import psutil  # Slow to import, and needed only where an entry matches.

    pid = entry.get("pid")
    if type(pid) is not int or not 0 < pid < 2**31:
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
