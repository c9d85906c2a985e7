"""`inspect`."""

from pathlib import Path
from typing import Annotated

from ...masking import masked_note
from ...operations.inspect import inspect
from ..flags import ShowSecretsFlag, TargetFlags, flag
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
    show_secrets: ShowSecretsFlag = False,
) -> Reply:
    """Show how full a session is, what fills it, and what to do about it."""
    found = inspect(
        target.path,
        selection,
        context_window=window,
        html=html,
        show_secrets=show_secrets,
        env=target.env,
    )
    lines = [inspection_text(found, target.env), *masked_note(found.secrets_masked)]
    return Reply(found, "\n".join(lines))
