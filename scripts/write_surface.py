"""Add what is newly public to tests/compatibility/surface.txt. Nothing is ever taken out."""

import asyncio
import dataclasses
import enum
import inspect
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from claude_jsonl_compressor import api  # noqa: E402
from claude_jsonl_compressor.cli.app import build_app  # noqa: E402
from claude_jsonl_compressor.mcp_server.server import build_server  # noqa: E402
from claude_jsonl_compressor.results import Result  # noqa: E402
from claude_jsonl_compressor.summary.faults import FaultCode  # noqa: E402
from scripts.write_codes import errors, findings  # noqa: E402

PROMISED = ROOT / "tests" / "compatibility" / "surface.txt"


def _python() -> Iterator[str]:
    for name in api.__all__:
        value = getattr(api, name)
        yield f"python {name}"
        if isinstance(value, enum.EnumType):
            yield from (f"python {name}.{member}" for member in value.__members__)
        elif isinstance(value, type) and issubclass(value, Result):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(value))
        else:
            for place, parameter in enumerate(inspect.signature(value).parameters.values()):
                positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
                optional = "=" * (parameter.default is not parameter.empty)
                yield f"python {name}({parameter.name}{optional})" + f" at {place}" * positional


def _flags() -> Iterator[str]:
    root: Any = typer.main.get_command(build_app())
    for name, command in root.commands.items():
        yield f"command {name}"
        flags = (flag for parameter in command.params for flag in parameter.opts)
        yield from (f"command {name} {flag}" for flag in flags if flag.startswith("-"))


def _keys() -> Iterator[str]:
    for path in (ROOT / "schemas").glob("*.json"):
        schema = json.loads(path.read_bytes())
        for name, shape in {schema["title"]: schema, **schema.get("$defs", {})}.items():
            yield from (f"json {name}.{key}" for key in shape.get("properties", ()))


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
