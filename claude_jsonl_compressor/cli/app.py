"""The typer application: which commands there are, and how their help is laid out."""

import inspect
import re
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..version import __version__
from .conversion import converting_plainly

# Each command in the order of the help, with the module under `commands` that has NAME_command.
_COMMANDS = {
    "list": "listing",
    "inspect": "inspect",
    "recap": "recap",
    "trim": "trim",
    "compress": "compress",
    "uncompact": "uncompact",
    "recall": "recall",
    "search": "search",
    "validate": "repair",
    "repair": "repair",
    "backups": "backups",
    "restore": "backups",
    "clean": "backups",
    "find": "listing",
    "pack": "pack",
    "check-summary": "pack",
    "compactions": "compactions",
    "stats": "compactions",
    "mcp": "agents",
    "install-skill": "agents",
    "hook": "agents",
}

# The headings that several commands share.
OPTIONS = "Options"
SUMMARY_PANEL = "Where the summary comes from (give one)"
DESTINATION_PANEL = "Where the result goes (give one)"
SIZE_PANEL = "How much to keep"
PLACES_PANEL = "Folders and ids"
SESSION_PANEL = "Finding the session"
PACK_PANEL = "What the model is shown"
RECORDS_PANEL = "Records that are not messages"
BRANCH_PANEL = "For a session that is refused as ambiguous"

_VALUES = {"str": "TEXT", "path": "PATH", "int": "N", "float": "NUMBER"}
_TYPE = re.compile(f" <({'|'.join(_VALUES)})>")
_FIRST = ("Arguments", SUMMARY_PANEL, DESTINATION_PANEL)
_LAST = (SIZE_PANEL, OPTIONS, PLACES_PANEL, SESSION_PANEL, PACK_PANEL, RECORDS_PANEL, BRANCH_PANEL)


class _Program(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return converting_plainly(super().get_params(ctx))


class GroupedHelp(TyperCommand):
    """Shows help as plain text that cuts off nothing, with the everyday flags first."""

    def get_params(self, ctx: Any) -> list[Any]:
        return converting_plainly(super().get_params(ctx))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                if parameter.param_type_name == "option":
                    panel = getattr(parameter, "rich_help_panel", None) or OPTIONS
                    name = _TYPE.sub(lambda found: f" {_VALUES[found[1]]}", row[0])
                else:
                    panel, name = "Arguments", _TYPE.sub("", row[0])
                groups.setdefault(panel, []).append((name, row[1]))
        own = [name for name in groups if name not in _FIRST + _LAST]
        for name in (*_FIRST, *own, *_LAST):
            if name in groups:
                with formatter.section(name):
                    formatter.write_dl(groups[name], col_max=26)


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
        cls=_Program,
        callback=_root,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    called = "find" if called == "--version" else called  # Any one will do.
    for name in [called] if called in _COMMANDS else _COMMANDS:
        module = import_module(f".commands.{_COMMANDS[name]}", __package__)
        command = getattr(module, f"{name.replace('-', '_')}_command")
        # Given whole, the summary is wrapped in the list of commands and not cut off.
        summary = " ".join((inspect.getdoc(command) or "").partition("\n\n")[0].split())
        app.command(name, cls=GroupedHelp, short_help=summary)(command)
    return app
