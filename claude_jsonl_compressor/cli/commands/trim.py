"""`trim`."""

from typing import Annotated

from ...operations.trim import trim
from ...rewrite.trim import TrimOptions
from ..flags import (
    DestinationFlags,
    SelectionFlags,
    SideRecordFlags,
    TargetFlags,
    flag,
)
from ..rewrite_view import rewrite_reply
from ..wiring import Reply

_HOW_MUCH = "How much goes"


def command(
    target: TargetFlags,
    destination: DestinationFlags,
    selection: SelectionFlags,
    side_records: SideRecordFlags,
    keep_recent: Annotated[
        int | None, flag("--keep-recent", "Spare the newest N (20, yielding).", _HOW_MUCH, "N")
    ] = None,
    ceiling: Annotated[
        int | None, flag("--target-estimated-tokens", "Remove only enough.", _HOW_MUCH, "N")
    ] = None,
) -> Reply:
    """Shrink with no model: stub bulky tool content, and keep every spoken word."""
    options = TrimOptions(
        keep_recent=keep_recent,
        target_estimated_tokens=ceiling,
        selection=selection,
        side_records=side_records,
    )
    report = trim(target.path, destination, options, env=target.env)
    sent = report.estimated_characters_sent
    saved = round(100 * (sent.before - sent.after) / sent.before)
    removed = ", ".join(f"{kind} {count:,}" for kind, count in report.removed.items() if count)
    return rewrite_reply(
        report,
        f"sent    {sent.before:,} -> {sent.after:,} characters ({saved}% less; estimate)",
        f"removed {removed}; `recall` reads them back"
        if removed
        else "removed nothing that is sent",
    )
