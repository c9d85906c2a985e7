"""`hook`."""

import json
import sys
from typing import Annotated

import typer

from ..terminal import write


def command(mod: Annotated[bool, typer.Option("--mod", hidden=True)] = False) -> None:
    """The plugin runs this to write a compaction's text, and to answer `recall`."""
    if mod:
        from ...operations.mod import answer

        write(sys.stdout, json.dumps(answer(json.loads(sys.stdin.buffer.read()))))
