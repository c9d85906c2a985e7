"""`recap`."""

from typing import Annotated

from ...operations.recap import recap
from ...options import DEFAULT_RECAP_TOKENS
from ..flags import ShowSecretsFlag, SourceDirFlag, TargetFlags, flag
from ..option_flags import SelectionFlags
from ..wiring import Reply


def command(
    target: TargetFlags,
    selection: SelectionFlags,
    tokens: Annotated[
        int, flag("--target-estimated-tokens", "The most tokens that it may take.", metavar="N")
    ] = DEFAULT_RECAP_TOKENS,
    backup_dir: SourceDirFlag = None,
    show_secrets: ShowSecretsFlag = False,
) -> Reply:
    """Print what matters of a session, to hand to a colleague or a fresh session."""
    done = recap(
        target.path,
        selection,
        target_estimated_tokens=tokens,
        backup_dir=backup_dir,
        show_secrets=show_secrets,
        env=target.env,
    )
    return Reply(done, done.text)
