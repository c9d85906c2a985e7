"""The typer application over all commands."""

from importlib import import_module
from typing import Annotated

import typer

from ..version import __version__
from .wiring import register

# In the order of the help. Each has a file of its name under `commands`.
_COMMANDS = (
    "list inspect recap trim compress recall search validate repair backups restore clean "
    "find pack check-summary compactions stats mcp install-skill hook"
)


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
    """Shrink, search and repair Claude Code sessions without losing work.

    Start with `list`, then `inspect SESSION`. `COMMAND --help` explains a command.
    """


def build_app(called: str = "") -> typer.Typer:
    """Where `called` names a command, only that one is loaded: start-up is most of a short run."""
    app = typer.Typer(
        callback=_root,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = _COMMANDS.split()
    called = "find" if called == "--version" else called  # Any one will do.
    for name in [called] if called in names else names:
        module = import_module(f".commands.{name.replace('-', '_')}", __package__)
        register(app, name, module.command)
    return app
