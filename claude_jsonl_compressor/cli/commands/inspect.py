"""`inspect`."""

from ...operations import inspecting
from ..flags import SelectionFlags, TargetFlags
from ..terminal import finding_line
from ..wiring import Commands, Reply


def inspect(target: TargetFlags, selection: SelectionFlags) -> Reply:
    """Show the live conversation, where its tokens go, and what to do about it."""
    found = inspecting.inspect(target.path, selection, env=target.env)
    lines = [
        f"{found.size.live_records:,} live records, about {found.size.estimated_tokens:,} tokens"
    ]
    return Reply(found, "\n".join([*lines, *map(finding_line, found.findings)]))


COMMANDS: Commands = {"inspect": inspect}
