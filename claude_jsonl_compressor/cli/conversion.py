"""Converts plain argument values without pydantic, whose import takes as long as a search."""

from pathlib import Path
from typing import Any


def converting_plainly(parameters: list[Any]) -> list[Any]:
    """Have each parameter convert its own plain values, and return the list."""
    for parameter in parameters:
        if "get_runtime_param" not in vars(parameter):
            parameter.get_runtime_param = _PlainConversion(parameter).itself
    return parameters


class _PlainConversion:
    """Stands in for typer's conversion, and leaves to it whatever might be an error."""

    def __init__(self, parameter: Any) -> None:
        self._typers = parameter.get_runtime_param

    def itself(self) -> "_PlainConversion":
        return self

    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        wanted = param.type_descriptor.annotation
        if value is None:
            return () if param.multiple else None
        if type(value) is wanted:
            return value
        if wanted is Path or (wanted is int and _is_small_number(value)):
            return wanted(value)
        return self._typers().coerce(value, param=param, ctx=ctx)


def _is_small_number(value: object) -> bool:
    return isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19
