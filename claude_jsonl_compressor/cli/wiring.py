"""Turns a plain function into a typer command, with groups of flags and the common output."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

import typer

from ..errors import Interrupted
from ..results import Result
from .help import GroupedHelp

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for programs.")]


@dataclass(frozen=True, slots=True)
class Group:
    """In `Annotated`: the parameter stands for all the flags of `build`, and gets its value."""

    build: Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Reply:
    """What a command returns: the result for --json, and the text for people."""

    result: Result
    text: str
    changed_something: bool = False


def register(app: typer.Typer, name: str, command: Callable[..., Reply | None]) -> None:
    """A command that returns a `Reply` gets --json. One that returns None prints for itself."""
    parameters = _flattened(command)
    if inspect.signature(command).return_annotation is not None:
        parameters["as_json"] = inspect.Parameter(
            "as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=JsonFlag
        )

    def run(**values: Any) -> Any:
        try:
            return _call(command, values)
        except KeyboardInterrupt:  # Typer would turn it into a bare status 130.
            raise Interrupted("Interrupted. Nothing was changed.") from None

    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {key: parameter.annotation for key, parameter in parameters.items()}
    # Given whole, so that the list of commands wraps it and does not cut it off.
    summary = " ".join((inspect.getdoc(command) or "").partition("\n\n")[0].split())
    app.command(name, cls=GroupedHelp, short_help=summary)(run)


def _group_of(parameter: inspect.Parameter) -> Group | None:
    extras = get_args(parameter.annotation) if get_origin(parameter.annotation) is Annotated else ()
    return next((extra for extra in extras if isinstance(extra, Group)), None)


def _flattened(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    found: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _group_of(parameter):
            found |= _flattened(group.build)
        else:
            found[name] = parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
    return found


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        group = _group_of(parameter)
        arguments[name] = _call(group.build, values) if group else values[name]
    return function(**arguments)
