"""`compactions`."""

import json
from pathlib import Path
from typing import Annotated

from ...analytics.compactions import DEFAULT_THRESHOLD
from ...masking import masked_note
from ...operations.compactions import compactions
from ...operations.files import require_safe_output
from ...options import require
from ...text import counted, printable
from ...transaction import write_file
from ..analytics_view import compactions_text, compactions_tsv
from ..flags import (
    EnvironmentFlags,
    InputFlag,
    ScanTitlesFlag,
    SessionArgument,
    ShowSecretsFlag,
    Target,
    flag,
    target,
)
from ..help import SESSION_PANEL
from ..wiring import Group, JsonFlag, Reply


def _log(
    env: EnvironmentFlags,
    session: SessionArgument = None,
    input_: InputFlag = None,
    log: Annotated[
        str | None, flag("--log", "The same as SESSION.", SESSION_PANEL, "SESSION")
    ] = None,
    scan_titles: ScanTitlesFlag = False,
) -> Target:
    require(log is None or input_ is None, "Give --log or --input, not both.")
    return target(env, session, input_ if log is None else log, scan_titles)


def command(
    log: Annotated[Target, Group(_log)],
    threshold: Annotated[
        float,
        flag(
            "--threshold",
            "Also count a sudden fall in tokens, to below this share of what was in use.",
            metavar="SHARE",
        ),
    ] = DEFAULT_THRESHOLD,
    tsv: Annotated[bool, flag("--tsv", "Print tab-separated values, for a spreadsheet.")] = False,
    output: Annotated[
        Path | None, flag("--output", "Write to this file instead of printing.", None, "FILE")
    ] = None,
    as_json: JsonFlag = False,
    show_secrets: ShowSecretsFlag = False,
) -> Reply:
    """List each time that a session was compacted, by whom, and how much it lost."""
    require(not (tsv and as_json), "Choose one of --json and --tsv.")
    if output := output and log.env.absolute(output):
        require_safe_output(output, log.env, log.path)
    found = compactions(log.path, threshold=threshold, show_secrets=show_secrets, env=log.env)
    lines = [compactions_text(found), *masked_note(found.secrets_masked)]
    text = compactions_tsv(found) if tsv else "\n".join(lines)
    if output is None:
        return Reply(found, text)
    content = json.dumps(found.to_json(), indent=1) if as_json else printable(text)
    write_file(output, [content.encode(), b"\n"])
    return Reply(found, f"Wrote {counted(len(found.events), 'event')} to {output}")
