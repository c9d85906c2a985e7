"""`inspect`."""

from pathlib import Path
from typing import Annotated

from ...operations.inspect import inspect
from ..flags import SelectionFlags, TargetFlags, flag
from ..inspect_view import inspection_text
from ..wiring import Reply


def command(
    target: TargetFlags,
    selection: SelectionFlags,
    window: Annotated[
        int | None, flag("--context-window", "In tokens; else 200k or 1M is inferred.", metavar="N")
    ] = None,
    html: Annotated[
        Path | None, flag("--html", "Also write a page with charts.", None, "FILE")
    ] = None,
) -> Reply:
    """Show the live conversation, where its tokens go, and what to do about it."""
    found = inspect(target.path, selection, context_window=window, html=html, env=target.env)
    return Reply(found, inspection_text(found, target.env))
