"""The flags that many commands take: those that name a session, its branch and a destination."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..claude.store.environment import Environment
from ..errors import UsageError, require
from ..masking import Masker
from ..progress import listener
from .app import BRANCH_PANEL, DESTINATION_PANEL, PLACES_PANEL, SESSION_PANEL
from .suggestions import concerning

if TYPE_CHECKING:
    from ..options import Selection

_TITLE_CHARACTERS = 50


def flag(name: str, text: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, metavar=metavar)


# `main` reads this flag itself, since even a failure to parse the others must be JSON.
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for programs.")]
ShowSecrets = Annotated[
    bool, flag("--show-secrets", "Show passwords and keys, which are otherwise masked.")
]
SourceDir = Annotated[
    Path | None, flag("--backup-dir", "Look for backups here too.", metavar="DIR")
]

Session = Annotated[
    str | None,
    typer.Argument(
        metavar="SESSION",
        help="An id or its start, a path, `latest` or `previous`. By default, inside Claude Code, "
        "that session; elsewhere `latest`, unless a session is to be changed.",
    ),
]
Input = Annotated[str | None, flag("--input", "The same as SESSION.", SESSION_PANEL, "SESSION")]
ScanTitles = Annotated[
    bool, flag("--scan-titles", "Let SESSION be words of a title.", SESSION_PANEL)
]
Root = Annotated[
    Path | None,
    flag(
        "--root",
        "Look for sessions in this folder, not ~/.claude/projects.",
        SESSION_PANEL,
        "DIR",
    ),
]

DryRun = Annotated[
    bool, flag("--dry-run", "Nowhere: only show what would change.", DESTINATION_PANEL)
]
Output = Annotated[
    Path | None,
    flag(
        "--output",
        "A file to look at, outside Claude Code's folders.",
        DESTINATION_PANEL,
        "FILE",
    ),
]
Fork = Annotated[
    bool,
    flag(
        "--fork",
        "A new session. The original stays as it is, and may be open.",
        DESTINATION_PANEL,
    ),
]
ReplaceOriginal = Annotated[
    bool,
    flag(
        "--replace-original",
        "The session itself, after a backup. Needs --confirm-session-closed.",
        DESTINATION_PANEL,
    ),
]
ConfirmClosed = Annotated[
    bool,
    flag(
        "--confirm-session-closed",
        "Say that Claude Code does not have the session open.",
        DESTINATION_PANEL,
    ),
]
WorkDir = Annotated[
    Path | None,
    flag("--work-dir", "Keep reports and finished parts of a summary here.", PLACES_PANEL, "DIR"),
]
BackupDir = Annotated[
    Path | None,
    flag("--backup-dir", "Keep and look for backups here.", PLACES_PANEL, "DIR"),
]
TargetSessionId = Annotated[
    str | None,
    flag("--target-session-id", "Give the result this session id.", PLACES_PANEL, "ID"),
]

ResumeLeaf = Annotated[
    str | None,
    flag(
        "--resume-leaf",
        "Take the branch that ends in this record. `validate` lists them.",
        BRANCH_PANEL,
        "UUID",
    ),
]
StrictPointer = Annotated[
    bool,
    flag(
        "--strict-pointer",
        "Stop if any message follows the last place that Claude Code saved.",
        BRANCH_PANEL,
    ),
]
PointerExtension = Annotated[
    int | None,
    flag(
        "--max-post-last-prompt-extension",
        "Like --strict-pointer, but allow up to N tool results after it.",
        BRANCH_PANEL,
        "N",
    ),
]
PhysicalTail = Annotated[
    bool,
    flag(
        "--preserve-physical-tail",
        "Take the end of the file line by line, even what you rewound.",
        BRANCH_PANEL,
    ),
]
SingleChain = Annotated[
    bool,
    flag(
        "--single-resume-chain",
        "With --preserve-physical-tail: join its pieces, so that all load.",
        BRANCH_PANEL,
    ),
]


def session_path(
    env: Environment,
    session: str | None,
    input_: str | None,
    scan_titles: bool,
    *,
    writes: bool = False,
) -> Path:
    """Find the session that the flags name. Inside Claude Code, none means the running one.

    Elsewhere none means the latest, unless the command `writes` a session.
    """
    require(session is None or input_ is None, "Name one session, as SESSION or with --input.")
    name = input_ if session is None else session
    # Here, since they would slow the start of a search.
    from ..claude.store.listing import RECENT, find_session, session_title

    if name is None:
        name = env.own_session or (None if writes else "latest")
    if name is None:
        raise UsageError(
            "Name the session to change: `latest`, or an id.", remedy="`cjc list` shows them."
        )
    path = find_session(name, env, scan_titles=scan_titles)
    concerning(path)
    if name in RECENT:
        title = Masker(env.cache_dir).line(session_title(path) or "", _TITLE_CHARACTERS)
        taken = f"Using the {name} session of this directory: {path.stem[:8]}  {title}"
        listener().announce(taken.rstrip())
    return path


def selection(
    resume_leaf: str | None,
    strict_pointer: bool,
    extension: int | None,
    physical_tail: bool,
    single_chain: bool,
) -> "Selection":
    from ..options import Selection

    return Selection(
        resume_leaf=resume_leaf,
        strict_pointer=strict_pointer,
        max_post_last_prompt_extension=extension,
        preserve_physical_tail=physical_tail,
        single_resume_chain=single_chain,
    )
