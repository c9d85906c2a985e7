"""The two programs: run a command, print its reply or its failure, return the exit status."""

import atexit
import gc
import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import typer

from ..errors import CompressorError, FileAccessError, Interrupted, ReportFailed, UsageError
from ..operations.files import explained_io
from ..transaction.interrupts import has_committed, interruptible_until_commit
from .app import build_app
from .suggestions import following_on, make_runnable
from .terminal import Reply, prepare_streams, showing_progress, write

_TYPER_INTERRUPTED = 130  # Its answer to Ctrl-C while it reads the arguments.
# In the flag form, each of these picks a command; its value goes to the flag beside it.
_ROUTES = {
    "--validate-only": ("validate", "--input"),
    "--analyze-resume-path": ("inspect", None),
    "--write-model-pack": ("pack", "--output"),
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in arguments
    if argv is None and arguments[:1] != ["mcp"]:
        gc.disable()  # A process that runs one command gains nothing by looking for cycles.
        atexit.register(gc.freeze)  # Nor by the last look, as it ends.
    with interruptible_until_commit(), ExitStack() as run:
        try:
            with explained_io(), showing_progress():
                prepare_streams()
                root = typer.main.get_command(build_app("".join(arguments[:1])))
                if routed := _as_command(arguments, root):
                    arguments, as_json = routed, True
                run.enter_context(following_on(arguments))
                reply = root.main(arguments or ["--help"], standalone_mode=False)
            if reply == _TYPER_INTERRUPTED:
                raise KeyboardInterrupt
            return _show(reply, as_json) if isinstance(reply, Reply) else int(reply or 0)
        except typer.TyperException as error:
            cause = error.format_message()
            cause += "" if cause.endswith((".", "?")) else "."
            return _fail(UsageError(cause, remedy="See --help."), as_json)
        except CompressorError as error:
            return _fail(error, as_json)
        except KeyboardInterrupt:
            return _fail(Interrupted("Interrupted. Nothing was changed."), as_json)
        except Exception as error:
            if not has_committed():
                raise
            return _fail(_after_the_change(repr(error)), as_json)


def repair_read_pages(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    if list(arguments) == ["--version"]:
        return main(arguments)
    return main(["repair", "--rule", "remove-unsupported-read-pages", "--json", *arguments])


def _show(reply: Reply, as_json: bool) -> int:
    try:
        write(sys.stdout, json.dumps(reply.result.to_json(), indent=1) if as_json else reply.text)
    except BrokenPipeError:
        pass
    except OSError as error:
        failure = FileAccessError(f"Could not print the result: {error.strerror or error}.")
        changed = reply.changed_something
        return _fail(_after_the_change(failure.cause) if changed else failure, as_json=False)
    return 0 if reply.result.ok else 1


def _fail(error: CompressorError, as_json: bool) -> int:
    if has_committed() and error.exit_status < ReportFailed.exit_status:
        error = _after_the_change(error.cause)
    # Whatever else goes wrong now, the status must still be true.
    with suppress(Exception):
        make_runnable(error)
    with suppress(Exception):
        if as_json:
            write(sys.stdout, json.dumps(error.to_json(), indent=1, default=str))
        else:
            write(sys.stderr, f"error [{error.code}]: {error}")
    return error.exit_status


def _after_the_change(cause: str) -> ReportFailed:
    return ReportFailed(
        f"The change was made, but could not be reported. {cause}",
        remedy="`cjc list` and `cjc backups --all` show what is there now.",
        operation_state="committed-report-failed",
    )


def _as_command(arguments: list[str], root: Any) -> list[str] | None:
    """Turn a call in the flag form, which has no subcommand, into a command. Else return None."""
    own = {"-h", "--help", *_flags(root)}
    if not arguments or not arguments[0].startswith("-") or arguments[0].partition("=")[0] in own:
        return None
    takes_value = {flag: True for flag, (_, renamed) in _ROUTES.items() if renamed}
    for command in root.commands.values():
        takes_value |= _flags(command)
    given = _pairs(arguments, takes_value)
    chosen = [flag for flag, _ in given if flag in _ROUTES]
    if len(set(chosen)) > 1:
        return ["compress", *chosen]  # Refused there, as wrong usage.
    name, renamed = _ROUTES[chosen[0]] if chosen else ("compress", None)
    # Scripts give one set of flags to every step; a step ignores those meant for pass 2.
    ignored = _flags(root.commands["compress"]).keys() - _flags(root.commands[name]).keys()
    if name == "pack":
        ignored.discard("--dry-run")  # Ignoring it would write a file, so `pack` refuses it.
    routed = [name, "--json"]
    for flag, values in given:
        if flag in _ROUTES:
            routed += [renamed, *values] if renamed else []
        elif flag not in ignored and flag != renamed:
            routed += [flag, *values]
    return routed


def _flags(command: Any) -> dict[str, bool]:
    """Return each option, and whether it takes a value."""
    options = (p for p in command.params if p.param_type_name == "option")
    return {flag: not option.is_flag for option in options for flag in option.opts}


def _pairs(arguments: list[str], takes_value: dict[str, bool]) -> list[tuple[str, list[str]]]:
    pairs, rest = [], list(arguments)
    while rest:
        argument = rest.pop(0)
        flag, joined, value = argument.partition("=")
        if not takes_value.get(flag):
            pairs.append((argument, list[str]()))
        else:
            pairs.append((flag, [value] if joined else [rest.pop(0)] if rest else []))
    return pairs
