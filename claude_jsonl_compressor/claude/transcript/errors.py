from ...errors import CompressorError


class NotASession(CompressorError):
    """The file is empty, a folder, or something other than a Claude Code session."""

    code = "not-a-session"


class WrongEncoding(CompressorError):
    """The file is UTF-16 or UTF-32, which the client cannot load either."""

    code = "wrong-encoding"


class LimitExceeded(CompressorError):
    """The file is over 8 GB, or has a line over 256 MB or nested far past 500 levels."""

    code = "limit-exceeded"


class SourceRewritten(CompressorError):
    """The session was rewritten, not just appended to, while it was being read."""

    code = "source-rewritten"


class NewerFormat(CompressorError):
    """A session or pack was written by a later release, in a format that this one lacks."""

    code = "newer-format"
