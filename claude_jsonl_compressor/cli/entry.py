"""The two programs: run a command, print its reply or its failure, return the exit status."""

import gc
import json
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from ..errors import CompressorError, Interrupted, UsageError
from ..operations.files import explained_io
from ..transaction import interruptible_until_commit
from .app import build_app
from .flag_form import as_command
from .terminal import showing_progress, write
from .wiring import Reply

_WROTE_BUT_COULD_NOT_REPORT = 3


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in arguments
    if argv is None and arguments[:1] != ["mcp"]:
        gc.disable()  # A process that runs one command gains nothing by looking for cycles.
    with interruptible_until_commit():
        try:
            root = typer.main.get_command(build_app("".join(arguments[:1])))
            if routed := as_command(arguments, root):
                arguments, as_json = routed, True
            with explained_io(), showing_progress():
                reply = root.main(arguments or ["--help"], standalone_mode=False)
            return _show(reply, as_json) if isinstance(reply, Reply) else int(reply or 0)
        except typer.TyperException as error:
            return _fail(UsageError(error.format_message(), remedy="See --help."), as_json)
        except CompressorError as error:
            return _fail(error, as_json)
        except KeyboardInterrupt:
            return _fail(Interrupted("Interrupted. Nothing was changed."), as_json)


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
    except OSError:
        return _WROTE_BUT_COULD_NOT_REPORT if reply.changed_something else 1
    return 0 if reply.result.ok else 1


def _fail(error: CompressorError, as_json: bool) -> int:
    with suppress(OSError):
        if as_json:
            write(sys.stdout, json.dumps(error.to_json(), indent=1, default=str))
        else:
            write(sys.stderr, f"error [{error.code}]: {error}")
    return error.exit_status
