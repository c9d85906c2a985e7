"""`trim`."""

from typing import Annotated

from ...operations.trim import trim
from ...rewrite.trim.planning import TrimOptions
from ...text import counted
from ..flags import DestinationFlags, TargetFlags, flag
from ..option_flags import SelectionFlags, SideRecordFlags
from ..rewrite_view import rewrite_reply
from ..wiring import Reply

_HOW_MUCH = "How much goes"
_NOUNS = {
    "thinking": "thinking block",
    "attachments": "attachment",
    "listings": "tool list",
    "results": "tool result",
    "inputs": "tool input",
    "images": "image",
    "notices": "notice",
    "copies": "unsent duplicate",
}


def command(
    target: TargetFlags,
    destination: DestinationFlags,
    selection: SelectionFlags,
    side_records: SideRecordFlags,
    keep_recent: Annotated[
        int | None,
        flag(
            "--keep-recent",
            "Leave the newest N messages as they are. Default: 20, or fewer if they are large.",
            _HOW_MUCH,
            "N",
        ),
    ] = None,
    ceiling: Annotated[
        int | None,
        flag(
            "--target-estimated-tokens",
            "Remove only as much as it takes to get down to N tokens.",
            _HOW_MUCH,
            "N",
        ),
    ] = None,
) -> Reply:
    """Shrink a session with no model: take out old tool output, and keep all that was said."""
    options = TrimOptions(
        keep_recent=keep_recent,
        target_estimated_tokens=ceiling,
        selection=selection,
        side_records=side_records,
    )
    report = trim(target.path, destination, options, env=target.env)
    sent = report.estimated_characters_sent
    saved = round(100 * (sent.before - sent.after) / sent.before)
    removed = ", ".join(
        counted(count, _NOUNS[kind]) for kind, count in report.removed.items() if count
    )
    return rewrite_reply(
        report,
        f"sent    {sent.before:,} -> {sent.after:,} characters ({saved}% less; estimate)",
        f"removed {removed}; `recall` reads them back"
        if removed
        else "removed nothing that the model sees",
    )
