"""The `recall` tool that the mod gives the model."""

import re
from pathlib import Path

from ..claude.transcript.parsing import Json
from ..errors import CompressorError, UsageError
from .recall import recall
from .recall_text import recall_text

_TYPES = {
    **dict.fromkeys(("query", "anchor", "speaker", "tool_name", "file"), str),
    "around": int,
    "page": int,
    "errors": bool,
}


def answer_recall(question: Json) -> Json:
    given = {k: v for k, v in question["input"].items() if k in _TYPES and v not in (None, "")}
    for name, value in given.items():
        if type(value) is not (wanted := _TYPES[name]):
            raise UsageError(f"{name} must be of type {wanted.__name__}.")
    given["tool"] = given.pop("tool_name", None)  # The client keeps `tool` for itself.
    try:
        return {"text": recall_text(recall(Path(question["session"]), **given), as_tool=True)}
    except CompressorError as error:
        return {"declined": re.sub(r"--(?=[a-z])", "", str(error).replace("--tool", "--tool_name"))}
