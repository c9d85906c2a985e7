"""Add what is newly public to tests/compatibility/surface.txt. Nothing is ever taken out."""

import asyncio
import dataclasses
import enum
import inspect
import json
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from claude_jsonl_compressor import api  # noqa: E402
from claude_jsonl_compressor.cli.app import build_app  # noqa: E402
from claude_jsonl_compressor.cli.flag_form import ROUTES  # noqa: E402
from claude_jsonl_compressor.mcp_server.server import build_server  # noqa: E402
from claude_jsonl_compressor.plan import Fate  # noqa: E402
from claude_jsonl_compressor.results import Result  # noqa: E402
from claude_jsonl_compressor.summary.faults import FaultCode  # noqa: E402
from scripts.write_codes import errors, findings  # noqa: E402

PROMISED = ROOT / "tests" / "compatibility" / "surface.txt"
# Programs read these, and do not construct them.
RETURNED = ("Event", "Finding", "Hit", "Measure", "SessionEntry", "Written")
MEMBERS = ("to_json", "current", "code", "exit_status")


def _python() -> Iterator[str]:
    for name in api.__all__:
        value = getattr(api, name)
        yield f"python {name}"
        yield from (f"python {name}.{m}" for m in MEMBERS if hasattr(value, m))
        if isinstance(value, enum.EnumType):
            yield from (f"python {name}.{member}" for member in value.__members__)
        elif name in RETURNED or (isinstance(value, type) and issubclass(value, Result)):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(value))
        elif inspect.isfunction(value) or dataclasses.is_dataclass(value):
            for place, parameter in enumerate(
                inspect.signature(getattr(api, name)).parameters.values()
            ):
                positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
                optional = "=" * (parameter.default is not parameter.empty)
                yield f"python {name}({parameter.name}{optional})" + f" at {place}" * positional


def _flags() -> Iterator[str]:
    yield from (f"flag form {flag}" for flag in ROUTES)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    yield from (f"program {name}" for name in project["scripts"])
    yield from (f"fate {fate}" for fate in Fate)
    root: Any = typer.main.get_command(build_app())
    for name, command in root.commands.items():
        yield f"command {name}"
        flags = (flag for parameter in command.params for flag in parameter.opts)
        yield from (f"command {name} {flag}" for flag in flags if flag.startswith("-"))


def _keys() -> Iterator[str]:
    for path in (ROOT / "schemas").glob("*.json"):
        schema = json.loads(path.read_bytes())
        yield from _paths(schema, f"json {schema['title']}", schema.get("$defs", {}))


def _paths(shape: dict[str, Any], path: str, definitions: dict[str, Any]) -> Iterator[str]:
    """By path, since the names of the definitions are ours to change."""
    shape = definitions[shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
    yield from (f"{path} = {value}" for value in shape.get("enum", ()))
    for key, member in shape.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from _paths(member, f"{path}.{key}", definitions)
    for option in shape.get("anyOf", ()):
        yield from _paths(option, path, definitions)
    if "items" in shape:
        yield from _paths(shape["items"], f"{path}[]", definitions)


def _tools() -> Iterator[str]:
    for tool in asyncio.run(build_server(api.Environment.current()).list_tools()):
        yield from (f"mcp {tool.name}({name})" for name in ["", *tool.input_schema["properties"]])


def surface() -> set[str]:
    codes = [*(error.code for error in errors()), *(kind.code for kind in findings()), *FaultCode]
    return {*_python(), *_flags(), *_keys(), *_tools(), *(f"code {code}" for code in codes)}


def promised() -> set[str]:
    return set(PROMISED.read_text("utf-8").splitlines()) if PROMISED.exists() else set()


if __name__ == "__main__":
    PROMISED.write_text("\n".join(sorted(promised() | surface())) + "\n", encoding="utf-8")
