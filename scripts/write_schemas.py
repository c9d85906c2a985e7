"""Write schemas/ from the result classes. A test fails when the files are out of date."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from types import GenericAlias
from typing import Any

from pydantic import ConfigDict, TypeAdapter

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from claude_jsonl_compressor import api  # noqa: E402, F401  It loads the result classes.
from claude_jsonl_compressor.operations import install_skill  # noqa: E402, F401
from claude_jsonl_compressor.results import Result  # noqa: E402

DIALECT = "https://json-schema.org/draft/2020-12/schema"
CONFIG = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


def _descendants(base: type[Result]) -> Iterator[Any]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


def _untitled(value: Any, is_names: bool = False) -> Any:
    if isinstance(value, list):
        return [_untitled(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _untitled(member, key == "properties" and not is_names)
        for key, member in value.items()
        if is_names or key not in ("title", "format", "default")
    }


def schemas() -> dict[str, str]:
    found = {}
    for result in _descendants(Result):
        if name := vars(result).get("schema"):
            # Wrapped, because a config cannot be given for a dataclass itself.
            listed: Any = GenericAlias(list, result)
            adapter = TypeAdapter[Any](listed, config=CONFIG)
            schema = adapter.json_schema(mode="serialization")
            definitions = _untitled(schema["$defs"], True)
            own = definitions.pop(result.__name__)
            whole = {"$schema": DIALECT, "title": name, **own, "$defs": definitions}
            found[f"{name}.schema.json"] = json.dumps(whole, indent=1) + "\n"
    return found


if __name__ == "__main__":
    for file_name, text in schemas().items():
        (ROOT / "schemas" / file_name).write_text(text, encoding="utf-8")
