"""`inspect`."""

from pathlib import Path
from typing import Annotated

from ...operations.inspect import inspect
from ..flags import TargetFlags, flag
from ..inspect_view import inspection_text
from ..option_flags import SelectionFlags
from ..wiring import Reply


def command(
    target: TargetFlags,
    selection: SelectionFlags,
    window: Annotated[
        int | None,
        flag(
            "--context-window",
            "The window, in tokens. Default: as the model and your Claude Code settings have it.",
            metavar="N",
        ),
    ] = None,
    html: Annotated[
        Path | None, flag("--html", "Also write a web page with charts.", None, "FILE")
    ] = None,
) -> Reply:
    """Show how full a session is, what fills it, and what to do about it."""
    found = inspect(target.path, selection, context_window=window, html=html, env=target.env)
    return Reply(found, inspection_text(found, target.env))
