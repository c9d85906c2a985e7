from ..errors import CompressorError


class AnchorUnknown(CompressorError):
    """The anchor names a round or a line that the session does not have."""

    code = "anchor-unknown"


class AnchorNotLive(CompressorError):
    """The anchor names a line that was rewound, or that is no part of the conversation."""

    code = "anchor-not-live"


class RegexTooSlow(CompressorError):
    """The regular expression used up its time, so the search was stopped."""

    code = "regex-too-slow"


class SearchUnavailable(CompressorError):
    """Searching for words needs SQLite's FTS5, which this Python was built without."""

    code = "search-unavailable"
