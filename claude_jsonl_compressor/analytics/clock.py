"""Times as records state them. The clock of this machine never dates an event."""

from datetime import UTC, datetime

_LATEST = 253_370_764_800  # The year 9999, past which a datetime cannot be made again.


def seconds(timestamp: object) -> float | None:
    """Since the epoch, or None for anything but an ISO 8601 time. UTC unless it says otherwise."""
    if type(timestamp) is not str:
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return value if 0 <= value < _LATEST else None


def minute(time: float | None) -> str:
    return "-" if time is None else datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M")


def day_and_minute(time: float) -> str:
    moment = datetime.fromtimestamp(time, UTC)
    return f"{moment.day} {moment:%b %H:%M}"
