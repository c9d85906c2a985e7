"""Refusals about where a file is, or who is using it."""

from ...errors import CompressorError


class SessionNotFound(CompressorError):
    """No session has that path, id, prefix or title."""

    code = "session-not-found"


class AmbiguousSession(CompressorError):
    """Several sessions match. The message lists them."""

    code = "ambiguous-session"


class SessionOpen(CompressorError):
    """A running Claude Code has the session open, so it cannot be replaced."""

    code = "session-open"


class NotALiveSession(CompressorError):
    """Only an existing `.jsonl` file under a projects folder can be replaced or forked."""

    code = "not-a-live-session"


class InsideConfigFolder(CompressorError):
    """Packs, --output files and reports are never written inside a Claude config folder."""

    code = "inside-config-folder"
