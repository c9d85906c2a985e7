"""The typer application over all commands."""

from importlib import import_module
from typing import Annotated

import typer

from ..version import __version__
from .wiring import register

_FAMILIES = {
    "sessions": ("list", "find", "backups", "restore"),
    "inspect": ("inspect",),
    "compress": ("pack", "check-summary", "compress"),
    "trim": ("trim", "recall"),
    "repair": ("validate", "repair"),
    "analytics": ("compactions", "stats", "mcp"),
    "agents": ("install-skill", "hook"),
}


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
    modules = {name: module for module, names in _FAMILIES.items() for name in names}
    for name in [called] if called in modules else modules:
        family = import_module(f".commands.{modules[name]}", __package__)
        register(app, name, family.COMMANDS[name])
    return app
