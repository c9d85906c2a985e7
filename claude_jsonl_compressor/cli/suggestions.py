"""The commands that a run suggests. Each must run as printed."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import fields
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import typer

from ..claude.store.environment import Environment, own_session, require_live_session
from ..errors import CompressorError
from ..transaction.shell import shell_words
from .app import build_app

_NAMES = ("cjc", "claude-jsonl-compressor")
_FOLDERS = ("--root", "--backup-dir")
_NOT_REPEATED = ("--input", "--scan-titles", "--dry-run", "--confirm-session-closed")
_IN_A_REMEDY = re.compile(r"`cjc ([a-z][\w -]*)`", re.ASCII)
_named: ContextVar[Path | None] = ContextVar("named", default=None)
_running: ContextVar[tuple[str, ...]] = ContextVar("running", default=())


@contextmanager
def following_on(arguments: list[str]) -> Iterator[None]:
    """Commands suggested in this block take over what they need of these arguments."""
    token, named = _running.set(tuple(arguments)), _named.set(None)
    try:
        yield
    finally:
        _running.reset(token)
        _named.reset(named)


def concerning(session: Path) -> None:
    """From here on, SESSION in a remedy is this one."""
    _named.set(session)


def runnable(remedy: str) -> str:
    """Lower layers write plain `cjc` and SESSION, not knowing how this run was started."""

    def filled(found: re.Match[str]) -> str:
        session = _named.get()
        words = (
            session_argument(session) if session and w == "SESSION" else w for w in found[1].split()
        )
        return f"`{command_line(*words)}`"

    return _IN_A_REMEDY.sub(filled, remedy)


def command_line(*arguments: str | Path) -> str:
    """Spell a call of this program, with those of this run's folders and options that it takes."""
    # A pack has the options, and a search takes none.
    has_options = "--pack" not in arguments and _running.get()[:1] != ("search",)
    wanted = [*_FOLDERS, *(_options() if has_options else ())]
    given = _given([flag for flag in wanted if flag not in arguments])
    carried = [word for flag in given if _takes(str(arguments[0]), flag) for word in given[flag]]
    at = arguments.index("--") if "--" in arguments else len(arguments)
    return shell_words(*_program(), *arguments[:at], *carried, *arguments[at:])


def again(*added: str) -> str:
    """Spell this run's command with these flags for its destination, and its session by name."""
    name, session = _running.get()[0], _named.get()
    flags = [p.opts[0] for p in _command(name).params if p.param_type_name == "option"]
    given = _given([flag for flag in flags if flag not in _NOT_REPEATED])
    kept = [word for words in given.values() for word in words]
    named = [session_argument(session)] if session else []
    return shell_words(*_program(), name, *named, *kept, *added)


def names_a_live_session() -> bool:
    """Whether this run's session lies where Claude Code looks for one."""
    with suppress(CompressorError):
        require_live_session(_named.get() or Path(), _environment())
        return True
    return False


def session_argument(path: Path) -> str | Path:
    """Name a session by the start of its id where that finds it, and else by its path."""
    from ..claude.store.listing import find_session  # It would slow the start of a search.

    with suppress(CompressorError):
        if find_session(path.stem[:8], _environment()) == path:
            return path if path.stem.startswith("-") else path.stem[:8]
    return path


def _environment() -> Environment:
    root = _given(["--root"]).get("--root")
    return Environment.current(Path(root[1]) if root else None)


def resume_command(session: Path) -> str:
    """Inside Claude Code, a second `claude` would only nest."""
    if own_session():
        return f"/resume {session.stem}"
    return shell_words("claude", "--resume", session.stem)


def make_runnable(error: CompressorError) -> None:
    remedy = runnable(error.remedy)
    if plain := error.details.get("restore_command"):
        session, backup = Path(error.details["session"]), Path(error.details["backup"])
        error.details["restore_command"] = undo_command(session, backup)
        remedy = remedy.replace(plain, error.details["restore_command"])
    if remedy != error.remedy:
        error.args = (str(error).replace(error.remedy, remedy),)
        error.remedy = remedy


def undo_command(session: Path, backup: Path) -> str:
    return command_line("restore", session, "--backup", backup, "--confirm-session-closed")


def _options() -> list[str]:
    from ..options import Cut, Evidence, Selection, SideRecords

    groups = (Selection, Cut, SideRecords, Evidence)  # Each field is the flag of the same name.
    return [f"--{field.name.replace('_', '-')}" for group in groups for field in fields(group)]


def _takes(name: str, flag: str) -> bool:
    """Loading a command is slow, and each that we suggest takes --root."""
    return flag == "--root" or any(flag in parameter.opts for parameter in _command(name).params)


@cache
def _command(name: str) -> Any:
    root: Any = typer.main.get_command(build_app(name))
    return root.commands.get(name, root)


@lru_cache(maxsize=1)
def _parsed(name: str, *arguments: str) -> Any:
    return _command(name).make_context(name, list(arguments), resilient_parsing=True)


def _given(flags: list[str]) -> dict[str, list[str | Path]]:
    """Return those of `flags` that this run has, each with the words that give it again."""
    name, *arguments = _running.get() or ("",)
    if {argument.partition("=")[0] for argument in arguments}.isdisjoint(flags):
        return {}
    context = _parsed(name, *arguments)
    found: dict[str, list[str | Path]] = {}
    for parameter in context.command.params:
        flag, how = parameter.opts[0], context.get_parameter_source(parameter.name)
        if flag in flags and how and how.name == "COMMANDLINE":
            value = context.params[parameter.name]
            if flag in _FOLDERS:  # An undo may be run much later, from another folder.
                found[flag] = [flag, Environment.current().absolute(value)]
            elif parameter.is_flag:
                found[flag] = [flag]
            else:
                values = value if parameter.multiple else [value]
                found[flag] = [word for each in values for word in (flag, str(each))]
    return found


def _program() -> list[str | Path]:
    if _on_path(_NAMES[0]):
        return [_NAMES[0]]
    if launcher := os.environ.get("CLAUDE_JSONL_COMPRESSOR_COMMAND"):
        return _started(Path(launcher)) if Path(launcher).is_absolute() else [launcher]
    if _on_path(_NAMES[1]):
        return [_NAMES[1]]
    started = Path(sys.argv[0]).absolute()
    if started.stem in _NAMES and (script := shutil.which(started)):
        return _started(Path(script))
    return [Path(sys.executable), "-m", "claude_jsonl_compressor"]


def _on_path(name: str) -> bool:
    found = shutil.which(name)
    return found is not None and _is_program(Path(found))


def _started(script: Path) -> list[str | Path]:
    return [script] if _is_program(script) else [Path(sys.executable), script]


def _is_program(path: Path) -> bool:
    """Windows goes by the extension, and knows no `#!`."""
    return bool(path.suffix) if sys.platform == "win32" else os.access(path, os.X_OK)
