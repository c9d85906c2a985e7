"""The typer application over all commands."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from ..version import __version__
from . import commands
from .wiring import register

# The order of the help. Any other command follows these.
_EVERYDAY = "list inspect recap trim compress recall search validate repair backups restore clean"


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(__version__)
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Shrink, repair and analyze Claude Code sessions without losing work.

    Start with `list`, then `inspect SESSION`.
    """


def build_app(called: str = "") -> typer.Typer:
    """Where `called` names a command, only that one is loaded: start-up is most of a short run."""
    app = typer.Typer(
        callback=_root,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = _command_names()
    for name in [called] if called in names else names:
        module = import_module(f".{name.replace('-', '_')}", commands.__name__)
        register(app, name, module.command)
    return app


def _command_names() -> list[str]:
    files = {path.stem.replace("_", "-") for path in Path(commands.__path__[0]).glob("[a-z]*.py")}
    first = [name for name in _EVERYDAY.split() if name in files]
    return first + sorted(files.difference(first))
