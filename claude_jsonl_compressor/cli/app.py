"""The typer application over all commands."""

from typing import Annotated

import typer

from ..version import __version__
from .commands import agents, analytics, compress, inspect, repair, sessions, trim
from .wiring import register

_FAMILIES = (sessions, inspect, compress, trim, repair, analytics, agents)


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


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for family in _FAMILIES:
        for name, command in family.COMMANDS.items():
            register(app, name, command)
    return app
