"""The base of what every operation returns. `schemas/` is generated from its subclasses."""

from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar


@dataclass(frozen=True, kw_only=True)
class Result:
    schema: ClassVar[str]  # `schemas/<schema>.schema.json`
    ok: bool = True

    def to_json(self) -> dict[str, Any]:
        value: dict[str, Any] = jsonable(self)
        return value


def jsonable(value: Any) -> Any:
    """A field's `alias` metadata, where it has one, is its JSON key."""
    if is_dataclass(value):
        return {
            f.metadata.get("alias", f.name): jsonable(getattr(value, f.name)) for f in fields(value)
        }
    if isinstance(value, dict):
        return {key: jsonable(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(member) for member in value]
    if isinstance(value, Enum):
        return value.value
    return str(value) if isinstance(value, Path) else value
